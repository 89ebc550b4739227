"""Reports, retention and the migration."""

import sys
import time
from contextlib import closing, contextmanager, nullcontext

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver

from benchmarks import data
from benchmarks.measuring import medians, report, seconds
from benchmarks.processes import delayed, peak_mib_of
from sweeper.engine import retention
from sweeper.ledger import Ledger
from sweeper.ledger.reports import Selection
from tests.world import ROOT, command

REMIND = {"after": "1h", "action": "remind"}
CLOSINGS = """
INSERT INTO sweeper.endings (ended_at, seconds, outcome, ending, policy, type, assignee,
                              thread_id, interrupt_id, ordinal, fields)
SELECT now() - (1000000 - i) * interval '2 seconds', i * 7919 % 90000,
       (ARRAY['met', 'met', 'met', 'breached', 'timed_out', 'other'])[1 + i % 6],
       'answered', 'policy-' || i % 19, 'type-' || i % 7, 'person-' || i % 203, md5(i::text), md5((-i)::text), 0,
       jsonb_build_object('payload.order', 'PO-' || i)
FROM generate_series(1::bigint, 1000000) i
"""
_BY_HAND = """
SELECT policy, count(*), count(*) FILTER (WHERE outcome = 'met'), count(*) FILTER (WHERE outcome = 'breached'),
       count(*) FILTER (WHERE outcome = 'timed_out'), count(*) FILTER (WHERE outcome = 'other'),
       percentile_cont(ARRAY[0.5, 0.95]) WITHIN GROUP (ORDER BY seconds) FILTER (WHERE outcome IN ('met', 'breached'))
FROM sweeper.endings WHERE ended_at > now() - interval '30 days' GROUP BY policy
"""
_MULTIPLY = """
INSERT INTO sweeper.{table} OVERRIDING SYSTEM VALUE
SELECT copy.*
FROM (SELECT array_agg(to_jsonb(old)) AS rows FROM sweeper.{table} old) real, generate_series(1, {count}) i,
     jsonb_populate_record(NULL::sweeper.{table}, rows[1 + i % cardinality(rows)]
                           || jsonb_build_object('id', 1000 + i, 'thread_id', md5(i::text))) copy
"""


def reports(admin, folder):
    with data.database(admin) as dsn, psycopg.connect(dsn, autocommit=True) as connection:
        (ledger := Ledger(dsn, "sweeper")).migrate()
        connection.execute(CLOSINGS)
        connection.execute("VACUUM ANALYZE")
        path = data.configuration(folder, dsn, REMIND)
        assert sum(row["ended"] for row in command("report", "--json", "-c", path).json) == 1_000_000
        ours, by_hand, search = medians(
            5,
            ours=lambda: command("report", "--json", "-c", path),
            by_hand=lambda: connection.execute(_BY_HAND).fetchall(),
            search=lambda: ledger.endings.find(Selection(search="PO-1234567")),
        )
        peak = peak_mib_of(sys.executable, "-m", "sweeper", "report", "--by", "policy,type,assignee", "-c", path)
        ledger.close()
    figure = f"{ours:.2f} s, {ours / by_hand:.2f}x one `GROUP BY` ({by_hand:.2f} s)"
    report("A report on a million ended waits", figure, "1.5x at most", ours <= 1.5 * by_hand)
    report("... its memory, by all three keys", f"{peak:.0f} MiB", "under 150 MiB", peak < 150)
    figure = f"{search * 1000:.0f} ms, {search / ours:.2f} of the report's time"
    report("... a search of them that finds nothing", figure, "0.1 at most", search <= ours / 10)


def migration(admin, folder):
    """The rows of a real ledger of format 2, multiplied."""
    with data.database(admin) as dsn, psycopg.connect(dsn, autocommit=True) as connection:
        connection.execute((ROOT / "tests/released/format-2.sql").read_text())
        for table, count in (("audit", 1_000_000), ("decisions", 250_000), ("waits", 10_000)):
            connection.execute(_MULTIPLY.format(table=table, count=count))
        connection.execute("VACUUM ANALYZE")
        with closing(Ledger(dsn, "sweeper")) as ledger:
            took = seconds(ledger.migrate)
        counts = "SELECT (SELECT count(*) FROM sweeper.audit), (SELECT count(*) FROM sweeper.decisions)"
        audit, decisions = connection.execute(counts).fetchone()
    report(f"Migrating a ledger of format 2, with {audit:,} audit rows and {decisions:,} decisions", f"{took:.1f} s")


def pruning(admin, folder):
    for turns, latency, count in ((1, 0, 10_000), (5, 0, 10_000), (1, 0.001, 3000), (5, 0.001, 3000)):
        mix = {"answered" if turns == 1 else "five-answered": 1000}
        with _threads(admin, count, mix, latency) as dsn, PostgresSaver.from_conn_string(dsn) as saver:
            threads = [row["thread_id"] for row in saver.conn.execute("SELECT DISTINCT thread_id FROM checkpoints")]
            loop = seconds(lambda threads=threads, saver=saver: [saver.delete_thread(thread) for thread in threads])
        with _threads(admin, count, mix, latency) as dsn:
            path = data.configuration(folder, dsn, REMIND, retention={"threads": "finished", "after": "1m"})
            command("migrate", "-c", path)
            started = time.perf_counter()
            assert command("prune", "-c", path).out.startswith(f"{count:,} threads")
            ours = time.perf_counter() - started - retention.LINGER
        what = f"Pruning threads of {turns * 5} checkpoints, {'with 1 ms of latency' if latency else 'on loopback'}"
        figure = f"{count / ours:,.0f} a second, {loop / ours:.1f}x a loop of `delete_thread` ({count / loop:,.0f})"
        report(what, figure, "3x at least", loop >= 3 * ours)


@contextmanager
def _threads(admin, count, mix, latency):
    with (
        data.database(admin, count, mix) as direct,
        delayed(direct, latency) if latency else nullcontext(direct) as dsn,
    ):
        yield dsn
