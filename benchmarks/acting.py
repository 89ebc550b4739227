"""What acting costs: rejects a second, lateness, and the guard."""

import json
import random
import statistics
import time
from collections import defaultdict
from contextlib import closing, nullcontext
from functools import partial
from itertools import cycle, permutations
from pathlib import Path

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command

from benchmarks import agent, data
from benchmarks.measuring import cost, report
from benchmarks.processes import daemon, delayed
from sweeper import guard
from sweeper.config.loading import load
from sweeper.engine.engine import Engine
from sweeper.engine.metrics import Metrics
from tests.servers import Receiver, eventually
from tests.world import command

GRAPHS = {"refunds": {"import": f"{Path(agent.__file__)}:builder"}}
UNBRAKED = {"grace": "0s", "max_timeouts_per_minute": 1_000_000}
REJECT = {"after": "0s", "action": "reject", "preset": "timeout"}
ROUNDS = 5


def pause(dsn, prefix, count):
    with PostgresSaver.from_conn_string(dsn) as saver:
        graph, threads = agent.builder.compile(checkpointer=saver), [f"{prefix}-{n}" for n in range(count)]
        return {thread: graph.invoke({"ask": True}, agent.config(thread))["__interrupt__"][0].id for thread in threads}


def resume_each(graph, threads):
    for thread in threads:
        graph.invoke(Command(resume="no"), agent.config(thread))


def rate(admin, folder, latency, workers, count):
    """Rejects a second: a serial loop of bare resumes, and the daemon with its workers warm."""
    with data.database(admin) as direct, delayed(direct, latency) if latency else nullcontext(direct) as dsn:
        sections = {"graphs": GRAPHS, "safety": UNBRAKED, "resume": {"workers": workers}}
        config = load(data.configuration(folder, dsn, REJECT, **sections)).config
        with closing(Engine(config, Metrics(config))) as engine, PostgresSaver.from_conn_string(dsn) as saver:
            graph, rounds = agent.builder.compile(checkpointer=saver), []
            pause(direct, "warm", 60 * workers)
            assert engine.run_once()
            for n in range(ROUNDS):
                threads = pause(direct, f"bare{n}", count // 2)
                bare = cost(partial(resume_each, graph, threads), len(threads))
                pause(direct, f"ours{n}", count)
                ours = cost(engine.run_once, count)
                rounds.append((*bare, *ours, ours[0] / bare[0]))
            done = sum(entry.outcome == "done" for entry in engine.context.ledger.reports.audit())
            assert done == 60 * workers + ROUNDS * count
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def rejects(admin, folder):
    for latency, workers, count in ((0, 4, 600), (0.005, 4, 200), (0.005, 12, 400)):
        bare, bare_cpu, ours, our_cpu, ratio = rate(admin, folder, latency, workers, count)
        where = f"with {latency * 1000:.0f} ms of latency" if latency else "on loopback"
        figure = f"{ours:.0f}, {ratio:.2f}x a serial loop of bare `invoke` ({bare:.0f})"
        report(f"Rejects a second {where}, {workers} workers", figure)
        if not latency:
            report("... CPU for each, in all processes", f"{our_cpu * 1000:.0f} ms, against {bare_cpu * 1000:.0f} ms")


def lateness(admin, folder):
    """200 known waits, 10 falling due each second, with an hour between scans."""
    with data.database(admin) as dsn, psycopg.connect(dsn, autocommit=True) as raw:
        for n, thread in enumerate(pause(dsn, "t", 200)):
            raw.execute(
                "UPDATE checkpoints SET checkpoint = checkpoint || "
                "jsonb_build_object('ts', now() - %s * interval '0.1 s') WHERE thread_id = %s",
                (n, thread),
            )
        steps = {"after": "30s", "action": "remind"}, {**REJECT, "after": "35s"}
        with daemon(data.configuration(folder, dsn, *steps, graphs=GRAPHS, safety=UNBRAKED, scan={"every": "1h"})):
            time.sleep(38)
        for action, after in (("remind", 30), ("reject", 35)):
            late = sorted(
                row[0] - after
                for row in raw.execute("SELECT waited_seconds FROM sweeper.audit WHERE action = %s", [action])
            )
            assert len(late) == 200
            figure = f"p99 {late[197] * 1000:.0f} ms, least {late[0] * 1000:.0f} ms"
            report(
                f"Lateness of a {action} step on a known wait",
                figure,
                "p99 under 1 s, never early",
                late[0] >= 0 and late[197] < 1,
            )


def first_notice(dsn, folder):
    """200 guarded questions at random moments, while scans go on as usual. The receiver is a real server."""
    step, chance, asked = {"after": "0s", "action": "remind", "notify": "hook"}, random.Random(1), {}
    with Receiver() as hook, PostgresSaver.from_conn_string(dsn) as saver:
        policies = [{"name": "live", "match": {"thread_id": "live-*"}, "steps": [step]}]
        graph = guard(agent.builder.compile(checkpointer=saver), dsn)
        with daemon(data.configuration(folder, dsn, policies=policies, receivers={"hook": {"webhook": hook.url}})):
            for thread in (f"live-{n}" for n in range(200)):
                time.sleep(chance.uniform(0, 0.7))
                asked[thread] = time.time()  # the whole run counts, so this is a little before its interrupt()
                graph.invoke({"ask": True}, agent.config(thread))
            eventually(lambda: len(hook.requests) == len(asked))
    late = sorted(request.at - asked[json.loads(request.body)["data"]["thread_id"]] for request in hook.requests)
    figure = f"p99 {late[197] * 1000:.0f} ms, median {late[100] * 1000:.0f} ms"
    report("From a guarded question to its first notice, 1M threads, no DDL", figure, "p99 under 1 s", late[197] < 1)


def guard_cost(admin, folder):
    targets = {"a plain run": 1.1, "a run that ends at a question": 1.25, "a resume": 1.9}
    with data.database(admin) as dsn, PostgresSaver.from_conn_string(dsn) as saver:
        command("migrate", "-c", data.configuration(folder, dsn, {"after": "1h", "action": "remind"}))
        plain = agent.builder.compile(checkpointer=saver)
        graphs = {"plain": plain, "guarded": guard(plain, dsn)}
        times = defaultdict(list)

        def timed(name, kind, given, thread):
            started = time.perf_counter()
            state = graphs[name].invoke(given, agent.config(thread))
            times[name, kind].append(time.perf_counter() - started)
            return state

        for n, order in zip(range(900), cycle(permutations(graphs))):
            for name in order:
                timed(name, "a plain run", {"ask": False}, f"{name}-plain-{n}")
                (question,) = timed(name, "a run that ends at a question", {"ask": True}, f"{name}-{n}")[
                    "__interrupt__"
                ]
                timed(name, "a resume", Command(resume={question.id: "yes"}), f"{name}-{n}")
    for kind, target in targets.items():
        base, took = statistics.median(times["plain", kind]), statistics.median(times["guarded", kind])
        figure = f"{took / base:.2f}x ({(took - base) * 1000:.1f} ms on {base * 1000:.1f} ms)"
        report(f"The guard's cost on {kind}", figure, f"{target}x at most", took / base <= target)
