"""What is particular to an agent on SQLite. Tests that are marked `every_store` cover the rest."""

import json
import sqlite3
import sys
import types
from contextlib import closing, suppress

import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from sweeper import guard
from sweeper.base.errors import ConfigError
from sweeper.sources.sqlite.file import File
from sweeper.sources.sqlite.tables import slices
from tests import agents
from tests.direct import time_out
from tests.world import command, policy, reject, remind

pytestmark = pytest.mark.parametrize("world", ["sqlite"], indirect=True)


def test_a_mistyped_path_is_an_error_and_creates_no_file(world, monkeypatch):
    (empty := world.folder / "empty").mkdir()
    monkeypatch.chdir(empty)
    (empty / "sweeper.yaml").write_text(json.dumps({"database": {"dsn": "sqlite:///agnet.db"}, "policies": []}))
    for arguments in (["list"], ["init", "--dsn", "sqlite:///agnet.db"], ["plan"], ["doctor"], ["pause"]):
        ran = command(*arguments)
        assert (ran.code > 0, f"there is no file {empty}/agnet.db" in ran.out + ran.err) == (True, True), arguments
    world.path = empty / "sweeper.yaml"
    assert "there is no file" in world.process("run", "--once").err
    assert [path.name for path in empty.iterdir()] == ["sweeper.yaml"]


def test_a_file_that_is_not_an_agents_never_looks_empty(world):
    (text := world.folder / "text.db").write_text("not a database" * 100)
    (empty := world.folder / "empty.db").touch()
    world.in_file("ALTER TABLE writes DROP COLUMN task_path")
    for path, why in ((text, "not a database"), (empty, "no LangGraph checkpoint tables"), (world.file, "task_path")):
        ran = command("list", "--dsn", f"sqlite:///{path}")
        assert (ran.code, why in ran.err) == (1, True), ran


@pytest.mark.parametrize("form", ["sqlite:///{}", " SQLite+aiosqlite:///./{}?check_same_thread=false\n"])
@pytest.mark.slow_after_first
def test_a_path_starts_from_the_configuration_or_on_the_command_line_from_here(world, monkeypatch, form):
    world.ask({"type": "x"})
    world.configure(database={"dsn": form.format("agent.db")})
    monkeypatch.chdir(world.folder.parent)
    dsn = form.format(f"{world.folder.name}/agent.db")
    assert len(world.cli("list", "--json").json) == len(world.cli("list", "--json", "--dsn", dsn).json) == 1
    assert 'match: {type: "x"}' in command("init", "--dsn", dsn).out


def test_a_dsn_that_we_cannot_use_says_why_and_shows_no_password(world):
    for dsn, why in {
        "mongodb+srv://agent:hunter2@db/x": '"mongodb" is not a store that the sweeper supports',
        "sqlite://agent.db": "write sqlite:///agent.db",
        "sqlite:///:memory:": "give the agent a file",
        "agent.db": "or SQLite (sqlite:///agent.db)",
    }.items():
        world.configure(database={"dsn": dsn})
        for ran in (world.cli("check"), command("list", "--dsn", dsn), command("init", "--dsn", dsn)):
            assert (ran.code, why in ran.err, "hunter2" in ran.err) == (2, True, False), ran
    for key, value in {"schema": "s", "scan_dsn": "host=h", "ledger_dir": "d", "ledger_dsn": "sqlite:///l.db"}.items():
        world.configure(database={key: value})
        assert f"database.{key}: " in world.cli("check").err
    with pytest.raises(ConfigError, match="sweeper doctor"):
        guard(world.use(agents.single), "sqlite:///agent.db")


def test_looking_changes_no_byte_and_nothing_of_ours_is_ever_kept_in_the_file(world):
    world.use(agents.single)
    world.configure(policy(remind("30m"), reject()), graph="single")
    thread, tables = world.pause(), world.in_file("SELECT * FROM sqlite_master")
    version = world.in_file("PRAGMA data_version")
    world.advance("30m")
    assert [world.cli(name).code for name in ("list", "plan", "doctor", "index", "report")] == [0] * 5
    assert world.in_file("PRAGMA data_version") == version
    world.advance("30m")
    assert (world.story(thread)[-1], world.in_file("SELECT * FROM sqlite_master")) == ("reject done", tables)


def can_write(world):
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(world.file, timeout=0.5)) as connection:
        return bool(connection.execute("BEGIN IMMEDIATE"))
    return False


@pytest.mark.parametrize("call", ["invoke", "ainvoke"])
@pytest.mark.slow_after_first
def test_the_agent_can_write_while_a_timeouts_node_blocks(world, call):
    async def blocks(state):
        return {"log": [can_write(world)]}

    builder = agents.chain(
        gate=agents.asks("a"), after=blocks if call == "ainvoke" else lambda _: {"log": [can_write(world)]}
    )
    world.use(builder)
    assert time_out(world, builder, thread := world.pause(), call=call, durability="async").outcome == "done"
    assert world.state(thread)["log"] == ["a=timeout", True]


def test_the_agent_can_write_while_the_trash_takes_a_batch_and_its_thread_then_stays(world):
    world.use(agents.chain(work=agents.does("work")))
    kept, gone, removal = world.pause(), world.pause(), world.source().removal
    (found,) = removal.finished(world.source().now())

    def keep(contents):
        assert (len(contents), can_write(world)) == (2, True)
        world.in_file("UPDATE writes SET rowid = rowid + 1000 WHERE thread_id = ?", kept)

    assert (removal.take_out(found, keep), world.threads()) == ([gone], {kept})


def test_a_file_that_stays_locked_is_an_outage_and_no_failure_of_the_policy(world):
    world.use(agents.single)
    world.configure(policy(reject()), graph="single", resume={"timeout": "15s"}, safety={"halt_after_failures": 1})
    thread = world.pause()
    with closing(sqlite3.connect(world.file)) as agent:
        agent.execute("BEGIN IMMEDIATE")
        world.advance("1h")
        assert "halted" not in world.attention()
    world.advance("1h")
    assert (world.story(thread)[-1], world.state(thread)["log"]) == ("reject done", ["a=timeout", "after"])


def test_a_state_larger_than_the_limit_hides_only_its_large_values(world):
    world.configure(policy(remind(), match={"state.note": "x"}), scan={"max_bytes": 500})
    small, _ = world.ask({"type": "x"}, note="x", amount="y" * 600), world.ask({"type": "x"}, note="y" * 600)
    world.run()
    assert (world.rows(small)[0].policy, world.attention()) == ("p", {"bad_value": 1})


def test_a_thread_that_cannot_be_decrypted_is_timed_by_its_checkpoints_id(world):
    world.saver = world.open_saver(serde=EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16))
    (wait,) = world.waits(thread := world.ask("x"))
    stored = world.graph.get_state(world.on(thread)).created_at
    assert (wait.state, abs(wait.since - wait.since.fromisoformat(stored)).total_seconds() < 1) == ("unreadable", True)


def test_closing_would_rewrite_the_whole_state_so_it_needs_every_class(world, monkeypatch):
    module = types.ModuleType("only_in_the_agent")
    module.Invoice = type("Invoice", (agents.Invoice,), {"__module__": module.__name__})
    monkeypatch.setitem(sys.modules, module.__name__, module)
    world.use(agents.single)
    world.configure(policy({"after": "1h", "action": "expire", "close": True}), graph="single")
    before = world.stored(thread := world.pause({"note": module.Invoice(5)}))
    world.advance("1h")
    assert (world.stored(thread), "only_in_the_agent.Invoice" in world.rows(thread)[0].detail) == (before, True)


def test_slices_cover_every_thread_once(world):
    world.use(agents.single)
    threads = sorted(world.pause(thread=name) for name in ("a", "a ", "aa", "B", "é", "订单", "1"))
    for size in (0, 1, 3, 100):
        between = "SELECT DISTINCT thread_id FROM checkpoints WHERE thread_id BETWEEN ? AND ?"
        found = [
            row[0] for bounds in slices(File(world.file), size) for row in world.in_file(between, *bounds.values())
        ]
        assert found == threads


def test_a_ledger_refuses_another_file_until_it_is_adopted(world):
    world.configure(policy(remind()))
    world.ask("x")
    world.run()
    world.in_file("VACUUM INTO ?", str(copy := world.folder / "copy.db"))
    world.configure(policy(remind()), database={"dsn": f"sqlite:///{copy}"})
    assert f"belongs to {world.file}, and not to {copy}" in world.cli("plan").err + world.cli("pause").err
    assert (world.cli("adopt").code, world.cli("pause").code) == (0, 0)
