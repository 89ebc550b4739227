"""What is particular to Redis. The tests that are marked `every_store` run on it too."""

import asyncio
import dataclasses
import decimal
import sys
import time
from contextlib import closing

import pytest
import redis
from langgraph.checkpoint.redis import RedisSaver
from langgraph.checkpoint.redis.aio import AsyncRedisSaver
from langgraph.checkpoint.redis.ashallow import AsyncShallowRedisSaver
from langgraph.checkpoint.redis.shallow import ShallowRedisSaver
from langgraph.types import Command
from pydantic import SecretStr

from sweeper import AlreadyDecided
from sweeper.base.errors import NotReady
from sweeper.base.model import Opaque
from sweeper.sources import Location
from sweeper.sources.redis import client
from sweeper.sources.redis.source import RedisSource
from tests import agents, redis_server
from tests.servers import lacking
from tests.sources import conformance
from tests.world import command, policy, reject, remind

on_redis = pytest.mark.parametrize("world", ["redis"], indirect=True)


@pytest.fixture
def own_url():
    """For a test that changes the whole server."""
    with redis_server.own_server() as url:
        yield url or lacking(redis_server.LACKING)


@pytest.mark.slow
def test_the_shapes_that_are_missed_are_those_of_the_manual(own_url):
    shapes = conformance.build(sys.executable, own_url, "--durability", "sync")
    blind = {name for name, shape in shapes.items() if shape["blind"]}
    assert len(shapes) > 60
    assert conformance.misses(own_url, shapes) - blind == {"resumed_bare_twice_then_killed", "pruned_to_latest"}


@on_redis
@pytest.mark.parametrize("kind", [RedisSaver, ShallowRedisSaver, AsyncRedisSaver, AsyncShallowRedisSaver])
@pytest.mark.slow
def test_each_saver_sees_what_a_timeout_has_stored_and_its_guard_decides_once(world, kind):
    world.configure(policy(reject(update={"log": ["once"]})), graph="two_stages")
    late, early = f"{world.prefix}-late", f"{world.prefix}-early"  # the shallow savers' lists of writes have no prefix

    async def story(saver, call):
        graph = world.guard(agents.two_stages.compile(checkpointer=saver))
        (first,) = (await call(graph, "invoke", {"log": []}, world.on(late)))["__interrupt__"]
        await asyncio.to_thread(world.advance, "1h")
        with pytest.raises(AlreadyDecided):
            await call(graph, "invoke", Command(resume={first.id: "yes"}), world.on(late))
        (second,) = (await call(graph, "get_state", world.on(late))).interrupts
        assert [second.id] == [wait.interrupt_id for wait in world.waits(late)] != [first.id]
        ended = await call(graph, "invoke", Command(resume={second.id: "no"}), world.on(late))
        assert ended["log"].count("once") == 1
        result = await call(graph, "invoke", {"log": []}, world.on(early))
        for _ in range(2):
            result = await call(
                graph, "invoke", Command(resume={result["__interrupt__"][0].id: "yes"}), world.on(early)
            )
        assert "__interrupt__" not in result

    async def main():
        if kind in (RedisSaver, ShallowRedisSaver):
            return await story(world.plain_saver(kind), lambda on, name, *a: asyncio.to_thread(getattr(on, name), *a))
        async with kind.from_conn_string(world.url, **world.prefixes) as saver:
            return await story(saver, lambda on, name, *given: getattr(on, f"a{name}")(*given))

    asyncio.run(main())
    world.run()
    assert (world.story(late), world.waits(early), world.attention()) == (["reject done", "answer answered"], (), {})


@on_redis
def test_a_guarded_answer_is_not_dropped_when_the_checkpoint_says_that_it_has_no_writes(world):
    world.saver = world.plain_saver()
    world.use(agents.single, guarded=True)
    thread = world.pause()
    world.redis.json().set(world.redis.get(f"{world.prefix}_latest:{thread}:__empty__"), "$.has_writes", False)
    assert "__interrupt__" not in world.answer(thread, "a")


@on_redis
def test_ids_that_the_index_takes_for_one_are_told_apart(world):
    ids = [
        "case",
        "CASE",
        " case ",
        "case,2",
        "a:b",
        "a",
        "审批 1",
        "x|y{z}*-@\\",
        "'\"$",
        ",",
        "tab\there",
        "É",
        "l" * 5000,
    ]
    world.use(agents.nested)
    for thread in ids:
        world.pause(thread=thread)
    for _ in range(3):
        world.answer(ids[0])
    with closing(world.source()) as source:
        assert sorted(thread for batch in source.everything() for thread in batch) == sorted(ids[1:])
    assert [[bool(wait.place.namespace) for wait in world.waits(t)] for t in ids] == [[], *[[True]] * (len(ids) - 1)]


@on_redis
@pytest.mark.parametrize("key", ["checkpoint_prefix", "checkpoint_write_prefix"])
def test_a_wrong_prefix_is_no_empty_backlog_and_creates_no_index(world, key):
    assert [command(name, "--dsn", world.database["dsn"]).code for name in ("list", "init")] == [0, 0]
    ran = command("list", "--dsn", f"{world.database['dsn']}&{key}={world.prefix}-wrong")
    assert (ran.code, "has no search index" in ran.err) == (1, True)
    assert f"{world.prefix}-wrong" not in world.redis.execute_command("FT._LIST")


def test_a_user_who_can_only_read_gets_every_thread_whatever_the_limits(own_url, monkeypatch):
    monkeypatch.setattr(client, "PAGE", 2)
    (saver := RedisSaver(own_url)).setup()
    for number in range(7):
        agents.single.compile(checkpointer=saver).invoke({"log": []}, {"configurable": {"thread_id": str(number)}})
    with closing(redis.Redis.from_url(own_url)) as admin:
        rights = "+mget +pttl +json.get +json.mget +json.objkeys +ft.info +ft.aggregate +ft.cursor"
        admin.execute_command(*f"ACL SETUSER reader on >secret ~* {rights}".split())
        for limit in ("MAXSEARCHRESULTS", "MAXAGGREGATERESULTS"):
            admin.execute_command("FT.CONFIG", "SET", limit, 3)
    assert len(command("list", "--dsn", own_url.replace("//", "//reader:secret@"), "--json").json) == 7
    refused = command("list", "--dsn", own_url.replace("//", "//reader:hunter2@"))
    assert (refused.code, "refused the user" in refused.err, "hunter2" in refused.err) == (1, True, False)


def test_an_index_that_is_being_built_is_not_searched(monkeypatch):
    monkeypatch.setattr(client.time, "sleep", lambda _: None)
    monkeypatch.setattr(client.Client, "run", lambda *_: [["indexing", "1"]])
    with pytest.raises(NotReady, match="still building"):
        next(client.Client(None).select("checkpoint", "*", ()))


@pytest.mark.parametrize(
    ("dsn", "fault"),
    [
        ("redis://h/3", "database 0"),
        ("rediss://h?db=1", "database 0"),
        ("redis://u:hun/ter2@h", "percent"),
        ("redis://127.0.0.1:1?password=hunter2&x=1", "does not know"),
    ],
)
def test_a_dsn_that_cannot_work(dsn, fault):
    ran = command("list", "--dsn", dsn)
    assert (ran.code, fault in ran.err, "hun" in ran.err) == (2, True, False)


@on_redis
@pytest.mark.slow
def test_a_time_to_live_is_reported_is_not_renewed_and_is_kept_by_a_timeout(world):
    world.saver = world.open_saver(ttl={"default_ttl": 600, "refresh_on_read": True})
    world.use(agents.two_stages)
    thread = world.pause()
    for after, code in (("11h", 1), ("6h", 0), ("1h", 0)):
        world.configure(policy(reject(after)), graph="two_stages")
        ran = world.cli("doctor")
        assert (ran.code, "lengthen the saver's ttl" in ran.out) == (code, bool(code)), ran.out
        assert ("two waits of policy p" in ran.out) == (after == "6h")
    head = world.redis.get(f"{world.prefix}_latest:{thread}:__empty__")
    world.redis.expire(head, 30_000)
    world.advance("1h")
    assert (world.story(thread), world.redis.ttl(head) <= 30_000) == (["reject done"], True)
    assert min(map(world.redis.ttl, world.redis.keys(f"{world.prefix}*"))) > 29_000


@on_redis
def test_a_thread_that_expires_while_it_waits_is_audited_and_told(office, world):
    thread = office.configure(remind("0s", notify="out", to="assignee")).ask()
    world.run()
    for key in world.redis.keys(f"{world.prefix}*"):
        world.redis.pexpire(key, 0)
    world.run()
    assert ("close deleted" in world.story(thread), office.told[-1]) == (True, ("withdrawn", "lead"))


@on_redis
@pytest.mark.parametrize("guarded", [False, True])
def test_metadata_that_the_saver_has_not_stored_is_unknown_and_not_absent(world, guarded):
    world.saver = world.plain_saver()
    world.use(agents.single, guarded=guarded)
    world.configure(
        policy(remind("9d"), name="gold", match={"metadata.tier": "gold"}), policy(reject()), graph="single"
    )
    thread = world.pause(tier="gold")
    world.advance("1h")
    assert (world.story(), world.rows(thread)[0].policy) == ([], "gold" if guarded else None)
    assert world.attention() == ({} if guarded else {"bad_value": 1})


@on_redis
def test_objects_are_read_without_their_classes(world):
    order = dataclasses.make_dataclass("Order", ["total"])(5)
    thread = world.ask({"order": order, "tags": {2, 1}, "key": SecretStr("s"), "amount": decimal.Decimal(5)})
    expected = {"order": {"total": 5}, "tags": [1, 2], "key": "*" * 10, "amount": Opaque()}
    assert world.waits(thread)[0].payload == expected


@on_redis
def test_what_is_too_large_or_damaged_is_shown_and_stops_nothing(world):
    world.configure(policy(remind()), scan={"max_bytes": 500})
    world.ask({"type": "x", "text": "y" * 600})
    damaged, good = world.ask({"type": "x"}), world.ask({"type": "x"})
    world.redis.json().set(world.redis.get(f"{world.prefix}_latest:{damaged}:__empty__"), "$.metadata", 7)
    world.advance("1h")
    assert (world.attention(), world.story(good)) == ({"oversized": 1, "unreadable": 1}, ["remind sent"])


def test_check_says_what_redis_lacks(tmp_path):
    (path := tmp_path / "sweeper.yaml").write_text("database: {dsn: 'redis://127.0.0.1:1'}\npolicies: []\n")
    assert "Redis has no retention" in command("check", "-c", path).err
    path.write_text(path.read_text() + "retention: {threads: finished, after: 90d}\n")
    assert "is only for Postgres and SQLite" in command("check", "-c", path).err


@on_redis
def test_an_answer_whose_nodes_output_is_yet_to_be_stored_gets_no_timeout(world):
    world.use(agents.parallel(a=agents.asks("a"), b=agents.asks("b")))
    world.answer(thread := world.pause(), "a")
    head = world.redis.get(f"{world.prefix}_latest:{thread}:__empty__").rpartition(":")[2]
    assert world.redis.delete(*world.redis.keys(f"{world.prefix}_write:{thread}:*:{head}:*:[0-9]"))
    assert list(world.ids(thread)) == ["b"]


def test_keys_that_have_expired_and_are_still_in_the_index_stop_no_read(own_url):
    (saver := RedisSaver(own_url)).setup()
    for thread in ("expired", "damaged", "alive"):
        agents.single.compile(checkpointer=saver).invoke({"log": []}, {"configurable": {"thread_id": thread}})
    with closing(redis.Redis.from_url(own_url)) as admin:
        admin.execute_command("DEBUG", "SET-ACTIVE-EXPIRE", 0)
        admin.json().delete(admin.get("checkpoint_latest:damaged:__empty__"), "$.checkpoint")
        for key in admin.keys("checkpoint_write:expired:*"):
            admin.pexpire(key, 1)
    time.sleep(0.01)
    threads = RedisSource(Location(own_url, None, None, None)).read(["expired", "damaged", "alive"])
    assert [[wait.state for wait in thread.waits] for thread in threads] == [[], ["unreadable"], ["waiting"]]


@on_redis
@pytest.mark.parametrize("graph", ["single", "nested"])
def test_a_question_that_expires_before_its_checkpoint_was_not_answered(world, graph):
    world.use(getattr(agents, graph))
    world.configure(policy(remind()))
    thread = world.pause()
    world.run()
    world.redis.delete(*world.redis.keys(f"{world.prefix}_write:*"))
    world.run()
    assert world.story(thread) == ["close deleted"]


@on_redis
def test_a_node_that_returned_nothing_has_finished(world):
    world.use(agents.parallel(a=lambda state: agents.asks("a")(state) and None, b=agents.asks("b")))
    world.answer(thread := world.pause(), "a")
    assert len(world.source().read([thread])[0].routes) == 1


@on_redis
def test_the_guard_can_leave_a_shallow_saver_with_nothing_to_write(world):
    config = {"configurable": {"thread_id": world.prefix, "checkpoint_ns": "", "checkpoint_id": "1"}}
    world.open_saver(kind=ShallowRedisSaver).put_writes(config, [], "task")
    assert world.redis.keys(f"{world.prefix}*") == []
