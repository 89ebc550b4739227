"""Timing, and reporting a figure beside its target."""

import statistics
import time
from contextlib import contextmanager
from unittest import mock

import psutil

from sweeper.postgres import Connection


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def cost(action, count):
    """Of each of `count` things that the action does: how many a second, and the whole machine's CPU seconds."""

    def used():
        times = psutil.cpu_times()
        return times.user + times.system

    before = used()
    return count / seconds(action), (used() - before) / count


def medians(rounds, **actions):
    """Interleaved, so that whatever else the machine does falls on all alike."""
    times = {name: [] for name in actions}
    for _ in range(rounds):
        for name, action in actions.items():
            times[name].append(seconds(action))
    return [statistics.median(values) for values in times.values()]


@contextmanager
def statements():
    """Collects how long each of our statements in this process took, as the client saw it."""
    times, real = [], Connection.run

    def timed(*arguments, **options):
        started = time.perf_counter()
        try:
            return real(*arguments, **options)
        finally:
            times.append(time.perf_counter() - started)

    with mock.patch.object(Connection, "run", timed):
        yield times


def report(what, figure, target="", met=None):
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"| {what} | {figure} | {target} | {verdict} |", flush=True)
