"""The agent's database is moved by dump and restore, or by logical replication, with threads half answered."""

import sys
from contextlib import closing
from itertools import permutations

import pytest
from langgraph.types import Command

from sweeper import AlreadyDecided, GuardUnavailable
from sweeper.demo.postgres import ScratchServer, scratch_database
from sweeper.sources.postgres.source import PostgresSource
from tests import agents
from tests.backups import dump, restore
from tests.direct import time_out
from tests.servers import eventually
from tests.sources import conformance
from tests.world import World, policy, reject, remind

WAYS = [(), ("--inserts",), ("--rows-per-insert=3",)]
CLOSE = {"after": "1h", "action": "expire", "close": True}


def waits_of(dsn, thread_ids):
    with closing(PostgresSource(dsn)) as source:
        return {thread.id: thread for thread in source.read(thread_ids)}


@pytest.mark.slow
def test_every_shape_is_read_as_before_or_is_in_doubt(empty_dsn, admin_dsn):
    def verdict(thread):
        return {(wait.key, wait.state, wait.failed) for wait in thread.waits}

    def open_to_a_timeout(thread):
        return {wait.key for wait in thread.waits if wait.is_open and not wait.failed and not thread.is_in_doubt}

    shapes = list(conformance.build(sys.executable, empty_dsn))
    before = waits_of(empty_dsn, shapes)
    assert not any(thread.is_in_doubt for thread in before.values())
    for options in WAYS:
        with scratch_database(admin_dsn) as dsn:
            restore(dsn, dump(empty_dsn, *options))
            after = waits_of(dsn, shapes)
        if options == WAYS[-1]:  # docs/recovery.md names this one limit, which depends on where the batches end
            del after["resumed_bare_twice_then_killed"]
        for name, thread in after.items():
            assert open_to_a_timeout(thread) <= open_to_a_timeout(before[name]), (options, name)
            assert thread.is_in_doubt or not open_to_a_timeout(before[name]) - open_to_a_timeout(thread), (
                options,
                name,
            )
            assert bool(thread.waits) >= bool(before[name].waits), (options, name)
        assert sum(verdict(t) == verdict(before[t.id]) and not t.is_in_doubt for t in after.values()) > 60


def _pays_between_questions(state):
    first = agents.ask("q1")
    agents.effect(first)
    return {"log": [first, agents.ask("q2")]}


TWO_QUESTIONS = agents.chain(gate=_pays_between_questions)


def fail_to_answer(world, label="q1"):
    """Gives a thread whose node has read a yes and then raised, and the id of that question."""
    question = world.ids(thread := world.pause())["q1"]
    with world.fault("raise-q1=yes"), pytest.raises(ValueError, match="secret"):
        world.answer(thread, label)
    return thread, question


def rewrite(world, thread, *batches):
    """Give the thread's rows the ages that a copy in these batches would give them."""
    for batch in batches:
        where = (
            "checkpoints SET type = type WHERE" if batch == "checkpoints" else "checkpoint_writes SET idx = idx WHERE"
        )
        which = "true" if batch == "checkpoints" else f"channel = ANY ('{{{batch}}}')"
        world.sql(f"UPDATE {where} {which} AND thread_id = %s", thread)
    return {(wait.state, wait.in_doubt) for wait in world.waits(thread)}


def test_in_whatever_order_its_rows_are_copied_a_failed_answer_never_looks_open(world):
    world.use(TWO_QUESTIONS)
    thread, _ = fail_to_answer(world)
    for order in permutations(["__interrupt__", "__resume__", "__error__"]):
        assert rewrite(world, thread, *order) <= {("stuck", True), ("stuck", False)}
        assert rewrite(world, thread, order[0], ",".join(order[1:]), "checkpoints") == {("stuck", True)}


def test_a_second_question_is_in_doubt_when_its_rows_are_copied_after_the_checkpoints(world):
    world.use(TWO_QUESTIONS)
    world.answer(thread := world.pause(), "q1")
    assert rewrite(world, thread, "checkpoints", "__interrupt__", "__resume__") == {("waiting", True)}


def test_a_second_question_beside_a_parallel_one_stays_open_after_a_dump(world):
    world.use(agents.parallel(a=_pays_between_questions, b=agents.asks("b")))
    world.answer(thread := world.pause(), "q1")
    rewrite(world, thread, "__interrupt__", "__resume__", "checkpoints")
    assert set(world.ids(thread)) == {"q2", "b"}


def test_an_answer_in_flight_that_is_copied_before_its_question_is_in_doubt(world):
    world.use(agents.single)
    stream = world.graph.stream(Command(resume="yes"), world.on(thread := world.pause()), stream_mode="values")
    next(stream)
    stream.close()
    assert rewrite(world, thread, "__resume__", "__interrupt__", "checkpoints") == {("waiting", True)}


@pytest.mark.parametrize("options", WAYS)
@pytest.mark.slow_after_first
def test_a_guarded_answer_that_failed_still_stands_and_its_retry_answers_nothing_else(world, another, options):
    world.use(TWO_QUESTIONS, guarded=True)
    (thread, question), plain = fail_to_answer(world), world.pause()
    copy = another(world, *options)
    copy.use(TWO_QUESTIONS, guarded=True)
    copy.configure(policy(CLOSE), graph={"import": f"{__name__}:TWO_QUESTIONS"})
    copy.advance("1h")
    assert (copy.story(plain), copy.story(thread)[-1], copy.attention()) == (
        ["expire done"],
        "answer failed",
        {"stuck": 1},
    )
    with pytest.raises(AlreadyDecided):
        copy.graph.invoke(Command(resume={question: "no"}), copy.on(thread))
    copy.graph.invoke(Command(resume={question: "yes"}), copy.on(thread))
    assert list(copy.ids(thread)) == ["q2"]


def test_an_unguarded_answer_that_failed_is_held_until_the_thread_is_run_again(world, another):
    world.use(TWO_QUESTIONS)
    thread, question = fail_to_answer(world)
    copy = another(world)
    copy.use(TWO_QUESTIONS, guarded=True)
    copy.configure(policy(reject(otherwise="close")), graph={"import": f"{__name__}:TWO_QUESTIONS"})
    copy.advance("1h")
    assert (copy.story(), copy.attention()) == ([], {"copied": 1})
    with pytest.raises(GuardUnavailable, match="tables were copied"):
        copy.graph.invoke(Command(resume={question: "yes"}), copy.on(thread))
    copy.graph.invoke(None, copy.on(thread))
    copy.advance("1h")
    assert (copy.state(thread)["log"], copy.attention()) == (["q1=yes", "q2=timeout"], {})


def test_the_question_after_an_answer_that_failed_once_can_be_answered(world, another):
    world.use(TWO_QUESTIONS, guarded=True)
    thread, _ = fail_to_answer(world)
    world.graph.invoke(None, world.on(thread))
    second = world.ids(thread)["q2"]
    copy = another(world)
    graph = copy.use(TWO_QUESTIONS, guarded=True)
    assert graph.invoke(Command(resume={second: "no"}), copy.on(thread))["log"] == ["q1=yes", "q2=no"]


@pytest.mark.parametrize("options", WAYS)
@pytest.mark.parametrize(("name", "label"), [("form", "q1"), ("form", None), ("nested", None)])
@pytest.mark.slow_after_first
def test_a_second_question_after_a_guarded_answer_times_out_as_before(world, another, options, name, label):
    world.use(getattr(agents, name), guarded=True)
    world.answer(thread := world.pause(), label)
    copy = another(world, *options)
    copy.configure(policy(reject(), match={"payload.q": "q2"}), graph=name)
    copy.advance("1h")
    assert (copy.story(thread)[-1], list(copy.ids(thread)), copy.attention()) == ("reject done", ["q3"], {})


@pytest.mark.parametrize("step", [reject(otherwise="close"), CLOSE])
@pytest.mark.slow_after_first
def test_an_unguarded_yes_that_may_be_in_flight_is_never_contradicted_and_reminders_go_on(world, another, step):
    world.use(agents.single)
    stream = world.graph.stream(Command(resume="yes"), world.on(thread := world.pause()), stream_mode="values")
    next(stream)
    stream.close()
    copy = another(world)
    copy.configure(policy(remind("30m"), step), graph="single")
    copy.advance("1h")
    assert (copy.story(), copy.effects(thread), copy.attention()) == (["remind sent"], [], {"copied": 1})
    assert time_out(copy, agents.single, thread).cause == "copied"  # an order that was made before the copy
    copy.use(agents.single, guarded=True).invoke(None, copy.on(thread))
    copy.advance("1h")
    assert (copy.story()[-1], copy.attention()) == (f"{step['action']} done", {})


def test_logical_replication_moves_the_ledger_too_and_its_audit_goes_on(tmp_path):
    with (
        ScratchServer("fsync=off", "wal_level=logical") as server,
        scratch_database(server.dsn) as old_dsn,
        scratch_database(server.dsn) as new_dsn,
        World(old_dsn, tmp_path) as old,
        World(new_dsn, tmp_path) as new,
    ):
        old.saver.setup()
        old.use(TWO_QUESTIONS, guarded=True)
        rules = policy(remind("0s"), {"after": "1h", "action": "expire"})
        old.configure(rules)
        (failed, _), plain = fail_to_answer(old, None), old.pause()
        old.run()
        restore(new_dsn, dump(old_dsn, "--schema-only"))
        old.sql("CREATE PUBLICATION everything FOR ALL TABLES")
        old.sql("SELECT pg_create_logical_replication_slot('move', 'pgoutput')")
        new.sql(f"CREATE SUBSCRIPTION move CONNECTION $${old_dsn}$$ PUBLICATION everything WITH (create_slot = false)")
        eventually(lambda: new.sql("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel") == [(True,)], 120)
        new.sql("DROP SUBSCRIPTION move")
        new.configure(rules)
        new.advance("1h")
        assert (new.story(plain), new.story(failed)[-1]) == (["remind sent", "expire done"], "answer failed")
