"""Migrating a ledger that others are using, that another role owns, or whose migration is cut short."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psycopg
import pytest

from sweeper import guard
from sweeper.agent import session
from sweeper.base.errors import DatabaseError, NotReady
from sweeper.ledger import Ledger, migrate
from sweeper.postgres import Connection
from tests import agents
from tests.backups import dump
from tests.servers import eventually
from tests.upgrades.test_stored import RELEASED
from tests.world import policy

NEWEST = len(migrate.MIGRATIONS)


@pytest.fixture(autouse=True, params=["format-2", "format-1"])
def released(request, world):
    world.sql((RELEASED / f"{request.param}.sql").read_text())
    world.configure(policy())
    return world.ledger.version()


def is_queued_for_a_lock(world):
    return world.sql("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'")


@pytest.mark.slow_after_first
def test_it_does_not_deadlock_with_a_process_that_reads_the_tables_in_another_order(world):
    with ThreadPoolExecutor(1) as pool, psycopg.connect(world.dsn) as reader:
        reader.execute("SELECT FROM sweeper.audit")
        migration = pool.submit(world.ledger.migrate)
        eventually(lambda: is_queued_for_a_lock(world))
        reader.execute("SELECT FROM sweeper.notices")
    assert (migration.result(), world.ledger.version()) == (None, NEWEST)


@pytest.mark.slow_after_first
def test_a_long_guarded_answer_puts_it_off_and_does_not_stall_other_answers(world, monkeypatch, released):
    with ThreadPoolExecutor(1) as pool, psycopg.connect(world.dsn) as answering:
        answering.execute("SELECT FROM sweeper.decisions")
        monkeypatch.setattr(migrate, "LOCK_PATIENCE", 0.1)
        with pytest.raises(NotReady, match="in use without a break"):
            world.ledger.migrate()
        monkeypatch.setattr(migrate, "LOCK_PATIENCE", 120)
        migration = pool.submit(world.ledger.migrate)
        eventually(lambda: is_queued_for_a_lock(world))
        world.sql("SET statement_timeout = '20s'; UPDATE sweeper.decisions SET attempts = attempts")
        assert world.ledger.version() == released
    assert (migration.result(), world.ledger.version()) == (None, NEWEST)


@pytest.mark.slow
def test_a_kill_before_any_statement_leaves_the_old_ledger_as_it_was(world, monkeypatch, released):
    def content():
        return [line for line in dump(world.dsn, "--schema=sweeper").splitlines() if "restrict" not in str(line)]

    before, execute = content(), Connection.execute
    for kill_at in itertools.count():
        statements = itertools.count()

        def dying(connection, *arguments, statements=statements, kill_at=kill_at):
            if next(statements) == kill_at:
                connection.pgconn.finish()
            return execute(connection, *arguments)

        with monkeypatch.context() as patch, suppress(NotReady):
            patch.setattr(Connection, "execute", dying)
            world.ledger.migrate()
            break
        assert content() == before
    assert (kill_at > 15, world.ledger.version()) == (True, NEWEST)


@pytest.mark.slow_after_first
def test_damaged_decisions_stay_decisions(world):
    damage = ["content = 'not JSON'", "state = 'unheard of'"]
    threads = [thread for (thread,) in world.sql("SELECT thread_id FROM sweeper.decisions WHERE action = 'reject'")]
    for thread, change in zip(threads, damage, strict=False):
        world.sql(f"UPDATE sweeper.decisions SET {change} WHERE thread_id = %s", thread)
    world.ledger.migrate()
    assert [world.ledger.threads.record(thread).decisions[0].state for thread in threads[:2]] == ["damaged"] * 2


@pytest.mark.slow_after_first
def test_commands_that_only_read_name_the_command_to_run(world, released):
    for command in ("audit", "report", "doctor", "list"):
        ran = world.cli(command)
        assert (ran.code, "run `sweeper migrate`" in ran.out + ran.err) == (command != "list", True)
    assert world.ledger.version() == released


def test_a_guard_that_lets_new_input_pass_says_what_to_run(world, monkeypatch):
    warned = []
    monkeypatch.setattr(session.log, "warning", lambda text, *values: warned.append(text % values))
    world.graph = guard(agents.single.compile(checkpointer=world.saver), world.dsn)
    world.pause()
    assert {text.endswith("run `sweeper migrate`") for text in warned} == {True}


def test_grace_begins_when_the_first_daemon_starts(world):
    world.ledger.migrate()
    assert world.sql("SELECT DISTINCT version FROM sweeper.policies") == [(None,)]


def test_a_superuser_gives_the_new_tables_to_the_owner_of_the_old(world, role):
    world.sql(f"ALTER TABLE sweeper.waits OWNER TO {role[0]}")
    world.ledger.migrate()
    owner = "SELECT relowner::regrole::text FROM pg_class WHERE oid = 'sweeper.claims'::regclass"
    assert world.sql(owner) == [(role[0],)]


@pytest.mark.slow_after_first
def test_only_the_owner_may_migrate_and_every_role_keeps_its_rights_on_the_new_tables(world, role):
    name, dsn = role
    world.sql(
        f"GRANT USAGE ON SCHEMA sweeper TO {name}; GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA sweeper TO {name}"
    )
    with (
        closing(Ledger(dsn, "sweeper")) as ledger,
        pytest.raises(DatabaseError, match=r"belong to .*`sweeper migrate`"),
    ):
        ledger.migrate()
    world.ledger.migrate()
    rights = (
        "SELECT DISTINCT has_table_privilege(%s, oid, 'INSERT'), has_table_privilege(%s, oid, 'DELETE') FROM pg_class"
    )
    assert world.sql(f"{rights} WHERE relnamespace = 'sweeper'::regnamespace AND relkind = 'r'", name, name) == [
        (True, False)
    ]
