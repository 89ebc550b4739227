import itertools
import random
import re
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest
from langgraph.graph import START, StateGraph
from psycopg.conninfo import make_conninfo

from sweeper.base.errors import NotReady
from sweeper.engine import retention, tracking
from sweeper.engine.retention import Pruning
from sweeper.engine.tracking import track
from sweeper.postgres import Connection
from tests import agents, chat_agents
from tests.servers import eventually
from tests.sources import conformance
from tests.world import policy, reject

FINISHED = {"threads": "finished", "after": "30d", "trash": "7d"}
NOTHING = [[], [], []]
plain = agents.chain(work=lambda _: {"log": ["worked"]})


@pytest.fixture(autouse=True)
def no_lingering(monkeypatch):
    monkeypatch.setattr(retention, "LINGER", 0)


def old_thread(world, **state):
    world.use(plain)
    world.backdate(thread := world.pause({"log": ["first"], **state}), "31d")
    return thread


@pytest.mark.every_store("retention")
@pytest.mark.slow_after_first
def test_only_idle_threads_go_and_a_restore_brings_back_every_row(world):
    world.configure(retention=FINISHED)
    old, held, young = old_thread(world, payload=b"\x00\xff", note="it's 100% \\ é"), old_thread(world), world.pause()
    before = world.stored(old)
    assert re.fullmatch(r"2 threads \([\d,]{5,} bytes\) would go to the trash\n", world.cli("prune", "--dry-run").out)
    assert world.ledger.version() == 0
    world.cli("hold", held, "--for", "1d", "--reason", "a dispute")
    would, did = (world.cli("prune", *options).out.partition(")")[0] for options in (["--dry-run"], []))
    assert (would, world.threads(), world.stored(old)) == (did, {held, young}, NOTHING)
    assert world.audit()[-1].detail.startswith(did)
    assert (world.cli("prune", "--restore", old).code, world.stored(old)) == (0, before)
    assert (world.story()[1:], world.cli("prune", "--restore", old).code) == (["prune done", "restore done"], 1)
    assert (world.cli("prune").code, old in world.threads()) == (0, True)
    world.move_clock("31d")
    assert (world.cli("prune").code, old in world.threads()) == (0, False)


@pytest.mark.every_store("retention")
@pytest.mark.slow
@pytest.mark.sampled(2)
def test_no_shape_that_waits_or_has_failed_is_removed(world):
    shapes = conformance.build(sys.executable, world.database["dsn"])
    world.configure(retention=FINISHED)
    world.move_clock("31d")
    removable = {thread.thread_id for page in world.source().removal.finished(world.ledger.now()) for thread in page}
    unfinished = {name for name, shape in shapes.items() if shape["pending"]} | conformance.listed(
        world.database["dsn"]
    ).keys()
    assert (removable & unfinished, len(removable) > 3) == (set(), True), removable


def test_what_langgraph_could_still_run_stays_and_the_rest_goes(world):
    def joined(**options):
        builder = agents.parallel(a=agents.does("a"), b=agents.does("b"))
        return builder.add_node("c", agents.does("c"), **options).add_edge(["a", "b"], "c")

    sending = StateGraph(agents.State).add_node("c", agents.does("c"))
    sending.add_conditional_edges(START, lambda _: [agents.Send("c", {})])
    expected = set()
    for builder, before in itertools.product((joined(), joined(defer=True), sending), ([], ["c"])):
        world.use(builder, interrupt_before=before)
        thread = world.pause()
        expected |= {thread} if before else set()
    world.use(agents.chain(a=agents.does("a")))
    with world.fault("raise-a"), suppress(ValueError):
        world.pause(thread="failed")
    world.pause(thread="not begun")
    for table in ("checkpoints", "checkpoint_writes"):
        first = "(SELECT min(checkpoint_id) FROM checkpoints WHERE thread_id = 'not begun')"
        keeps = ">" if table == "checkpoints" else ">="
        world.sql(f"DELETE FROM {table} WHERE thread_id = 'not begun' AND checkpoint_id {keeps} {first}")
    world.pause(thread="bad time")
    world.sql("""UPDATE checkpoints SET checkpoint = checkpoint || '{"ts": "1"}' WHERE thread_id = 'bad time'""")
    world.configure(retention=FINISHED)
    world.move_clock("31d")
    assert (world.cli("prune").code, world.threads()) == (0, expected | {"failed", "not begun", "bad time"})


@pytest.mark.every_store("retention")
@pytest.mark.slow_after_first
def test_timed_out_means_that_a_final_step_ended_the_thread(world):
    world.use(agents.two_stages)
    close = {"after": "1h", "action": "expire", "close": True}
    world.configure(
        policy(close, name="c", match={"thread_id": "closed"}),
        policy({**close, "close": False}, name="e", match={"thread_id": "expired"}),
        policy(reject()),
        graph="two_stages",
        retention={**FINISHED, "threads": "timed_out"},
    )
    for name in ("rejected", "closed", "expired", "answered", "then answered", "went on", "undecided", "alarmed"):
        world.pause(thread=name)
    world.answer("answered"), world.answer("answered")
    world.advance("1h")
    world.answer("then answered")
    world.advance("1h")
    world.use(plain)
    world.pause(thread="went on")
    world.tables.raise_alarm("alarmed")
    world.tables.unfinish_first_decision("undecided")
    world.move_clock("31d")
    world.cli("prune")
    assert world.threads() == {"expired", "answered", "then answered", "went on", "undecided", "alarmed"}


@pytest.mark.slow
def test_the_daemon_prunes_by_itself_and_empties_the_trash(world):
    world.configure(retention=FINISHED, scan={"every": "200ms"}, http={"listen": "127.0.0.1:0"})
    thread = old_thread(world)
    daemon = world.daemon().ready()
    eventually(lambda: daemon.logged("pruned"))
    assert (world.threads(), "Retention removed it" in daemon.get(f"/thread?id={thread}").text) == (set(), True)
    world.move_clock("8d")
    eventually(lambda: not world.ledger.trash.of(thread))
    assert world.story() == ["prune done"]


@pytest.mark.parametrize("then", ["sweep", "prune", "assessment", "expiry"])
@pytest.mark.every_store("retention")
@pytest.mark.slow_after_first
def test_a_run_that_looked_finished_gets_its_rows_back(world, then):
    world.configure(retention=FINISHED)
    thread, fresh = old_thread(world, payload=["kept"]), old_thread(world)
    graph = agents.chain(work=agents.does("slow")).compile(checkpointer=world.saver)
    with ThreadPoolExecutor() as pool, world.fault("hang-slow"):
        pool.submit(graph.invoke, {"log": ["second"]}, world.on(thread), durability="exit")
        eventually(lambda: world.effects(thread))
        world.cli("prune")
        assert world.threads() == set()
    world.pause({"log": ["afresh"]}, fresh)
    if then == "expiry":
        world.move_clock("8d")
    context = world.engine.context
    {
        "sweep": world.run,
        "prune": lambda: world.cli("prune"),
        "assessment": lambda: track(context, [thread]),
        "expiry": world.engine.apply_retention,
    }[then]()
    assert world.state(thread) == {"log": ["first", "worked", "second", "slow"], "payload": ["kept"]}
    assert (world.story(thread), world.story(fresh)) == (["restore done"], [])


@pytest.mark.parametrize("comes", ["after the run", "an hour after the run", "during the run"])
@pytest.mark.every_store("retention")
@pytest.mark.slow_after_first
def test_a_guarded_message_that_comes_before_the_restore_loses_nothing(world, comes):
    world.configure(retention=FINISHED)
    thread, fresh = old_thread(world, payload=["kept"]), old_thread(world)
    slow = world.guard(agents.chain(work=lambda _: agents.effect("slow")).compile(checkpointer=world.saver))
    world.use(plain, guarded=True)
    with ThreadPoolExecutor() as pool, world.fault("hang-slow"):
        pool.submit(slow.invoke, {"note": "a message"}, world.on(thread), durability="exit")
        eventually(lambda: world.effects(thread))
        world.cli("prune")
        assert world.threads() == set()
        state = world.graph.invoke({"log": ["second"]}, world.on(thread)) if comes == "during the run" else None
    world.move_clock("1h" if "hour" in comes else "0s")
    state = state or world.graph.invoke({"log": ["second"]}, world.on(thread))
    assert (state["log"], state["payload"]) == (["first", "worked", "second", "worked"], ["kept"])
    world.move_clock("1h")
    assert world.graph.invoke({"log": ["afresh"]}, world.on(fresh)) == {"log": ["afresh", "worked"]}


@pytest.mark.every_store("retention")
@pytest.mark.slow_after_first
def test_a_thread_that_changed_after_it_was_found_stays(world):
    world.configure(retention=FINISHED)
    thread, removal = old_thread(world), world.engine.context.source.removal
    (found,) = removal.finished(world.ledger.now())
    world.pause(thread=thread)
    assert (len(found), removal.take_out(found, lambda _: None), world.threads()) == (1, [], {thread})


def test_a_role_that_could_not_put_threads_back_removes_none(world):
    role = f"r{random.getrandbits(40)}"
    world.sql(f"CREATE ROLE {role} LOGIN; GRANT SELECT, DELETE ON ALL TABLES IN SCHEMA public TO {role}")
    thread = old_thread(world)
    world.configure(retention=FINISHED, database={"dsn": make_conninfo(world.dsn, user=role), "ledger_dsn": world.dsn})
    assert "GRANT INSERT, DELETE" in world.cli("doctor").out
    assert (world.cli("prune").code, world.threads()) == (1, {thread})


@pytest.mark.parametrize("command", ["prune", "restore"])
@pytest.mark.every_store("retention")
@pytest.mark.slow_after_first
def test_a_crash_before_any_statement_loses_no_row(world, monkeypatch, command):
    """From the crash on, nothing more reaches a database, and the connection that was in use is closed."""
    world.configure(retention=FINISHED)
    thread, context, real = old_thread(world), world.engine.context, Connection.wait
    before = world.stored(thread)

    def prune():
        Pruning(context, context.config.retention, "test", lambda _: None).run()

    def restore():
        for copy in context.ledger.trash.of(thread):
            tracking.put_back(context, copy, "test", "a run went on from it")

    for crash_at in itertools.count():
        calls = itertools.count()

        def wait(connection, *arguments, calls=calls, crash_at=crash_at, **options):
            if threading.current_thread() is threading.main_thread() and next(calls) >= crash_at:
                connection.pgconn.finish()
                raise psycopg.OperationalError("crashed")
            return real(connection, *arguments, **options)

        if command == "restore":
            prune()
        with monkeypatch.context() as patch, suppress(NotReady):
            patch.setattr(Connection, "wait", wait)
            prune() if command == "prune" else restore()
        assert world.stored(thread) in (before, NOTHING)
        restore()
        assert world.stored(thread) == before
        if next(calls) <= crash_at:
            break
    assert crash_at > 4


@pytest.mark.parametrize("kind", ["plain", "deep"])
@pytest.mark.parametrize("races", [10, pytest.param(100, marks=pytest.mark.exhaustive)])
@pytest.mark.every_store("retention")
@pytest.mark.slow_after_first
def test_no_thread_is_damaged_by_a_race_with_new_input(world, kind, races):
    """A thread is whole if it has all of its history, or if it was removed first and has begun afresh."""
    world.configure(retention={**FINISHED, "after": "1d"})
    context, chance, lead, outcomes = world.engine.context, random.Random(1), 0.0, Counter()
    graph = world.graph = chat_agents.talker(world.saver) if kind == "deep" else plain.compile(checkpointer=world.saver)

    def turn(thread, text, delay=0):
        time.sleep(max(0, delay))
        own = {"payload": [text]} if text == "first" else {}  # a value that the second run does not write again
        given = {"messages": [("user", text)]} if kind == "deep" else {"log": [text], **own}
        graph.invoke(given, world.on(thread), durability=chance.choice(["sync", "async"]))

    def prune(delay):
        time.sleep(max(0, delay))
        Pruning(context, context.config.retention, "test", lambda _: None).run()

    with ThreadPoolExecutor(2) as pool:
        for thread in (f"race-{n}" for n in range(races)):
            turn(thread, "first")
            world.backdate(thread, "2d")
            delay = lead + chance.uniform(-0.003, 0.003)
            for future in [pool.submit(turn, thread, "second", delay), pool.submit(prune, -delay)]:
                future.result()
            world.engine.scan(force=True)
            state = world.state(thread)
            texts = [message.content for message in state["messages"]] if kind == "deep" else state["log"]
            began_afresh = world.story(thread) == [] and bool(world.ledger.trash.of(thread))
            assert texts[::2] == (["second"] if began_afresh else ["first", "second"])
            assert kind == "deep" or ("payload" in state) != began_afresh
            outcomes["afresh" if began_afresh else "restored" if world.story(thread) else "kept"] += 1
            lead += -0.004 if began_afresh else 0 if world.story(thread) else 0.004  # so that the race stays close
    assert races < 100 or outcomes["restored"] > 0, outcomes
