"""Queues and batches that must not grow with an outage or with the payloads."""

import pytest
from langgraph.types import interrupt

from sweeper.base import logs
from sweeper.base.errors import ConfigError
from sweeper.cli import listing
from sweeper.config.loading import load
from sweeper.engine.context import read_in_parts
from sweeper.engine.tracking import track
from tests import agents
from tests.world import policy, reject, remind


@pytest.mark.parametrize("to", [None, ["assignee", "manager"]])
@pytest.mark.slow_after_first
def test_a_receiver_that_was_down_gets_only_the_newest_repeat_of_each_reminder(office, world, hook, to):
    repeated = remind("0s", notify="out", every="1h", message="repeat after {{ age }}", **({"to": to} if to else {}))
    office.configure(repeated, remind("90m", notify="out", message="another step")).ask()
    hook.reply = lambda *_: 503
    for span in ("1h", "45m", "15m", *["1h"] * 3):
        world.advance(span)
    assert world.tables.count("notices") == (3 if to else 2)
    hook.reply, failed = lambda *_: 200, len(hook.events)
    world.move_clock("20m"), world.run()
    texts = sorted(event["data"]["text"].splitlines()[0] for event in hook.events[failed:])
    assert texts == ["another step", *["repeat after 5h"] * (2 if to else 1)]


def test_a_repeat_that_falls_due_while_the_last_is_being_sent_is_not_lost(world, hook):
    def repeat(*_):
        hook.reply = lambda *_: 200
        world.move_clock("1h")
        track(world.engine.context, [thread])
        return 200

    step = remind("0s", notify="h", every="1h", message="after {{ age[:2] }}")
    world.configure(policy(step), receivers={"h": {"webhook": hook.url}})
    thread, hook.reply = world.ask("x"), repeat
    world.advance("1m")
    assert (hook.events[-1]["data"]["text"], len({r.headers["webhook-id"] for r in hook.requests})) == ("after 1h", 2)


def test_a_repeat_has_its_own_three_days(world, hook):
    world.configure(policy(remind("0s", notify="h", every="1d")), receivers={"h": {"webhook": hook.url}})
    world.ask("x")
    hook.reply = lambda *_: 503
    for span in ("1d", "1d", "1d", "20m"):
        world.advance(span)
    hook.reply = lambda *_: 200
    world.advance("20m")
    assert world.story() == ["remind sent"]


def test_a_thread_with_several_large_questions_counts_for_all_of_them(world):
    world.use(agents.parallel(**dict.fromkeys("abcde", lambda state: interrupt(state["payload"]))))
    world.configure(policy())
    threads = [world.pause({"payload": "x" * 50_000}) for _ in range(2)]
    assert [len(part) for part in read_in_parts(world.config, world.engine.context.source, threads)] == [0, 1, 1]


@pytest.mark.every_store
@pytest.mark.parametrize("large", ["payload", "state"])
@pytest.mark.slow_after_first
def test_threads_with_large_values_are_read_a_few_at_a_time_and_whole(world, large):
    world.configure(policy(remind("0s"), match={"state.note": "*end"}), scan={"max_bytes": 4 << 20})
    text = "x" * 50_000 + "end"
    small = [world.ask({"type": "t"}, note="end") for _ in range(5)]
    big = [
        world.ask({"type": "t", "text": text * (large == "payload")}, note=text if large == "state" else "end")
        for _ in range(5)
    ]
    parts = list(read_in_parts(world.config, world.engine.context.source, [*big, *small]))
    assert [[thread.id for thread in part] for part in parts] == [small, big[:2], big[2:4], big[4:]]
    world.run()
    assert (world.story(), world.attention()) == (["remind sent"] * 10, {})


def test_a_list_that_does_not_fit_in_memory_is_whole_and_in_order(world, monkeypatch):
    monkeypatch.setattr(listing, "IN_MEMORY", 100)
    world.configure(policy())
    threads = [world.ask({"text": name * 1000}, name) for name in "cab"]
    assert [(row["thread_id"], row["payload"]["text"][0]) for row in world.cli("list", "--json").json] == [
        (t, t) for t in threads
    ]


def test_the_notices_of_parallel_questions_do_not_each_cost_an_assessment(world, hook, monkeypatch):
    world.use(agents.fifty)
    rules = policy(remind("0s", notify="h"), reject("1h", min_notice="0s"))
    world.configure(rules, graph="fifty", receivers={"h": {"webhook": hook.url}})
    thread, reads, source = world.pause(), [], world.engine.context.source
    monkeypatch.setattr(source, "read", lambda *given, real=source.read: reads.append(given) or real(*given))
    due = []
    hook.reply = lambda *_: due.extend(range(world.tables.count_due())) or 200
    world.run()
    assert due == []
    assert (len(hook.events), all(row.final_due for row in world.rows(thread))) == (50, True)
    assert len(reads) < 10


def test_a_repeated_error_is_logged_only_so_often(logged, monkeypatch):
    monkeypatch.setattr(logs.time, "monotonic", lambda: 0)
    for number in range(100):
        logs.log.error("a page failed", error="too many files")
        logs.log.error("reject", thread_id=str(number))
    monkeypatch.setattr(logs.time, "monotonic", lambda: 60)
    logs.log.error("a page failed", error="too many files")
    events = [line["event"] for line in logged()]
    assert (events.count("a page failed"), events.count("reject"), logged()[-2]["count"]) == (11, 100, 90)


def test_a_file_with_too_many_values_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.delattr("ruamel.yaml.YAML.compose")
    (path := tmp_path / "s.yaml").write_text("x-a: [" + "a," * 400_000 + "]")
    with pytest.raises(ConfigError, match="over the limit of 100000 values"):
        load(path)
