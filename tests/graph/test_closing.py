"""Every wait can end: closing, `otherwise: close`, lists of graphs, and waits that an edit has detached."""

import dataclasses
import json
import sys
import types
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from sweeper import AlreadyDecided, guard, handle_resume
from sweeper.graph.run import Run
from tests import agents
from tests.agents import asks, chain, does, parallel
from tests.direct import start, time_out
from tests.world import policy, reject, remind

CLOSE = {"after": "1h", "action": "expire", "close": True}
REPLIES = {"messages": "{{ tool_calls | tool_messages('Too late.') }}"}


def is_closed(world, thread):
    return world.graph.get_state(world.on(thread)).next == () and world.waits(thread) == ()


@pytest.mark.parametrize(
    ("source", "ids"),
    [
        ("chat_agents:batched", ["a-1", "b-1"]),
        ("chat_agents:per_call", ["a-1", "b-1"]),
        ("chat_agents:deep", ["a-2", "b-2"]),
        ("subagents:deployed", ["task-0"]),
        ("subagents:around_a_plain_question", ["delegate-0"]),
    ],
)
@pytest.mark.slow_after_first
def test_closing_answers_the_tool_calls_that_the_history_holds(world, source, ids):
    pytest.importorskip("deepagents")
    module, name = source.split(":")
    found = getattr(pytest.importorskip(f"tests.{module}"), name)
    thread = start(world, found(None) if module == "chat_agents" else found, {"messages": [("user", "a b")]})
    world.configure(policy({**CLOSE, "update": REPLIES}), graph={"import": f"tests.{source}"})
    world.advance("1h")
    replies = [(m.tool_call_id, m.content, m.status) for m in world.state(thread)["messages"][2:]]
    assert (replies, is_closed(world, thread)) == ([(call, "Too late.", "error") for call in ids], True)
    assert world.graph.invoke({"messages": [("user", "c")]}, world.on(thread))["__interrupt__"]


@pytest.mark.parametrize("step", [CLOSE, reject(preset="langchain", otherwise="close")])
@pytest.mark.slow_after_first
def test_a_close_leaves_a_valid_history_unasked(world, step):
    chat_agents = pytest.importorskip("tests.chat_agents")
    thread = start(world, chat_agents.approve_only(None), {"messages": [("user", "a")]})
    world.configure(policy(step), graph={"import": "tests.chat_agents:approve_only"})
    world.advance("1h")
    assert (world.story(), world.state(thread)["messages"][-1].tool_call_id) == (["expire done"], "a-1")


class Chat(TypedDict):
    messages: list


def test_closing_keeps_a_history_that_has_no_reducer(world):
    graph = StateGraph(Chat).add_node("gate", lambda _: agents.ask("a") and {}).add_edge(START, "gate")
    history = [{"role": "assistant", "tool_calls": [{"name": "pay", "args": {}, "id": "1"}]}]
    thread = start(world, graph, {"messages": history})
    time_out(world, graph, thread, means="expire", close=True, tool_replies={"messages": "Too late."})
    first, reply = world.state(thread)["messages"]
    assert (first, reply["tool_call_id"]) == (history[0], "1")


class Narrow(TypedDict, total=False):
    note: str


narrow = StateGraph(Narrow).add_node("renamed", does("never")).add_edge(START, "renamed")
beside_finished_work = parallel(a=asks("a"), b=lambda _: {"log": ["booked"]})


@pytest.mark.parametrize(
    ("graphs", "log"), [(["narrow", "beside_finished_work"], ["old", "booked"]), (["narrow"], ["old"])]
)
@pytest.mark.slow_after_first
def test_of_the_listed_graphs_a_close_prefers_the_threads_own(world, graphs, log):
    thread = start(world, beside_finished_work, {"log": ["old"]})
    world.configure(policy(CLOSE, graph=graphs), graphs={name: {"import": f"{__name__}:{name}"} for name in graphs})
    world.advance("1h")
    assert (world.story(), world.state(thread)["log"]) == (["expire done"], log)


def test_closing_keeps_finished_work_and_the_keys_that_the_graph_has_dropped(world):
    thread = start(world, parallel(a=asks("a"), b=lambda _: {"note": "b"}), {"log": ["old"], "amount": 5})
    assert time_out(world, narrow, thread, means="expire", close=True).outcome == "done"
    world.graph.invoke(None, world.on(thread))
    assert (world.state(thread), world.effects(thread)) == ({"log": ["old"], "amount": 5, "note": "b"}, [])


@pytest.mark.parametrize(
    ("agent", "ours", "step", "story", "because"),
    [
        ("before_rename", "after_rename", {}, ["reject refused"], "which the graph lacks"),
        ("with_schema", "with_schema", {}, [], "response_schema"),
        ("single", "single", {"answer": "{{ payload.gone }}"}, [], "a field that this wait lacks"),
        ("single", "single", {"update": {"log": 7}}, ["reject refused"], "cannot take this value"),
        ("endless", "endless", {}, ["reject done"] * 3, "3 timeouts in a row"),
        ("single", "single", {"answer": "fatal"}, ["reject failed"] * 2, "gave up after 2 attempts"),
    ],
)
@pytest.mark.slow_after_first
def test_otherwise_closes_a_wait_that_cannot_be_answered(world, hook, agent, ours, step, story, because):
    world.use(getattr(agents, agent), guarded=True)
    sections = {"resume": {"max_attempts": 2}, "receivers": {"h": {"webhook": hook.url}}}
    world.configure(policy(reject("0s", otherwise="close", notify="h", **step)), graph=ours, **sections)
    (world.folder / "raise-a=fatal").touch()
    thread = world.pause()
    world.advance("1m")
    entries = [entry for entry in world.audit() if entry.action != "notify"]
    assert [f"{entry.action} {entry.outcome}" for entry in entries] == [*story, "expire done"]
    assert (because in entries[-1].detail, hook.kinds[-1], world.attention()) == (True, "expire", {})
    assert (is_closed(world, thread), "pay" in world.effects(thread)) == (True, False)
    with pytest.raises(AlreadyDecided, match="expired"):
        world.answer(thread)


@pytest.mark.parametrize(("action", "note"), [("reject", "timed out"), ("approve", None)])
@pytest.mark.slow_after_first
def test_a_close_by_otherwise_writes_a_rejections_update_and_never_an_approvals(world, action, note):
    world.use(agents.before_rename)
    step = {"after": "1h", "action": action, "answer": 1, "update": {"note": "timed out"}, "otherwise": "close"}
    world.configure(policy(step), graph="after_rename", safety={"allow_approve": True})
    thread = world.pause()
    world.advance("1h")
    assert (is_closed(world, thread), world.state(thread).get("note")) == (True, note)


def test_otherwise_does_not_close_for_an_outage_or_over_a_persons_failed_answer(world, hook):
    world.use(agents.siblings)
    hook.reply = lambda *_: 503
    world.configure(policy(reject(otherwise="close")), graph={"url": hook.url, "secret": "s"})
    thread = world.pause()
    world.advance("1h")
    world.advance("1h")
    assert {json.loads(request.body)["type"] for request in hook.requests} == {"sweeper.resume"}
    world.configure(policy(reject(otherwise="close")), graph="siblings")
    (world.folder / "raise-a=yes").touch()
    with pytest.raises(ValueError, match="secret"):
        world.answer(thread, "a")
    world.advance("1h")
    assert ("expire done" in world.story(), list(world.ids(thread))) == (False, ["b"])


def test_otherwise_leaves_a_question_whose_task_has_failed_to_be_retried(world):
    world.use(agents.changeable)
    world.configure(policy(reject(otherwise="close")), graph="changeable")
    thread = world.pause()
    (world.folder / "skip").touch(), (world.folder / "raise-skipped").touch()
    with pytest.raises(ValueError, match="secret"):
        world.graph.invoke(None, world.on(thread))
    world.advance("1h")
    assert (world.story(), world.attention()) == ([], {"task_failed": 1})


def test_a_thread_that_moves_while_it_is_being_closed_is_left_alone(world, monkeypatch):
    thread, check_clock = start(world, agents.two_stages), Run.check_clock
    monkeypatch.setattr(Run, "check_clock", lambda run: world.answer(thread) and check_clock(run))
    result = time_out(world, agents.two_stages, thread, "manager", means="expire", close=True)
    assert (result.outcome, list(world.ids(thread))) == ("busy", ["finance"])


def test_closing_does_not_rewrite_a_class_that_it_cannot_import(world, monkeypatch):
    module = types.ModuleType("vanishing")
    module.Item = dataclasses.make_dataclass("Item", ["name"])
    module.Item.__module__ = "vanishing"
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "vanishing", module)
        thread = start(world, agents.single, {"log": [module.Item("kept")]})
    close = {"means": "expire", "close": True}
    assert "vanishing.Item" in time_out(world, agents.single, thread, update={"log": ["closed"]}, **close).detail
    assert time_out(world, agents.single, thread, **close).outcome == "done"


def test_otherwise_does_not_close_because_the_graphs_have_stopped_loading(world):
    (source := world.folder / "theirs.py").write_text("from tests.agents import single")
    world.use(agents.single)
    world.configure(policy(reject(otherwise="close")), graph={"import": "theirs:single"})
    thread = world.pause()
    (world.folder / "crash-a=timeout").touch()
    world.run()
    source.write_text("raise RuntimeError")
    other = world.pause()
    world.advance("1h")
    (world.folder / "crash-a=timeout").unlink()
    world.advance("1m")
    source.write_text("from tests.agents import single")
    world.advance("5m")
    assert [world.story(each)[-1] for each in (thread, other)] == ["reject done"] * 2


def test_each_thread_gets_the_first_listed_graph_that_fits(world):
    graphs = {name: {"import": f"tests.agents:{name}"} for name in ("after_rename", "before_rename")}
    world.configure(policy(reject(), graph=list(graphs)), graphs=graphs)
    threads = [start(world, getattr(agents, name)) for name in (*graphs, "single")]
    world.advance("1h")
    assert [world.story(thread) for thread in threads] == [["reject done"], ["reject done"], ["reject refused"]]
    assert all(f"({name}: " in world.audit(threads[2])[0].detail for name in graphs)


def test_a_listed_graph_may_be_behind_a_url(world, hook):
    def resume(body, headers):
        data = json.loads(body)["data"]
        world.graph.invoke(Command(resume={data["interrupt_id"]: data["answer"]}), world.on(data["thread_id"]))
        return 200

    hook.reply = resume
    graphs = {"new": {"import": "tests.agents:after_rename"}, "old": {"url": hook.url, "secret": "s"}}
    world.configure(policy(reject(), graph=["new", "old"]), graphs=graphs)
    thread = start(world, agents.before_rename)
    world.advance("1h")
    assert (world.story(), world.effects(thread)) == (["reject done"], ["a=timeout", "pay"])


def detach(world, thread):
    world.graph.update_state(world.on(thread), {"note": "a remark"})


@pytest.mark.parametrize("name", ["single", "nested", "undiscoverable"])
@pytest.mark.slow_after_first
def test_a_detached_wait_that_no_daemon_saw_is_listed_and_explained(world, name):
    world.configure(policy(reject()), graph=name)
    thread = start(world, getattr(agents, name))
    detach(world, thread), detach(world, thread)
    (row,) = world.cli("list", "--json", "--dsn", world.dsn).json
    assert (row["state"], row["type"], row["detail"].startswith("detached")) == ("stuck", "approval", True)
    assert "attention  detached" in world.cli("explain", thread).out


@pytest.mark.parametrize("step", [CLOSE, reject(otherwise="close")])
@pytest.mark.parametrize("known_from", ["the tables", "the ledger", "the ledger, over HTTP"])
@pytest.mark.slow_after_first
def test_a_detached_wait_is_reminded_and_then_closed(world, hook, step, known_from):
    world.use(agents.single, guarded=True)

    def reply(body, headers):
        status, content = handle_resume(world.graph, body, headers, secret="s", ledger_dsn=world.dsn)
        return status, {}, json.dumps(content).encode()

    hook.reply = reply
    graph = {"url": hook.url, "secret": "s"} if "HTTP" in known_from else "single"
    world.configure(policy(remind("1m"), step, match={"payload.q": "a"}), graph=graph)
    thread = world.pause()
    if known_from != "the tables":
        world.run()
    detach(world, thread)
    if known_from != "the tables":
        world.sql("DELETE FROM checkpoint_writes WHERE channel = '__interrupt__'")
    world.advance("1m")
    assert [(row["type"], row["policy"]) for row in world.cli("list", "--json").json] == [("approval", "p")]
    world.advance("1h")
    assert (world.story(), is_closed(world, thread), world.attention()) == (["remind sent", "expire done"], True, {})


def test_a_detached_wait_is_never_answered_and_its_expiry_binds_the_guard(world):
    world.use(agents.single, guarded=True)
    world.configure(policy(reject()), graph="single")
    detach(world, thread := world.pause())
    world.advance("1h")
    assert (world.story(), world.attention()) == ([], {"detached": 1})
    world.configure(policy({"after": "1h", "action": "expire"}))
    world.run()
    with pytest.raises(AlreadyDecided, match="expired"):
        guard(world.graph, world.dsn).invoke(Command(resume="yes"), world.on(thread))
    assert (world.story(), world.effects(thread)) == (["expire done"], [])


def test_an_edit_that_moves_past_the_question_detaches_nothing(world):
    world.configure(policy(CLOSE), graph="single")
    thread = start(world, chain(gate=asks("a"), after=does("after")))
    world.run()
    world.graph.update_state(world.on(thread), {"note": "approved by hand"}, as_node="gate")
    world.advance("1h")
    assert (world.cli("list", "--json").json, world.graph.get_state(world.on(thread)).next) == ([], ("after",))
