"""Agents as they are really built: LangChain's, deepagents', breakpoints, factories and serializers."""

import fractions
import importlib
import json
import re
import sys
import types
from contextlib import closing

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from sweeper import AlreadyDecided
from sweeper.graph.loop_thread import LoopThread
from sweeper.policy.schema import Graph
from sweeper.runners.workers.graphs import LoadedGraph
from tests import agents
from tests.world import ROOT, policy, reject, remind

KEY = "0123456789abcdef"  # test data
CLOSE = {"after": "1h", "action": "expire", "close": True}
AT_TOOLS = {"type": "breakpoint", "node": "tools"}


def chat(world, name, *steps, text="inv1 inv2", match=None):
    pytest.importorskip("deepagents" if name == "deep" else "langchain")  # `make versions` has runs without them
    world.graph = getattr(importlib.import_module("tests.chat_agents"), name)(world.saver)
    world.configure(policy(*steps, match=match), graph={"import": f"tests.chat_agents:{name}"})
    return world.pause({"messages": [("user", text)]})


def replies(world, thread):
    return [(message.type, getattr(message, "status", None)) for message in world.state(thread)["messages"][2:]]


@pytest.mark.parametrize("name", ["batched", "per_call", "deep"])
@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_the_langchain_preset_refuses_every_call(world, name):
    thread = chat(world, name, reject(preset="langchain"), match={"type": "tool_approval", "tool": "pay"})
    world.advance("1h")
    assert replies(world, thread) == [("tool", "error"), ("tool", "error"), ("ai", None)]
    assert "timed out" in world.state(thread)["messages"][2].content
    assert (world.effects(thread), world.attention()) == ([], {})


def test_middleware_that_is_only_sync_names_its_cure_and_is_then_finished(world):
    thread = chat(world, "sync_only", reject(preset="langchain"), text="inv1")
    world.advance("1h")
    assert "set its `call`" in world.audit()[0].detail
    world.configure(*world.settings["policies"], graph={**world.settings["graphs"]["g"], "call": "invoke"})
    world.run()
    assert world.story() == ["reject failed", "reject done"]
    assert (replies(world, thread), world.effects(thread)) == ([("tool", "error"), ("ai", None)], [])


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("batched", reject(preset="timeout")),
        ("per_call", reject(preset="timeout")),
        ("batched", reject(answer={"decisions": [{"type": "approve"}]})),
        ("approve_only", reject(preset="langchain")),
        ("approve_only_per_call", reject(preset="langchain")),
    ],
)
@pytest.mark.slow_after_first
def test_an_answer_that_the_middleware_would_choke_on_is_never_sent(world, name, step):
    thread = chat(world, name, step, text="inv1")
    world.advance("1h")
    assert (world.story(), world.attention()) == (["reject refused"], {"bad_answer": 1})
    yes = {"type": "approve"}
    world.answer(thread, value=yes if "per_call" in name else {"decisions": [yes]})
    assert world.effects(thread) == ["paid inv1"]


def test_a_model_that_keeps_asking_is_left_after_three_rounds_of_parallel_calls(world):
    thread = chat(world, "stubborn", reject("0s", preset="langchain"))
    world.run()
    assert (world.story(thread), world.attention()) == (["reject done"] * 3, {"max_chain": 1})


def test_the_agent_inbox_preset(world):
    def request(allowed):
        return [{"action_request": {"action": "mail", "args": {}}, "config": {"allow_ignore": allowed}}]

    world.configure(
        policy(reject(preset="agent_inbox"), match={"type": "agent_inbox", "tool": "mail"}), graph="anything"
    )
    allowed, forbidden = world.ask(request(True)), world.ask(request(False))
    world.advance("1h")
    assert world.state(allowed)["log"] == [[{"type": "ignore", "args": None}]]
    assert world.story(forbidden) == ["reject refused"]


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_closing_a_breakpoint_leaves_a_valid_history(world, logged):
    steps = (
        remind("1m", message="{{ tool_calls[0].args.invoice }}"),
        {**CLOSE, "update": {"messages": "{{ tool_calls | tool_messages }}"}},
    )
    thread = chat(world, "with_breakpoint", *steps, match={**AT_TOOLS, "tool": "pay"})
    assert [(row["state"], row["type"], row["node"]) for row in world.cli("list", "--json").json] == [
        ("paused", "breakpoint", "tools")
    ]
    world.advance("1m")
    assert [line["text"] for line in logged() if line["event"] == "notice"] == ["inv1"]
    world.advance("1h")
    world.graph.invoke(None, world.on(thread))
    assert (replies(world, thread), world.effects(thread)) == ([("tool", "error")] * 2, [])
    assert (world.story(), world.cli("list", "--json").json) == (["remind sent", "expire done"], [])


def _joined():
    builder = agents.parallel(x=agents.does("x"), y=agents.does("y")).add_node("tools", agents.does("tools"))
    return builder.add_edge(["x", "y"], "tools")


def _deferred():
    builder = (
        StateGraph(agents.State).add_node("x", agents.does("x")).add_node("tools", agents.does("tools"), defer=True)
    )
    return builder.add_edge(START, "x").add_edge("x", "tools")


STEPS = agents.chain(prep=agents.does("prep"), tools=agents.does("tools"))


@pytest.mark.parametrize(
    ("builder", "options"),
    [
        (STEPS, {"interrupt_before": ["tools"]}),
        (STEPS, {"interrupt_after": ["prep"]}),
        (agents.chain(sub=STEPS.compile(interrupt_before=["tools"])), {}),
        (agents.chain(sub=STEPS.compile(interrupt_after=["prep"])), {}),
        (_joined(), {"interrupt_before": ["tools"]}),
        (_deferred(), {"interrupt_before": ["tools"]}),
    ],
)
@pytest.mark.every_store
@pytest.mark.sampled(3)
@pytest.mark.slow_after_first
def test_breakpoints_are_reminded_and_expired_and_the_guard_keeps_them_shut(world, builder, options):
    world.use(builder, guarded=True, **options)
    world.configure(policy(remind("1m"), {"after": "1h", "action": "expire"}, match=AT_TOOLS))
    late, prompt = world.pause(), world.pause()
    world.advance("1m")
    world.graph.invoke(None, world.on(prompt))
    world.advance("1h")
    with pytest.raises(AlreadyDecided, match="expired"):
        world.graph.invoke(None, world.on(late))
    assert (world.story(late), "tools" in world.effects(late)) == (["remind sent", "expire done"], False)
    assert (world.story(prompt), "tools" in world.effects(prompt)) == (["remind sent", "answer answered"], True)


def test_a_guarded_run_inside_the_node_is_not_taken_for_a_pause(world):
    world.use(STEPS, guarded=True, interrupt_before=["tools"])
    world.configure(policy({"after": "0s", "action": "expire"}, match=AT_TOOLS))
    running = world.graph.stream(None, world.on(world.pause()), stream_mode="values")
    next(running)
    world.run()
    assert world.story() == ["answer answered"]
    running.close()


def test_a_catch_all_policy_never_touches_a_breakpoint(world):
    world.use(agents.gated, interrupt_before=["gate"])
    picky = policy(name="b", match={"type": "breakpoint", "node": "gate", "thread_id": "another"})
    world.configure(picky, policy(reject()), graph="gated")
    thread = world.pause()
    world.advance("1h")
    assert (world.story(), [row.policy for row in world.rows(thread)]) == ([], [None])


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_every_form_of_graph_on_one_database(world):
    manifest = {"dependencies": [str(ROOT)], "graphs": {"named": f"{ROOT}/tests/agents.py:async_managed"}}
    (world.folder / "langgraph.json").write_text(json.dumps(manifest))
    forms = ["single", "compiled", "factory", "async_factory", "managed", "async_managed", "with_async_node"]
    graphs = {name: {"import": f"tests.agents:{name}"} for name in forms} | {
        "named": {"import": "langgraph.json:named"}
    }
    world.configure(*(policy(reject(), name=n, match={"thread_id": n}, graph=n) for n in graphs), graphs=graphs)
    world.use(agents.single)
    for name in graphs:
        world.pause(thread=name)
    world.advance("1h")
    assert {name: world.effects(name) for name in graphs} == {name: ["a=timeout", "after"] for name in graphs}


def test_a_subgraph_without_a_checkpointer_runs_under_async_durability(world):
    world.use(agents.stateless_helper)
    world.configure(policy(reject()), graph={"import": "tests.agents:stateless_helper", "durability": "async"})
    thread = world.pause()
    world.advance("1h")
    assert world.effects(thread) == ["a=timeout", "work"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [({"context": {"region": "eu"}}, ["eu", "none"]), ({"hook": "tests.agents:per_thread"}, ["hook", "acme"])],
)
@pytest.mark.slow_after_first
def test_context_store_and_configurable_values_reach_the_run(world, source, expected):
    world.use(agents.needy)
    section = {"import": "tests.agents:needy", "store": "tests.agents:store", "configurable": {"limits": [1]}}
    world.configure(policy(reject()), graph=section | source)
    thread = world.pause(tenant="acme", user="u-7")
    world.advance("1h")
    assert world.state(thread)["log"] == [*expected, "hello", [1], "u-7"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import nowhere_to_be_found", "No module named 'nowhere_to_be_found'"),
        ("import time; time.sleep(60)", "did not finish in 8s"),
        ("import os; os._exit(1)", "ended the worker"),
        ("graph = 7", "is not a builder"),
        ("def graph(model): pass", "missing 1 required"),
    ],
)
@pytest.mark.slow_after_first
def test_an_import_that_fails_or_hangs_is_a_clear_error(world, source, message):
    (world.folder / "theirs.py").write_text(source)
    limit = "8s" if "sleep" in source else "60s"
    world.configure(policy(reject()), graph={"import": "theirs:graph"}, resume={"import_timeout": limit})
    ran = world.process("run") if "nowhere" in source else world.cli("doctor")
    assert (ran.code, message in ran.out + ran.err) == (2, True)


@pytest.mark.every_store("serde")
@pytest.mark.slow_after_first
def test_encrypted_threads_need_the_key_and_stay_encrypted(world, monkeypatch):
    world.configure(policy(reject(answer=False), show=["payload.shown"]), graph="anything")
    plain = world.ask({"type": "x"})
    plain_graph = world.graph
    world.saver = world.open_saver(serde=EncryptedSerializer.from_pycryptodome_aes(key=KEY.encode()))
    secret = world.ask({"type": "x", "shown": "visible", "iban": "hidden-iban"})
    world.run()
    (row,) = world.cli("list", "--json", "--thread", secret).json
    assert (row["state"], row["payload"], row["interrupt_id"], row["node"]) == ("unreadable", None, None, "gate")
    assert world.attention() == {"unreadable": 1}

    monkeypatch.setenv("LANGGRAPH_AES_KEY", KEY)
    world.restart()
    world.advance("1h")
    assert (world.story(secret), world.attention()) == (["reject done"], {})
    assert world.state(secret)["log"] == plain_graph.get_state(world.on(plain)).values["log"] == [False]
    assert set(re.findall(r"msgpack[+\w]*", str(world.stored(secret)))) == {"msgpack+aes"}
    ledger = str(world.tables.content("audit", "decisions", "waits", "notices"))
    assert ("visible" in ledger, "hidden-iban" in ledger) == (True, False)


def test_the_guard_keeps_an_encrypted_threads_answers_out_of_the_ledger(world):
    world.saver = world.open_saver(serde=EncryptedSerializer.from_pycryptodome_aes(key=KEY.encode()))
    world.graph = world.guard(world.use(agents.single))
    world.graph.invoke(Command(resume="private"), world.on(world.pause()))
    assert [(entry.outcome, entry.answer) for entry in world.audit()] == [("answered", None)]


@pytest.mark.every_store("serde")
@pytest.mark.slow_after_first
def test_a_pickle_is_loaded_only_by_the_users_own_serializer(world):
    world.saver = world.open_saver(serde=agents.pickling_serde())
    world.configure(policy(reject(answer=False)), graph="anything")
    thread = world.ask({"type": "x", "share": fractions.Fraction(1, 3)})
    world.advance("1h")
    assert (world.story(), world.attention()) == ([], {"unreadable": 1})
    world.restart()
    world.configure(policy(reject(answer=False)), graph="anything", database={"serde": "tests.agents:pickling_serde"})
    world.run()
    assert (world.story(), world.state(thread)["log"]) == (["reject done"], [False])


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_state_classes_survive_a_resume_or_it_is_refused(world, monkeypatch):
    module = types.ModuleType("only_in_the_agent")
    module.Invoice = type("Invoice", (agents.Invoice,), {"__module__": module.__name__})
    monkeypatch.setitem(sys.modules, module.__name__, module)
    world.use(agents.single)
    world.configure(policy(reject()), graph="single")
    values = [agents.Invoice(5), agents.Customer(name="c")]
    known, foreign = world.pause({"log": values}), world.pause({"log": [module.Invoice(5)]})
    loaded = world.state(known)["log"]  # the Redis savers give a pydantic model back as JSON
    world.advance("1h")
    assert (world.state(known)["log"], loaded[0]) == ([*loaded, "a=timeout", "after"], values[0])
    assert "only_in_the_agent.Invoice" in world.audit(foreign)[0].detail
    assert world.state(foreign)["log"] == [module.Invoice(5)]


@pytest.mark.parametrize(
    ("saver", "call", "is_async"), [("sync", None, False), ("sync", "ainvoke", True), ("none", None, True)]
)
@pytest.mark.slow_after_first
def test_a_graph_is_called_as_its_own_saver_demands(world, saver, call, is_async):
    given = agents.single.compile(checkpointer=world.saver if saver == "sync" else None)
    with closing(LoopThread()) as loop:
        loaded = LoadedGraph("g", Graph.model_construct(call=call), world.folder, InMemorySaver(), loop, given)
    assert loaded.is_async == is_async


@pytest.mark.slow
def test_a_factory_can_use_its_saver_and_that_savers_connection(world):
    world.use(agents.single)
    world.configure(policy(reject("0s")), graph="with_a_store_on_its_savers_connection")
    thread = world.pause()
    world.run()
    assert world.effects(thread) == ["a=timeout", "after"]
