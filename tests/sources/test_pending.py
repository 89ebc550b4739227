import dataclasses
import datetime
import decimal
import enum
import sys
import uuid
from contextlib import closing

import ormsgpack
import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from sweeper.base.model import Opaque
from sweeper.sources.decoding import Decoder
from tests import agents
from tests.sources import conformance
from tests.sources.shapes import connect
from tests.world import command, policy, reject


@pytest.mark.parametrize("store", ["postgres", "sqlite"])
@pytest.mark.parametrize("durability", ["async", "sync"])
@pytest.mark.slow
@pytest.mark.sampled(3)
def test_every_shape_that_can_be_known_is_right(empty_dsn, tmp_path, store, durability):
    dsn = empty_dsn if store == "postgres" else f"sqlite:///{tmp_path}/agent.db"
    shapes = conformance.build(sys.executable, dsn, "--durability", durability)
    blind = {name for name, shape in shapes.items() if shape["blind"]}
    assert (len(shapes) > 65, len(blind)) == (True, 2)
    assert conformance.misses(dsn, shapes) == blind
    with closing(connect(dsn)) as connection:
        connection.execute("VACUUM (FULL, FREEZE)" if store == "postgres" else "VACUUM")
    assert conformance.misses(dsn, shapes) == blind

    threads = conformance.listed(dsn)

    def brief(name, *keys):
        return [tuple(row[key] for key in keys) for row in threads[name]]

    assert brief("encrypted", "state") == brief("pickled", "state") == [("unreadable",)]
    for name in ("resumed_then_raised", "subgraph_resumed_then_raised", "middleware_wrong_answer"):
        assert brief(name, "state", "ordinal") == [("stuck", 0)]
    assert brief("single", "type", "node", "ordinal", "since_exact") == [("approval", "gate", 0, True)]
    assert brief("validation_loop", "ordinal", "since_exact") == [(2, False)]
    assert brief("func_second_task", "since_exact") == brief("subgraph_then_own_question", "since_exact") == [(False,)]
    assert brief("subgraph_second_node", "node", "since_exact") == [("two", True)]
    assert brief("send_partial", "node") == [("item",)] * 2
    kinds = {
        "payload_str": "untyped",
        "payload_dataclass": "approval",
        "payload_agent_inbox": "agent_inbox",
        "middleware_batched": "tool_approval",
    }
    assert {name: threads[name][0]["type"] for name in kinds} == kinds


@pytest.mark.parametrize("name", ["nested", "siblings", "tasks"])
@pytest.mark.slow_after_first
def test_an_unreadable_question_is_listed_once_however_many_copies_it_has(world, name):
    saver = world.open_saver(serde=EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16))
    found = getattr(agents, name)
    world.graph = found.compile(checkpointer=saver) if name != "tasks" else found.copy({"checkpointer": saver})
    first = world.graph.invoke({"log": []}, world.on("t"))["__interrupt__"]
    assert [wait.state for wait in world.waits("t")] == ["unreadable"] * len(first)
    world.answer("t", value={first[0].id: "yes"})
    assert [wait.state for wait in world.waits("t")] == ["unreadable"]


def test_a_node_that_returned_nothing_under_an_older_langgraph_is_answered(world):
    world.use(agents.parallel(a=lambda state: agents.asks("a")(state) and None, b=agents.asks("b")))
    world.answer(thread := world.pause(), "a")
    assert world.sql("DELETE FROM checkpoint_writes WHERE channel = '__no_writes__' RETURNING 1")  # they lack this row
    assert list(world.ids(thread)) == ["b"]


def test_decoding_imports_and_calls_nothing(tmp_path):
    marker = tmp_path / "made"
    calls = [("os", "mkdir", str(marker)), ("this", "s", "x")]
    row = ormsgpack.packb([ormsgpack.Ext(0, ormsgpack.packb(call)) for call in calls])
    assert Decoder()("msgpack", row) == [str(marker), "x"]
    assert not marker.exists()
    assert "this" not in sys.modules
    assert Decoder()("msgpack", b"\xc1") == Decoder()("pickle", b"N.") == Decoder()("future", b"") == Opaque()


def test_objects_become_the_plain_values_that_policies_compare():
    level = enum.Enum("Level", {"HIGH": "high"}).HIGH
    order = dataclasses.make_dataclass("Order", ["total"])(decimal.Decimal("50.000"))
    value = {1: [level, order, datetime.date(2030, 1, 2), uuid.UUID(int=1), agents.Customer(name="c")]}
    assert Decoder()(*JsonPlusSerializer().dumps_typed(value)) == {
        1: ["high", {"total": decimal.Decimal(50)}, "2030-01-02", str(uuid.UUID(int=1)), {"name": "c"}]
    }


@pytest.mark.parametrize(
    ("world", "damage"),
    [
        ("postgres", """UPDATE checkpoints SET checkpoint = checkpoint || '{"v": 5}'"""),
        ("postgres", """UPDATE checkpoints SET checkpoint = '{"channel_versions": 7}'"""),
        ("postgres", "UPDATE checkpoints SET metadata = '[]'"),
        ("postgres", "UPDATE checkpoint_writes SET blob = 'nonsense'"),
        ("sqlite", "UPDATE checkpoints SET checkpoint = x'c1'"),
        ("sqlite", "UPDATE checkpoints SET checkpoint = NULL, type = NULL"),
        ("sqlite", "UPDATE checkpoints SET metadata = 'nonsense'"),
        ("sqlite", "UPDATE writes SET value = 'nonsense'"),
    ],
    indirect=["world"],
)
@pytest.mark.slow_after_first
def test_a_format_that_we_cannot_read_is_shown_and_never_acted_on(world, damage):
    world.use(agents.single)
    world.configure(policy(reject()), graph="single")
    bad = world.pause()
    getattr(world, "in_file", world.sql)(damage)
    good = world.pause()
    world.advance("1h")
    assert (world.story(bad), world.story(good), world.attention()) == ([], ["reject done"], {"unreadable": 1})


def test_a_newer_schema_gives_a_warning(world):
    world.ask("x")
    world.sql("INSERT INTO checkpoint_migrations VALUES (99)")
    ran = command("list", "--dsn", world.dsn, "--json")
    assert (len(ran.json), "migration 99" in ran.err) == (1, True)


def test_what_is_too_large_is_flagged_and_not_loaded(world):
    world.configure(policy(match={"state.note": "x"}), scan={"max_bytes": 500})
    large = world.ask({"type": "x", "text": "y" * 600})
    world.ask({"type": "x"}, note=["y" * 600]), world.ask({"type": "x"}, note="y" * 600)
    world.run()
    assert world.attention() == {"oversized": 1, "bad_value": 2}
    assert world.cli("list", "--json", "--thread", large).json[0]["payload"] is None


@pytest.mark.every_store
@pytest.mark.parametrize(("raises", "expected"), [("before", ("waiting", 1)), ("after", ("stuck", 1))])
@pytest.mark.slow_after_first
def test_a_run_that_raises_before_a_second_question_has_not_answered_it(world, raises, expected):
    def node(state):
        agents.effect("before")
        agents.ask("q1"), agents.ask("q2")
        agents.effect("after")

    world.use(agents.chain(form=node))
    world.answer(thread := world.pause(), "q1")
    with world.fault(f"raise-{raises}"), pytest.raises(ValueError, match="a secret"):
        world.answer(thread, "q2")
    assert [(wait.state, wait.ordinal) for wait in world.waits(thread)] == [expected]
