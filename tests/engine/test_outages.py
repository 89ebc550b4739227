"""Frozen connections, a database that is read-only, and a role with odd settings."""

import threading
import time

import psycopg
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from psycopg.conninfo import conninfo_to_dict

from sweeper import GuardUnavailable, guard, ledger
from sweeper.base.errors import NotReady
from sweeper.postgres import pool
from tests import agents
from tests.direct import time_out
from tests.servers import Proxy, eventually
from tests.world import policy, reject, remind


@pytest.fixture
def proxy(world):
    with Proxy(world.dsn) as made:
        yield made


def test_with_the_ledger_frozen_new_input_goes_ahead_and_the_next_answer_reconnects(world, proxy, logged):
    world.ledger.migrate()
    world.graph = guard(world.use(agents.single), proxy.dsn)
    world.pause()
    proxy.freeze()
    thread = world.pause()
    assert "has not answered for 4 s" in logged()[-1]["event"]
    world.answer(thread)
    assert world.story() == ["answer answered"]


def test_after_a_slow_announcement_only_announcing_rests(world, logged):
    world.use(agents.single, guarded=True)
    world.configure(policy(remind()))
    known = world.pause()
    world.run()
    with psycopg.connect(world.dsn) as rival:
        world.tables.lock_thread_row(rival, "locked")
        world.pause(thread="locked")
        rival.rollback()
    assert "going ahead without the ledger" in logged()[-1]["event"]
    unannounced = world.pause()
    world.pause(thread=known)
    assert (len(world.ledger.threads.record(known).claims), world.tables.count("claims")) == (1, 1)
    assert not world.ledger.threads.record(unannounced).thread.revision


def test_with_the_lock_frozen_an_answer_is_refused_and_no_node_runs(world, proxy, monkeypatch):
    monkeypatch.setattr(ledger, "STATEMENT_TIMEOUT", 2)
    world.ledger.migrate()
    world.graph = guard(world.use(agents.two_stages), proxy.dsn)
    world.answer(thread := world.pause())
    proxy.freeze()
    with pytest.raises(GuardUnavailable, match="has not answered"):
        world.answer(thread)
    assert world.effects(thread) == ["manager=yes"]


@pytest.mark.parametrize("call", ["invoke", "ainvoke"])
@pytest.mark.slow
def test_a_daemon_and_its_worker_get_over_a_frozen_database_and_blame_no_policy(world, another, monkeypatch, call):
    monkeypatch.setattr(pool, "GRACE", 0.1)
    agent = another()
    agent.use(agents.single)
    with Proxy(agent.dsn) as proxy:
        sections = {
            "scan": {"statement_timeout": "2s"},
            "resume": {"timeout": "12s"},
            "safety": {"halt_after_failures": 1},
        }
        world.configure(policy(reject("0s")), graph={"import": "tests.agents:single", "call": call}, **sections)
        world.settings["database"] = {"dsn": proxy.dsn, "ledger_dsn": world.dsn}
        world.write_configuration()
        agent.pause()
        world.run()
        proxy.freeze()
        thread = agent.pause()
        with pytest.raises(NotReady, match="has not answered"):
            world.run()
        world.advance("30s")
    assert (world.story(thread), world.attention()) == (["reject refused", "reject done"], {})


def set_read_only(world, admin_dsn, is_on):
    """Only new connections get the setting, so those that are opened meanwhile stay read-only, as after a failover."""
    name = conninfo_to_dict(world.dsn)["dbname"]
    with psycopg.connect(admin_dsn, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = {is_on}")
        if is_on:
            admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])


def test_the_daemon_recovers_by_itself_when_the_database_can_be_written_again(world, admin_dsn):
    world.configure(policy(remind("0s")))
    thread = world.ask("x")
    world.engine.prepare()
    set_read_only(world, admin_dsn, True)
    with pytest.raises(NotReady, match="read-only"):
        world.run()
    set_read_only(world, admin_dsn, False)
    world.run()
    assert world.story(thread) == ["remind sent"]


@pytest.mark.slow
def test_no_node_starts_while_the_agents_database_is_read_only(world, another, admin_dsn):
    agent = another()
    agent.graph = guard(agent.use(agents.single), world.dsn)
    threads = [agent.pause() for _ in range(4)]
    world.configure(policy(reject("0s")), graph="single")
    world.settings["database"] = {"dsn": agent.dsn, "ledger_dsn": world.dsn}
    world.write_configuration()
    set_read_only(agent, admin_dsn, True)
    for _ in range(6):
        world.advance("5m")
    with pytest.raises(GuardUnavailable, match="read-only"):
        agent.answer(threads[0])
    assert ([agent.effects(thread) for thread in threads], world.attention()) == ([[]] * 4, {"stuck": 4})
    set_read_only(agent, admin_dsn, False)
    world.advance("30s")
    assert ([agent.effects(thread) for thread in threads], world.attention()) == ([["a=timeout", "after"]] * 4, {})


def test_a_timeout_that_loses_a_subgraphs_next_question_asks_it_again(world, monkeypatch):
    store = PostgresSaver.put_writes

    def losing(saver, config, writes, *rest):
        if config["configurable"]["checkpoint_ns"] and writes[0][0] == "__interrupt__":
            raise psycopg.OperationalError("the connection was cut")
        store(saver, config, writes, *rest)

    world.use(agents.nested)
    world.configure(policy(reject()), graph="nested")
    thread = world.pause()
    world.run()
    with monkeypatch.context() as patch:
        patch.setattr(PostgresSaver, "put_writes", losing)
        assert time_out(world, agents.nested, thread, "q1").cause == "unreachable"
    for _ in range(3):
        world.advance("1h")
    assert (world.effects(thread), world.attention()) == (["q1=timeout", "q2=timeout", "q3=timeout"], {})


ODD_SETTINGS = {
    "datestyle": "SQL, DMY",
    "intervalstyle": "sql_standard",
    "timezone": "Asia/Kathmandu",
    "extra_float_digits": "-15",
    "bytea_output": "escape",
    "client_encoding": "LATIN1",
    "standard_conforming_strings": "off",
    "transform_null_equals": "on",
    "array_nulls": "off",
    "quote_all_identifiers": "on",
    "default_transaction_isolation": "serializable",
    "synchronous_commit": "off",
    "lock_timeout": "1ms",
    "idle_in_transaction_session_timeout": "200ms",
}


def test_no_setting_of_the_role_changes_what_happens(world):
    world.use(agents.single, guarded=False)
    late, answered = world.pause(thread="审批\\'1"), world.pause()
    for name, value in ODD_SETTINGS.items():
        world.sql(f"ALTER DATABASE {conninfo_to_dict(world.dsn)['dbname']} SET {name} = '{value}'")
    world.configure(policy(remind("30m"), reject()), graph="single")
    world.use(agents.single, guarded=True)
    with world.fault("hang-a=yes"):
        (answering := threading.Thread(target=world.answer, args=(answered,))).start()
        eventually(lambda: world.effects(answered))
        time.sleep(0.4)
        with world.ledger.decisions.lock(answered) as lock:
            assert not lock.held
    answering.join()
    assert [
        world.cli(*command).code
        for command in (["pause", "p"], ["unpause", "p"], ["hold", late, "--for", "20m", "--reason", "x"])
    ] == [0] * 3
    world.advance("1234s")
    world.advance("1h")
    assert (world.story(late), world.story(answered)) == (["hold done", "reject done"], ["answer answered"])
    assert 4834 < world.audit(late)[-1].waited_seconds < 4990
    assert [world.cli(command).code for command in ("list", "plan", "audit", "doctor")] == [0] * 4


def test_the_index_is_built_whatever_the_roles_time_limits(world):
    world.configure()
    with psycopg.connect(world.dsn) as writer:  # a concurrent build waits for every transaction that is writing
        writer.execute("DELETE FROM checkpoint_writes")
        for limit in ("statement_timeout", "lock_timeout"):
            world.sql(f"ALTER DATABASE {conninfo_to_dict(world.dsn)['dbname']} SET {limit} = '500ms'")
        threading.Timer(2, writer.commit).start()
        assert world.cli("index").out.startswith("Built")
    assert world.sql("SELECT indisvalid FROM pg_index WHERE indexrelid = 'sweeper_interrupts_idx'::regclass") == [
        (True,)
    ]
