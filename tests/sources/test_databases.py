"""Databases as they come: wrong, locked down, pooled, replicated and pruned."""

import os
import re
import subprocess
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.shallow import ShallowPostgresSaver
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from sweeper import AlreadyDecided, GuardUnavailable, guard
from sweeper.base.errors import ConfigError, DatabaseError
from sweeper.demo.postgres import ScratchServer
from sweeper.ledger import Ledger
from sweeper.postgres import conninfo
from tests import agents
from tests.servers import eventually, free_port, program
from tests.world import ROOT, World, command, open_saver, policy, reject, remind


def complaint(dsn, *more):
    ran = command("list", "--json", "--dsn", dsn, *more)
    assert (ran.code, ran.out) == (1, "")
    return ran.err


def move_to_schema(world):
    world.sql('CREATE SCHEMA "Agent one"')
    for table in ("checkpoints", "checkpoint_writes", "checkpoint_blobs", "checkpoint_migrations"):
        world.sql(f'ALTER TABLE {table} SET SCHEMA "Agent one"')
    dsn = make_conninfo(world.dsn, options='-csearch_path="Agent\\ one"')
    world.saver = open_saver(world, dsn)
    return dsn


def test_each_fault_has_its_own_error_and_is_never_an_empty_list(world, empty_dsn, role):
    assert "no LangGraph checkpoint tables" in complaint(empty_dsn)
    assert "schema 'public' has them" in complaint(world.dsn, "--schema", "other")
    assert "GRANT SELECT ON public.checkpoints" in complaint(role[1])
    refused = complaint(f"postgresql://u:hunter2@127.0.0.1:{free_port()}/x")
    assert ("cannot reach the database" in refused, "hunter2" in refused) == (True, False)
    with warnings.catch_warnings(action="ignore"), ShallowPostgresSaver.from_conn_string(empty_dsn) as saver:
        saver.setup()
    assert "ShallowPostgresSaver" in complaint(empty_dsn)
    world.sql(
        f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role[0]}; ALTER TABLE checkpoints ENABLE ROW LEVEL SECURITY"
    )
    assert "row-level security" in complaint(role[1])
    move_to_schema(world)
    assert "GRANT USAGE" in complaint(role[1], "--schema", "Agent one")


def test_a_slow_scan_is_cut_off(world):
    world.configure(policy(), scan={"statement_timeout": "200ms"})
    with psycopg.connect(world.dsn) as blocker:
        blocker.execute("LOCK checkpoint_writes")
        ran = world.cli("list")
    assert (ran.code, "statement timeout" in ran.err) == (1, True)


@pytest.mark.parametrize(
    "dsn",
    ["postgresql+psycopg://u:p%40@h:5/d", "postgres://u:p%40@h:5/d\n", "host=h port=5 user=u password=p@ dbname=d"],
)
def test_dsns_are_taken_as_agents_have_them(dsn):
    assert (
        conninfo_to_dict(conninfo(dsn)).items() >= {"host": "h", "port": "5", "password": "p@", "dbname": "d"}.items()
    )


@pytest.mark.parametrize(
    "dsn", ["hunter2", "postgresql://u:a@hunter2@h/d", "postgresql://u:hunter2/x@h/d", "postgresql://u:hunter2%zz@h"]
)
def test_a_broken_dsn_is_not_quoted(dsn):
    with pytest.raises(ConfigError) as raised:
        conninfo(dsn)
    assert "hunter2" not in str(raised.value)


@pytest.mark.slow
def test_a_read_only_role_can_list_init_plan_and_dry_run(world, role):
    world.sql(f"GRANT SELECT ON checkpoints, checkpoint_writes, checkpoint_blobs TO {role[0]}")
    world.sql("REVOKE SELECT ON pg_stats FROM PUBLIC")
    world.configure(policy(reject("0s")), graph="anything", database={"dsn": role[1]})
    thread = world.ask({"type": "x"})
    for _ in ("with no ledger", "with one that it may not read"):
        assert len(world.cli("list", "--json").json) == len(world.cli("plan", "--json").json) == 1
        assert 'type: "x"' in command("init", "--dsn", role[1]).out
        ran = world.process("run", "--once", "--dry-run")
        assert (ran.code, "would reject" in ran.err) == (0, True)
        world.ledger.migrate()
    assert len(world.waits(thread)) == 1
    assert world.cli("doctor").out.count("FAIL") == 2


def test_the_grants_in_the_manual_are_enough(world, role):
    daemon, agent = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/databases.md").read_text(), re.S)[:2]
    world.sql(daemon.replace("sweeper_daemon", role[0]).replace("CREATE ROLE", "ALTER ROLE").replace("'...'", "'test'"))
    world.use(agents.single)
    world.configure(policy(remind("1m"), reject()), graph="single", database={"dsn": role[1]})
    thread = world.pause()
    world.run(), world.advance("1m"), world.advance("1h")
    assert (world.story(), world.cli("doctor").code) == (["remind sent", "reject done"], 0)

    other = f"{role[0]}_agent"
    world.sql(
        f"CREATE ROLE {other} LOGIN PASSWORD 'test';"
        + agent.replace("sweeper_daemon", role[0]).replace("agent_service", other)
    )
    try:
        world.graph = guard(world.graph, make_conninfo(role[1], user=other))
        with pytest.raises(AlreadyDecided):
            world.answer(thread)
        world.answer(world.pause())
        assert world.story()[-1] == "answer answered"
    finally:
        world.sql(f"DROP OWNED BY {other}; DROP ROLE {other}")


@pytest.mark.parametrize("named_in", ["schema", "dsn"])
@pytest.mark.slow_after_first
def test_a_custom_schema_and_a_ledger_elsewhere(world, empty_dsn, named_in):
    dsn = move_to_schema(world)
    where = {"schema": "Agent one"} if named_in == "schema" else {"dsn": dsn}
    world.graph = guard(world.use(agents.single), empty_dsn, schema="our %s ledger")
    world.configure(
        policy(reject("0s")),
        graph="single",
        database={**where, "ledger_dsn": empty_dsn, "ledger_schema": "our %s ledger"},
    )
    thread = world.pause()
    world.run()
    with pytest.raises(AlreadyDecided):
        world.answer(thread)
    assert world.effects(thread) == ["a=timeout", "after"]
    assert world.sql("SELECT nspname FROM pg_namespace WHERE nspname ~ 'ledger|sweeper'") == []


@pytest.mark.parametrize("call", ["invoke", "ainvoke"])
@pytest.mark.slow_after_first
def test_behind_pgbouncer_in_transaction_mode(world, call):
    binary, port, target = program("pgbouncer"), free_port(), conninfo_to_dict(world.dsn)
    move_to_schema(world)
    upstream = " ".join(
        f"{key}={target[key]}" for key in ("host", "port", "dbname", "user", "password") if key in target
    )
    settings = world.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\nagent = {upstream}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
        "unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
    )
    bouncer = subprocess.Popen([binary, "-q", *(["-u", "nobody"] if os.geteuid() == 0 else []), settings])
    world.callback(bouncer.wait)
    world.callback(bouncer.terminate)
    dsn = f"postgresql://any@127.0.0.1:{port}/agent"
    eventually(lambda: command("list", "--dsn", dsn, "--schema", "Agent one").code == 0)

    world.graph = guard(world.use(agents.single), dsn)
    graph = {"import": "tests.agents:single", "call": call}
    world.configure(policy(remind("1m"), reject()), graph=graph, database={"dsn": dsn, "schema": "Agent one"})
    threads = [world.pause() for _ in range(8)]
    world.advance("1m")
    (world.folder / "hang-a=yes").touch()
    with ThreadPoolExecutor() as pool:
        person = pool.submit(world.answer, threads[0])
        eventually(lambda: world.effects(threads[0]))
        for _ in range(8):  # whichever server connection it gets
            with world.engine.context.ledger.decisions.lock(threads[0], world.config.resume.timeout) as lock:
                assert not lock.held
        world.advance("1h")
        (world.folder / "hang-a=yes").unlink()
        person.result()
    assert [world.effects(thread)[0] for thread in threads] == ["a=yes"] + ["a=timeout"] * 7
    assert world.sql(
        "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = database "
        "WHERE locktype = 'advisory' AND datname = current_database()"
    ) == [(0,)]


def test_a_lagging_replica_finds_waits_and_the_primary_decides(tmp_path):
    with ScratchServer("fsync=off") as primary, World(primary.dsn, tmp_path) as world:
        world.saver.setup()
        world.use(agents.single)
        answered, ignored = world.pause(), world.pause()
        replica = ScratchServer()
        replica.run("pg_basebackup", "-d", primary.dsn, "-D", replica.data, "-R", "-c", "fast", "--no-sync")
        with replica, psycopg.connect(replica.dsn, autocommit=True) as standby:
            standby.execute("SELECT pg_wal_replay_pause()")
            eventually(lambda: standby.execute("SELECT pg_get_wal_replay_pause_state()").fetchone() == ("paused",))
            world.configure(policy(reject()), graph="single", database={"scan_dsn": replica.dsn})
            world.run()
            world.answer(answered)
            unseen = world.pause()
            world.advance("1h")
            assert (world.story(answered), world.story(ignored), world.rows(unseen)) == (
                ["answer answered"],
                ["reject done"],
                (),
            )
            standby.execute("SELECT pg_wal_replay_resume()")
            eventually(lambda: world.run() or world.rows(unseen))


def test_threads_that_are_pruned_or_deleted_while_we_work(world):
    world.use(agents.nested)
    world.configure(policy(reject(), match={"payload.q": "q2"}), graph="nested")
    pruned, deleted = world.pause(), world.pause()
    world.answer(pruned, "q1"), world.answer(deleted, "q1")
    world.run()
    world.saver.prune([pruned])
    world.saver.delete_thread(deleted)
    world.move_clock("1h")
    world.engine.drain()  # with no scan in between
    assert (list(world.ids(pruned)), world.story(deleted)) == (["q3"], ["close deleted"])
    assert world.sql("SELECT count(*) FROM checkpoints WHERE thread_id = %s", deleted) == [(0,)]


def test_a_thread_deleted_under_an_unfinished_decision_is_not_started_again(world):
    world.use(agents.single)
    world.configure(policy(reject("0s")), graph="single")
    thread = world.pause()
    (world.folder / "raise-after").touch()
    world.run()
    world.saver.delete_thread(thread)
    world.advance("1m")
    assert (world.rows(thread), world.attention(), world.sql("SELECT count(*) FROM checkpoints")) == ((), {}, [(0,)])


def test_concurrent_first_starts_make_one_ledger(empty_dsn):
    def start(_):
        with closing(Ledger(empty_dsn, "sweeper")) as ledger:
            ledger.migrate()
            return ledger.version()

    with ThreadPoolExecutor(12) as pool:
        assert len(set(pool.map(start, range(12)))) == 1


def test_a_newer_ledger_stops_the_daemon_and_the_guard(world):
    world.use(agents.single, guarded=True)
    world.configure()
    engine = world.engine
    world.tables.migrate_to_a_later_format()
    for call in (world.ledger.migrate, engine.scan, lambda: world.answer(world.pause())):
        with pytest.raises((DatabaseError, GuardUnavailable), match=r"format 4.*upgrade"):
            call()


@pytest.mark.slow
def test_the_daemon_waits_for_its_database_and_outlives_a_restart(tmp_path):
    with ScratchServer("fsync=off") as postgres, World(postgres.dsn, tmp_path) as world:
        world.configure(policy(reject("0s")), graph="single", http={"listen": "127.0.0.1:0"}, scan={"every": "200ms"})
        postgres.stop()
        daemon = world.daemon()
        eventually(lambda: "cannot reach the database" in daemon.text)
        assert [daemon.get(path).status_code for path in ("/healthz", "/readyz", "/", "/api/waits")] == [
            200,
            503,
            503,
            503,
        ]
        assert daemon.metric("sweeper_waiting") is None
        postgres.start()
        eventually(lambda: "no LangGraph checkpoint tables" in daemon.text)
        with PostgresSaver.from_conn_string(postgres.dsn) as saver:
            saver.setup()
        world.use(agents.single)
        for _ in range(2):
            thread = world.pause()
            eventually(lambda thread=thread: world.effects(thread) == ["a=timeout", "after"] and not world.rows(thread))
            postgres.stop()
            postgres.start()
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
