"""A worker process: loads the graphs once, then carries out one job at a time until the daemon goes.

python -m sweeper.runners.workers.process CHANNEL_FD LIFELINE_FD
"""

import atexit
import fcntl
import gc
import logging
import os
import resource
import signal
import site
import sys
import sysconfig
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from sweeper.base import logs
from sweeper.base.errors import ConfigError
from sweeper.base.forks import end_children_of_pool_threads, end_if_forked


def die_with_the_daemon(lifeline: int) -> None:
    """The pipe closes when the daemon ends, however it ends. Whatever the nodes started goes too."""

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    # On Linux the kernel then also sends SIGIO, which ends even a process whose node holds the GIL.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, fcntl.fcntl(lifeline, fcntl.F_GETFL) | os.O_ASYNC)


class Watch:
    """Limits the time of each step. The daemon does that too, but it may be frozen."""

    def __init__(self, channel: Connection) -> None:
        self._channel, self._mutex = channel, threading.Lock()
        self._seconds = self._told_at = 0.0

    def allow(self, seconds: float) -> None:
        """With 0, the job is over."""
        with self._mutex:
            self._seconds, self._told_at = seconds, time.monotonic()
            signal.setitimer(signal.ITIMER_REAL, seconds)

    def progress(self) -> None:
        with self._mutex:
            if self._seconds and time.monotonic() > self._told_at + 0.05:
                self._told_at = time.monotonic()
                signal.setitimer(signal.ITIMER_REAL, self._seconds)
                self._channel.send(None)


@contextmanager
def the_agents_logging(config: Any, is_quiet: bool) -> Iterator[None]:
    """If importing the graphs sets logging up, it stays so. Otherwise the agent's own code logs from INFO on.

    Libraries log only their warnings, because their other lines quote URLs and payloads.
    """
    root = logging.getLogger()
    (ours,), root.handlers, root.level = root.handlers, [], logging.WARNING
    yield
    if root.handlers:
        return
    packages = {str(graph.source).replace(":", ".").partition(".")[0] for graph in config.graphs.values()}
    libraries = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    ours.addFilter(
        lambda line: (
            line.levelno > logging.INFO
            or line.name.partition(".")[0] in packages
            or not line.pathname.startswith(libraries)
        )
    )
    root.addHandler(ours)
    root.setLevel(logging.WARNING if is_quiet else logging.INFO)


def send_what_is_buffered() -> None:
    """As at an ordinary exit. OpenTelemetry sends its last spans then, and LangSmith its last traces."""
    if tracing := sys.modules.get("langchain_core.tracers.langchain"):
        tracing.wait_for_all_tracers()
    atexit._run_exitfuncs()


def _peak_mib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)


def main() -> None:
    channel, lifeline = Connection(int(sys.argv[1])), int(sys.argv[2])
    os.set_inheritable(channel.fileno(), False)
    die_with_the_daemon(lifeline)
    end_children_of_pool_threads()
    # A service manager may signal the whole group. A run then stops at the end of its step.
    signal.signal(signal.SIGTERM, lambda *_: None)
    logs.configure()
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # it would report each retry
    (config, is_quiet), watch = channel.recv(), Watch(channel)
    try:
        from sweeper.runners.workers.jobs import WorkerJobs  # after the lifeline, since the import takes seconds

        with the_agents_logging(config, is_quiet):
            jobs = WorkerJobs(config, watch.progress)
    except ConfigError as error:
        channel.send(str(error))
        return
    signal.signal(signal.SIGTERM, lambda *_: setattr(jobs, "is_stopping", True))
    gc.freeze()  # or every full collection would walk all that was imported
    channel.send(jobs.notes)
    pid, first_size = os.getpid(), 0
    while job := channel.recv():
        jobs.is_stopping = False
        watch.allow(config.step_limit(job[0][0].graph).total_seconds() + 1)
        logs.in_hand.update(thread_id=job[0][0].thread_id, run_id=job[0][0].run_id)
        result = jobs.work(*job)
        logs.in_hand.clear()
        watch.allow(0)
        end_if_forked(pid)
        first_size = first_size or _peak_mib()  # the first run may import much that the next ones need too
        channel.send((result, _peak_mib() - first_size >= config.resume.max_growth_mib))
    jobs.close()
    send_what_is_buffered()


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # the daemon has gone
        main()
    os._exit(0)  # threads that the user's code left running must not keep it alive
