"""What a release stored must open, whole, in every later one. tests/released/ is never edited."""

import json
import shutil

import pytest
from langgraph.types import Command
from ruamel.yaml import YAML

from graphs import transfer
from sweeper import AlreadyDecided
from sweeper.config.loading import load
from sweeper.ledger.migrate import MIGRATIONS
from tests.world import ROOT, declared

RELEASED = ROOT / "tests/released"


def upgraded(name, folder):
    """A released configuration, after the steps that CHANGELOG.md gives."""
    if name.startswith("format-3"):
        return RELEASED / name
    text = (
        (RELEASED / name)
        .read_text()
        .replace("prefer_json: true\n", "")
        .replace("secret of the fixture", "and longer secret of the fixture")
        .replace("  token: token", "  token: a token that is long enough for a sign-in")
        .replace("change: {", "change: {means: approve, ")
    )
    shutil.copy(RELEASED / "format-2-people.yaml", folder)
    (path := folder / name).write_text(json.dumps(declared(YAML(typ="safe").load(text)), default=str))
    return path


@pytest.fixture
def restore(world, hook, monkeypatch):
    """Gives the world the database and the configuration of a released format."""

    def restore(name):
        monkeypatch.setenv("DSN", world.dsn)
        monkeypatch.setenv("HOOK", hook.url)
        world.path = upgraded(f"{name}.yaml", world.folder)
        world.sql((RELEASED / f"{name}.sql").read_text())
        world.use(transfer.builder, guarded=True)

    return restore


def test_each_format_that_was_released_has_its_fixture_and_its_migration_is_unchanged(release):
    released = sorted((release.folder / "sweeper/ledger/migrations").glob("*.sql"))
    assert [path.read_text() for path in released] == MIGRATIONS[: len(released)]
    assert (RELEASED / f"format-{len(released)}.sql").exists()


def test_format_1_opens_and_its_work_goes_on(world, hook, restore):
    restore("format-1")
    policies = world.sql("SELECT name, paused FROM sweeper.policies ORDER BY name")
    before = {thread: world.story(thread) for thread in ("rejected", "expired", "reminded", "answered", "held")}
    assert before == {
        "rejected": ["reject done", "notify sent"],
        "expired": ["expire done"],
        "reminded": ["remind sent"],
        "answered": ["answer answered"],
        "held": ["hold done"],
    }

    world.move_clock("1h")  # past the leases of the process that wrote it
    assert world.engine.run_once()
    assert world.sql("SELECT name, paused FROM sweeper.policies ORDER BY name") == policies
    assert {thread: world.story(thread) for thread in before} == before
    assert sorted((event["type"], event["data"]["thread_id"]) for event in hook.events) == [
        ("sweeper.reject", "crashed"),
        ("sweeper.remind", "queued"),
    ]
    assert (world.state("crashed")["outcome"], world.state("crashed")["initiator"]) == ("timed_out", "sweeper")
    for thread in ("rejected", "expired"):
        with pytest.raises(AlreadyDecided):
            world.graph.invoke(Command(resume={"ok": True}), world.on(thread))


def test_a_report_says_how_many_waits_ended_under_format_1(world, restore):
    restore("format-1")
    ran = world.cli("report", "--since", "2000-01-01", "--json")
    assert (sum(row["ended"] for row in ran.json), "leaves out 3 waits" in ran.err) == (0, True)


@pytest.mark.parametrize("name", [path.name for path in sorted(RELEASED.glob("*.yaml")) if "people" not in path.name])
def test_every_key_of_a_released_configuration_is_still_taken(name, tmp_path):
    assert load(upgraded(name, tmp_path), {"DSN": "host=unused", "HOOK": "http://127.0.0.1:1/"}).config.version == 1


def test_format_2_opens_and_its_work_goes_on(world, hook, restore):
    restore("format-2")
    policies = world.sql("SELECT name, paused FROM sweeper.policies ORDER BY name")
    before = {thread: world.story(thread) for thread in ("rejected", "pruned", "answered", "extended")}
    assert before == {
        "rejected": ["reject done", "notify sent"],
        "pruned": ["reject done", "notify sent"],
        "answered": ["remind sent", "answer answered", "answer done"],
        "extended": ["remind sent", "extend done"],
    }

    world.move_clock("1h")  # past the leases of the process that wrote it
    assert world.engine.run_once()
    assert world.sql("SELECT name, paused FROM sweeper.policies ORDER BY name") == policies
    assert {thread: world.story(thread) for thread in before} == before
    assert [(event["data"]["thread_id"], event["data"]["person"]) for event in hook.events] == [
        ("reassigned", "deputy")
    ]
    assert (world.state("queued")["outcome"], world.rows("extended")[0].extended_to is None) == ("approved", False)
    rows = world.cli("report", "--since", "2000-01-01", "--json").json
    assert [(row["policy"], row["met"], row["timed_out"]) for row in rows] == [("assigned", 2, 0), ("at-once", 0, 3)]
    assert (world.cli("prune", "--restore", "pruned").code, world.state("pruned")["outcome"]) == (0, "timed_out")
    with pytest.raises(AlreadyDecided):
        world.graph.invoke(Command(resume={"ok": True}), world.on("rejected"))


def test_format_3_opens_and_its_work_goes_on(world, hook, restore):
    restore("format-3")
    before = {thread: world.story(thread) for thread in ("rejected", "pruned", "answered", "extended", "replaced")}
    assert before == {
        "rejected": ["reject done", "notify sent"],
        "pruned": ["reject done", "notify sent"],
        "answered": ["remind sent", "answer answered"],
        "extended": ["remind sent", "extend done"],
        "replaced": ["remind sent", "close superseded", "notify sent"],
    }

    world.move_clock("1h")  # past the leases of the process that wrote it
    assert world.engine.run_once()
    assert {thread: world.story(thread) for thread in before} == before
    assert ("reassigned", "deputy") in [(event["data"]["thread_id"], event["data"]["person"]) for event in hook.events]
    assert (world.state("queued")["outcome"], world.rows("extended")[0].extended_to is None) == ("approved", False)
    assert [approval.person for approval in world.rows("counted")[0].approvals] == ["deputy"]
    assert [entry.shown["payload.amount"] for entry in world.audit("queued") if entry.shown] == [500]
    rows = world.cli("report", "--since", "2000-01-01", "--json").json
    assert [(row["policy"], row["met"], row["timed_out"]) for row in rows] == [("assigned", 2, 0), ("at-once", 0, 2)]
    assert (world.cli("prune", "--restore", "pruned").code, world.state("pruned")["outcome"]) == (0, "timed_out")
    with pytest.raises(AlreadyDecided):
        world.graph.invoke(Command(resume={"ok": True}), world.on("rejected"))
