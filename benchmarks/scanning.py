"""What finding waits costs the agent's database."""

import statistics
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command
from prometheus_client import generate_latest

from benchmarks import agent, data
from benchmarks.acting import first_notice
from benchmarks.measuring import medians, report, seconds, statements
from sweeper.config.loading import load
from sweeper.engine.engine import Engine
from sweeper.engine.metrics import Metrics
from sweeper.sources.postgres import discovery
from sweeper.sources.postgres.inspection import build_index
from sweeper.sources.postgres.source import PostgresSource
from sweeper.sources.postgres.tables import SQL
from tests.world import command

DISTINCT_ON = """
SELECT w.thread_id, w.blob
FROM (SELECT DISTINCT ON (thread_id, checkpoint_ns) thread_id, checkpoint_ns, checkpoint_id
      FROM checkpoints ORDER BY thread_id, checkpoint_ns, checkpoint_id DESC) head
JOIN checkpoint_writes w USING (thread_id, checkpoint_ns, checkpoint_id) WHERE w.channel = '__interrupt__'
"""
LATE = {"after": "365d", "action": "remind"}


def full_scan(source, breakpoints=()):
    return sum(len(t.waits) for batch in source.everything(breakpoints) for t in source.read(batch, breakpoints))


def connect(dsn):
    return psycopg.connect(dsn, autocommit=True, options="-c jit=off -c max_parallel_workers_per_gather=0")


def against_baselines(dsn, label, threads, waits):
    with (
        closing(PostgresSource(dsn)) as source,
        closing(PostgresSource(dsn + " options='-c temp_file_limit=0'")) as strict,
        connect(dsn) as raw,
        PostgresSaver.from_conn_string(dsn) as saver,
    ):
        assert full_scan(strict) == full_scan(source) == len({row[0] for row in raw.execute(DISTINCT_ON)}) == waits
        graph = agent.builder.compile(checkpointer=saver)
        sample = [row[0] for row in raw.execute("SELECT md5(i::text)::uuid::text FROM generate_series(1, 1000) i")]

        ours, listed, unsliced, theirs, sampled = medians(
            11,
            ours=lambda: full_scan(source),
            listed=lambda: command("list", "--json", "--dsn", dsn),
            unsliced=lambda: source.run(SQL["asking_in_slice"], {"after": None, "until": None}),
            theirs=lambda: raw.execute(DISTINCT_ON).fetchall(),
            sampled=lambda: [graph.get_state(agent.config(thread)) for thread in sample],
        )
    loop = sampled * threads / len(sample)
    report(f"Full scan, {label}", f"{ours * 1000:.0f} ms")
    figure = (
        f"{listed * 1000:.0f} ms, {listed / unsliced:.1f}x its bare search as one statement ({unsliced * 1000:.0f} ms)"
    )
    report("... `sweeper list --json`, less its start-up", figure, "1.5x at most", listed / unsliced <= 1.5)
    report("... temp files", "none", "none", True)  # or the scan under temp_file_limit=0 would have failed
    report("... against a `get_state` loop", f"{loop / ours:.0f}x faster ({loop:.0f} s)")
    figure = f"{theirs / ours:.1f}x faster ({theirs * 1000:.0f} ms)"
    report("... against `DISTINCT ON` + join", figure, "2x", theirs / ours >= 2)


def steady_state(dsn, folder, label, target, full_every):
    """Forty sweeps, 30 s apart by the ledger's clock, each after 20 new threads."""
    config = load(data.configuration(folder, dsn, LATE, scan={"max_share": 1})).config
    with (
        closing(Engine(config, Metrics(config))) as engine,
        PostgresSaver.from_conn_string(dsn) as saver,
        connect(dsn) as raw,
    ):
        graph, ledger = agent.builder.compile(checkpointer=saver), engine.context.ledger
        engine.prepare()
        engine.scan(force=True)
        raw.execute("VACUUM ANALYZE sweeper.waits, sweeper.threads")
        costs, baselines = [], []
        for n in range(1, 41):
            ledger.schema(
                "CREATE OR REPLACE FUNCTION ledger_now() RETURNS timestamptz LANGUAGE sql STABLE AS "
                f"$$SELECT now() + interval '{30 * n} s'$$"
            )
            for m in range(20):
                graph.invoke({"ask": m == 0}, agent.config(f"{label}-{n}-{m}"), durability="exit")
            with statements() as times:
                assert engine.scan()
                engine.backlog()
            costs.append(sum(times))
            if n % 4 == 0:
                baselines.append(seconds(lambda: raw.execute(DISTINCT_ON).fetchall()))
        versions = (
            "SELECT array_agg(concat(w.xmin, t.xmin)) FROM sweeper.waits w JOIN sweeper.threads t USING (thread_id)"
        )
        before = raw.execute(versions).fetchone()
        engine.scan(force=True)
        quiet = raw.execute(versions).fetchone() == before
        with statements() as idle:
            for _ in range(30):
                engine.dispatch()
        raw.execute("DROP SCHEMA sweeper CASCADE")
    cost, baseline = statistics.mean(costs), statistics.mean(baselines)
    with closing(PostgresSource(dsn)) as source:  # the rare full search is spread over the sweeps between two
        cost += seconds(lambda: list(source.finder.asking())) * timedelta(seconds=30) / full_every
    figure = f"{cost * 1000:.0f} ms of database time, {baseline / cost:.1f}x less than `DISTINCT ON` + join"
    report(f"A steady-state sweep, {label}", figure, *(f"{target}x", baseline / cost >= target) if target else ())
    if full_every == discovery.FULL_EVERY:
        report("A sweep in which nothing changed", "no write" if quiet else "writes", "no write for each wait", quiet)
        report("An idle replica's look for due steps, twice a second", f"{statistics.median(idle) * 1000:.1f} ms")


def poll_buffers(dsn):
    """After the same 300 new threads, of which 100 asked and 3 still wait."""
    with PostgresSaver.from_conn_string(dsn) as saver, closing(PostgresSource(dsn)) as source:
        build_index(source.run)
        graph, low = (
            agent.builder.compile(checkpointer=saver),
            discovery._id_prefix(datetime.now(UTC) - timedelta(minutes=1)),
        )
        for n in range(300):
            graph.invoke({"ask": n < 100}, agent.config(f"new-{n}"))
            if 3 <= n < 100:
                graph.invoke(Command(resume="yes"), agent.config(f"new-{n}"))
        for _ in range(2):
            ((plan,),) = source.run(
                f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {SQL['asking_between']}", {"lows": [low], "highs": ["g"]}
            )
    return plan[0]["Plan"]["Shared Hit Blocks"] + plan[0]["Plan"]["Shared Read Blocks"]


def scans(admin, folder):
    with data.database(admin, 100_000) as dsn:
        against_baselines(dsn, "100k threads", 100_000, 1000)
        with closing(PostgresSource(dsn)) as source:
            (paused,) = medians(3, scan=lambda: list(source.finder.paused(["finish"])))
        report("The search for static breakpoints, 100k threads", f"{paused * 1000:.0f} ms more")
        steady_state(dsn, folder, "100k threads, no DDL", None, discovery.RENEW_EVERY)
        with closing(PostgresSource(dsn)) as source:
            build_index(source.run)
        steady_state(dsn, folder, "100k threads, with the index", 20, discovery.FULL_EVERY)


def mixed(admin, folder):
    with data.database(admin, 100_000, data.MIXED) as dsn:
        against_baselines(dsn, "100k threads with subgraphs and long chats", 100_000, 1000)


def growth(admin, folder):
    def scan(source):
        with statements() as times:
            took = seconds(lambda: full_scan(source))
        return took, max(times)

    with (
        data.database(admin, 10_000, lean=True) as small,
        data.database(admin, 100_000, lean=True) as medium,
        data.database(admin, 1_000_000, lean=True) as large,
        closing(PostgresSource(medium)) as tenth,
        closing(PostgresSource(large)) as whole,
    ):
        assert (full_scan(tenth), full_scan(whole)) == (1000, 10_000)
        rounds = [(*scan(tenth), *scan(whole)) for _ in range(5)]
        time_100k, longest_100k, time_1m, longest_1m = map(statistics.median, zip(*rounds, strict=True))
        ratio = time_1m / time_100k
        report(
            "Full scan, 1M threads against 100k", f"{ratio:.1f}x the time ({time_1m:.1f} s)", "15x at most", ratio <= 15
        )
        ratio = longest_1m / longest_100k
        report("... its longest statement", f"{ratio:.1f}x ({longest_1m * 1000:.0f} ms)", "2x at most", ratio <= 2)
        few, many = poll_buffers(small), poll_buffers(large)
        report(
            "With the index: the poll's buffers, 1M against 10k",
            f"{many / few:.2f}x ({many} and {few})",
            "1.5x at most",
            many / few <= 1.5,
        )
        with connect(large) as raw:
            raw.execute("DROP INDEX sweeper_interrupts_idx")
        first_notice(large, folder)


def many_policies(admin, folder):
    """The policy that matches is the last, and each of the others is for a type of its own."""

    def scan(count):
        policies = [
            {"name": kind, "match": {"type": kind, "payload.amount": {"gte": 1}}, "steps": [LATE]}
            for kind in [*(f"type-{n}" for n in range(1, count)), "refund"]
        ]
        config = load(data.configuration(folder, dsn, policies=policies)).config
        with closing(Engine(config, metrics := Metrics(config))) as engine:
            engine.prepare()
            started = time.process_time()
            engine.scan(force=True)
            took = time.process_time() - started
            metrics.show(engine.backlog())
            engine.context.ledger.schema("DROP SCHEMA sweeper CASCADE")
        return took, generate_latest(metrics.registry).count(b"\nsweeper_")

    with data.database(admin, 2000, data.BACKLOG) as dsn:
        rounds = [(*scan(5), *scan(500)) for _ in range(7)]
    few, few_series, many, many_series = map(statistics.median, zip(*rounds, strict=True))
    figure = f"{many / few:.2f}x the CPU ({many:.2f} s)"
    report("A first scan of 2,000 waits with 500 policies, against 5", figure, "1.5x at most", many / few <= 1.5)
    report("... series in `/metrics`", f"{many_series:,}, against {few_series}")
