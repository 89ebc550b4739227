"""A ledger that meets the wrong database, is restored or dropped, or is shared by two configurations."""

import pytest
from langgraph.types import Command
from prometheus_client import generate_latest
from psycopg.conninfo import make_conninfo

from sweeper import AlreadyDecided, GuardUnavailable
from sweeper.approvals.question import outcome_of_decision
from sweeper.base.errors import WrongDatabase
from tests import agents
from tests.backups import dump, restore
from tests.world import metric, policy, reject

EXPIRE = policy({"after": "48h", "action": "expire"})


@pytest.fixture
def production(world, another):
    """An agent's database whose ledger is in `world`, with a wait that has one hour left."""
    made = another()
    made.use(agents.single)
    made.pause(thread="t")
    point_at(world, made.dsn)
    world.advance("47h")
    world.restart()
    return made


def point_at(world, dsn, **database):
    world.configure(EXPIRE)
    world.settings["database"] = {"dsn": dsn, "ledger_dsn": world.dsn, **database}
    world.write_configuration()


def assert_an_hour_is_left(world):
    world.advance("59m")
    assert "expire done" not in world.story()
    world.advance("1m")
    assert world.story("t") == ["expire done"]


@pytest.mark.parametrize("kind", ["empty", "with the same thread id", "a fresh copy", "noted by no release"])
@pytest.mark.slow_after_first
def test_a_run_with_the_staging_database_is_refused_and_changes_nothing(world, another, production, kind):
    staging = another(production) if kind == "a fresh copy" else another()
    if kind == "with the same thread id":
        staging.ask("x", "t")
    if kind == "noted by no release":
        world.tables.empty("sources")
    point_at(world, staging.dsn)
    with pytest.raises(WrongDatabase, match=r"this ledger belongs to .*sweeper adopt"):
        world.replica()
    doctor = world.cli("doctor")
    assert (doctor.code, "this ledger belongs to" in doctor.out) == (1, True)
    assert ["this ledger belongs to" in world.cli(*c).err for c in (["plan"], ["release", "t"])] == [True] * 2
    assert world.story() == []
    point_at(world, production.dsn)
    assert_an_hour_is_left(world)


def test_a_database_that_was_moved_is_adopted_by_one_command_and_keeps_its_clocks(world, another, production):
    point_at(world, another(production).dsn)
    assert world.cli("adopt").code == 0
    assert_an_hour_is_left(world)
    world.restart()
    point_at(world, production.dsn)
    with pytest.raises(WrongDatabase):  # the old copy is no longer the ledger's
        world.replica()


def test_a_new_address_of_the_same_tables_needs_no_command_unless_threads_are_missing(world, production):
    point_at(world, make_conninfo(production.dsn, port="05432"))
    world.run()
    world.restart()
    production.saver.delete_thread("t")  # as on a clone of the server's disk from before this thread began
    point_at(world, make_conninfo(production.dsn, port="005432"))
    with pytest.raises(WrongDatabase, match="1 of 1 waiting threads"):
        world.replica()
    point_at(world, production.dsn)
    world.run()
    assert world.story() == ["close deleted"]


def test_a_database_that_is_moved_with_its_ledger_needs_no_command(world, another, logged):
    world.ask("x", "t")
    world.configure(EXPIRE, safety={"grace": "2h"})
    world.advance("47h")
    copy = another(world)
    copy.offset = world.offset
    copy.configure(EXPIRE, safety={"grace": "2h"})
    copy.advance("1h")  # it may be an older backup, so grace has started again
    assert copy.story() == ["ledger moved"]
    assert_an_hour_is_left(copy)
    assert [line["event"] for line in logged() if line["level"] != "info"] == ["database moved"]


def test_a_running_daemon_ends_no_wait_while_the_tables_are_being_restored(world):
    world.ask("x", "t")
    world.configure(EXPIRE)
    world.advance("47h")
    tables = ("--table", "checkpoint*")
    backup = dump(world.dsn, *tables, "--data-only")
    restore(world.dsn, dump(world.dsn, *tables, "--schema-only", "--clean"))
    world.ledger.threads.touch(["t"])
    for work in (world.engine.drain, world.run):
        with pytest.raises(WrongDatabase):
            work()
    world.ledger.threads.touch(["t"])
    assert world.engine.dispatch().is_idle  # it no longer even tries
    restore(world.dsn, backup)
    assert_an_hour_is_left(world)


def test_a_copy_in_another_schema_of_the_same_database_is_refused(world):
    world.ask("x")
    world.configure(EXPIRE)
    world.run()
    world.restart()
    world.sql("CREATE SCHEMA staging")
    for table in ("checkpoints", "checkpoint_writes", "checkpoint_blobs"):
        world.sql(f"CREATE TABLE staging.{table} AS TABLE {table}")
    world.configure(EXPIRE, database={"schema": "staging"})
    with pytest.raises(WrongDatabase, match="not to schema 'staging'"):
        world.replica()


def go_back(world, backup, how):
    """By a dump, the tables get new oids. From a backup of the disk, they keep theirs."""
    if how == "dump":
        world.sql("DROP SCHEMA sweeper CASCADE")
    else:
        tables = world.sql(
            "SELECT string_agg('sweeper.' || tablename, ',') FROM pg_tables WHERE schemaname = 'sweeper'"
        )
        world.sql(f"TRUNCATE {tables[0][0]}")
    restore(world.dsn, backup)


@pytest.mark.parametrize("how", ["dump", "disk"])
@pytest.mark.slow_after_first
def test_after_a_restore_of_the_ledger_no_timeout_is_taken_for_a_person(world, logged, how):
    no = reject(answer="no")
    world.configure(
        policy({"after": "1h", "action": "expire", "close": True}, name="c", match={"thread_id": "closed"}, graph="a"),
        policy(no, match={"payload.q": "manager"}, graph="a"),
        policy(no, name="f", match={"payload.q": "q1"}, graph="b"),
        graphs={"a": {"import": "tests.agents:two_stages"}, "b": {"import": "tests.agents:form"}},
    )
    world.use(agents.form)
    unmarked = world.pause()  # its timeout leads to the node's next question, and so writes no checkpoint
    world.use(agents.two_stages, guarded=True)
    rejected, closed = world.pause(), world.pause(thread="closed")
    world.run()
    backup = dump(world.dsn, "--schema", "sweeper", *(["--data-only"] if how == "disk" else []))
    world.advance("1h")
    go_back(world, backup, how)
    world.run()
    assert [world.story(t) for t in (rejected, closed, unmarked)] == [
        ["reject done"],
        ["expire done"],
        ["close unknown"],
    ]
    assert (world.audit(rejected)[0].policy, world.audit(rejected)[0].answer) == ("p", "no")
    assert world.story().count("ledger restored") == [line["event"] for line in logged()].count("ledger restored") == 1
    for thread, said in ((rejected, "read from the thread"), (unmarked, "cannot tell which")):
        with pytest.raises(AlreadyDecided, match=said):
            world.graph.invoke(Command(resume="yes"), world.on(thread))
    told = [outcome_of_decision(world.config, world.decisions(thread)[0]).text for thread in (rejected, unmarked)]
    assert ("rejected by timeout" in told[0], "may have been carried out" in told[1]) == (True, True)
    world.use(agents.two_stages)
    world.answer(rejected, "finance")
    world.run()
    assert world.story(rejected)[-1] == "answer answered"


def test_a_restore_of_the_ledger_starts_grace_again(world):
    world.ask("x")
    world.configure(EXPIRE, safety={"grace": "2h"})
    world.advance("47h")
    go_back(world, dump(world.dsn, "--schema", "sweeper"), "dump")
    world.advance("119m")
    assert world.story() == ["ledger restored"]
    world.advance("1m")
    assert world.story()[-1] == "expire done"


def test_an_answer_that_says_timeout_is_not_put_down_to_a_person(world):
    thread = world.ask("x")
    world.configure(EXPIRE)
    world.run()
    world.answer(thread, value={"timeout": True})
    world.run()
    assert world.story() == ["close unknown"]


def test_a_ledger_that_is_dropped_is_made_again_and_the_loss_is_reported(world, logged):
    world.use(agents.single, guarded=True)
    world.configure(policy(reject()), graph="single")
    answered, waiting = world.pause(), world.pause()
    world.backdate(waiting, "10m")
    assert world.cli("index").code == 0  # so that a scan looks only at what is new
    world.run()
    world.sql("DROP SCHEMA sweeper CASCADE")
    with pytest.raises(GuardUnavailable, match="there is no ledger"):
        world.answer(answered)
    world.run()
    world.answer(answered)
    world.advance("1h")
    assert (world.story(answered), world.story(waiting)) == (["answer answered"], ["reject done"])
    (line,) = [line for line in logged() if line["event"] == "ledger lost"]
    assert ("decisions, pauses, holds" in line["detail"], "ledger lost" in world.story()) == (True, True)


def test_two_configurations_are_reported_once_they_outlast_a_rolling_deploy(world, logged):
    def replica(name):
        world.configure(policy(name=name))
        return world.replica()

    def conflicts(*engines):
        for engine in (*engines, *engines):
            engine.check_ledger()
        return [
            metric(generate_latest(e.context.metrics.registry).decode(), "sweeper_config_conflict") for e in engines
        ]

    old, twin, new = replica("a"), replica("a"), replica("b")
    assert conflicts(old, twin, new) == [0, 0, 0]
    world.move_clock("4m")
    assert (conflicts(old, new), logged()) == ([0, 0], [])
    world.move_clock("2m")
    assert conflicts(old, new) == [1, 1]
    assert [line["event"] for line in logged()] == ["two configurations"] * 2
    world.move_clock("2m")
    assert conflicts(new) == [0]
    assert conflicts(old, new) == [0, 0]  # a rollback has its own five minutes


def test_on_a_copy_a_policy_that_approves_waits_for_an_operator(world, another):
    world.use(agents.gated)
    rules = policy({"after": "1h", "action": "approve", "answer": "yes"})
    world.configure(rules, graph="gated", safety={"allow_approve": True})
    thread = world.pause()
    world.run()
    backup = another(world)
    world.answer(thread)
    backup.configure(rules, graph="gated", safety={"allow_approve": True})
    backup.advance("2h")
    assert (world.effects(thread), backup.attention()) == (["a=yes", "pay"], {"halted": 1})
