"""Questions inside graphs that a node or a tool calls, which can be checked only as they load."""

import importlib
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest
from langgraph.errors import GraphInterrupt
from langgraph.types import Command, Interrupt

from tests import agents, hidden_graphs
from tests.agents import asks, chain, does, parallel
from tests.direct import CALLS, approve, start, time_out
from tests.hidden_graphs import CHANGES, gated
from tests.world import policy, reject

GO = {"messages": [("user", "go")]}
PLAIN = ["built_at_run_time", "second_call", "without_callbacks"]
CHAT = ["as_a_tool", "per_call_as_a_tool", "deep", "three_levels"]


@pytest.fixture
def subagents():
    pytest.importorskip("deepagents")  # `make versions` has runs without it
    return importlib.import_module("tests.subagents")


@pytest.fixture(params=PLAIN + CHAT)
def shape(request):
    """A maker of graphs, and their input."""
    if request.param in PLAIN:
        return getattr(hidden_graphs, request.param), None
    return getattr(request.getfixturevalue("subagents"), request.param), GO


def paid(world, thread):
    return [effect for effect in world.effects(thread) if effect.startswith("paid")]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.slow_after_first
def test_the_question_is_rejected_and_the_run_goes_to_its_end(world, shape, call):
    make, state = shape
    thread = start(world, make("same"), state)
    assert time_out(world, make("same"), thread, call=call).outcome == "done"
    assert (paid(world, thread), world.graph.get_state(world.on(thread)).next) == ([], ())


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.sampled(3)
@pytest.mark.slow_after_first
def test_a_wrong_inner_graph_leaves_the_thread_answerable(world, shape, call):
    make, state = shape
    same = make("same")
    for change in CHANGES:
        thread = start(world, same, state)
        before = world.stored(thread)
        result = time_out(world, make(change), thread, call=call)
        assert result.cause in ("wrong_graph", "not_taken"), change
        assert (world.stored(thread), world.effects(thread)) == (before, []), change
        approve(world, thread)
        assert paid(world, thread) == ["paid a"], change


@pytest.mark.parametrize("change", ["renamed", "another graph"])
@pytest.mark.slow_after_first
def test_another_agent_is_refused_by_its_nodes_or_its_name(world, subagents, change):
    thread = start(world, subagents.as_a_tool("same"), GO)
    result = time_out(world, subagents.as_a_tool(change), thread)
    assert (result.outcome, result.cause, 'inside "tools"' in result.detail) == ("refused", "wrong_graph", True)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("change", ["same", *CHANGES])
@pytest.mark.sampled(3)
@pytest.mark.slow_after_first
def test_a_parallel_subagent_keeps_its_question_whatever_became_of_it(world, subagents, change, call):
    thread = start(world, subagents.deep_pair("same"), GO)
    result = time_out(world, subagents.deep_pair(change), thread, call=call)
    assert (result.outcome == "done" or change != "same", paid(world, thread)) == (True, [])
    approve(world, thread, "b")
    assert paid(world, thread) == ["paid b"]


@pytest.mark.slow
def test_the_daemon_rejects_a_deep_agents_subagent_with_the_first_graph_that_fits(world, subagents):
    thread = start(world, subagents.deployed, GO)
    graphs = {name: {"import": f"tests.subagents:{name}"} for name in ("renamed", "deployed")}
    world.configure(policy(reject(preset="langchain", never_run="pay"), graph=list(graphs)), graphs=graphs)
    world.advance("1h")
    assert (world.story(), paid(world, thread), world.state(thread)["messages"][-1].content) == (
        ["reject done"],
        [],
        "done",
    )


@pytest.mark.parametrize("catch_all", [False, True])
@pytest.mark.slow_after_first
def test_never_run_stops_a_tool_inside_a_subagent(world, subagents, catch_all):
    boss = subagents.unreviewed(catch_all)
    graph = chain(gate=asks("a"), work=lambda _: boss.invoke(GO) and {})
    thread = start(world, graph)
    assert (time_out(world, graph, thread, never_run=("pay",)).outcome, paid(world, thread)) == ("tripped", [])


def test_never_run_on_the_tool_that_holds_the_question_says_what_to_name_instead(world, subagents):
    thread = start(world, subagents.as_a_tool("same"), GO)
    result = time_out(world, subagents.as_a_tool("same"), thread, never_run=("delegate",))
    assert (result.outcome, "name what follows the question" in result.detail) == ("failed", True)


def test_a_breakpoint_in_a_hidden_parallel_graph_is_not_released(world):
    world.use(agents.beside_a_hidden_breakpoint)
    world.configure(policy(reject("0s")), graph="beside_a_hidden_breakpoint")
    thread = world.pause()
    world.run()
    assert (world.story(), world.effects(thread)) == (["reject done"], ["prep", "a=timeout"])


def test_a_hidden_parallel_graph_that_may_be_running_is_waited_for(world):
    def graph(**breakpoints):
        inner = chain(prep=lambda _: {}, pay=does("pay")).compile(**breakpoints)
        return parallel(a=asks("a"), b=hidden_graphs.calling(lambda: inner).compile())

    thread = start(world, graph(interrupt_before=["pay"]))  # which leaves the rows of a run that is inside `pay`
    assert (time_out(world, graph(), thread).outcome, world.effects(thread)) == ("busy", [])


def test_a_first_call_that_langgraph_has_forgotten_is_not_run_again(world):
    graph = hidden_graphs.second_call("same")
    world.use(graph).invoke({"log": []}, world.on("t"), durability="exit")
    result = time_out(world, graph, "t")
    assert (result.cause, 'durability="exit"' in result.detail) == ("not_taken", True)


def two_at_once(state):
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(copy_context().run, gated(label=label).invoke, {}) for label in "ab"]
    return runs[0].result()


def raising(state):
    raise GraphInterrupt([Interrupt({"q": "a"})])


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (chain(call=two_at_once), "two graphs wait at once"),
        (chain(hold=raising), "raised NodeInterrupt or GraphInterrupt"),
        (agents.no_checkpointer, "checkpointer=False"),
    ],
)
@pytest.mark.slow_after_first
def test_what_cannot_be_answered_names_its_cause_and_can_be_closed(world, graph, cause):
    thread = start(world, graph)
    result = time_out(world, graph, thread)
    assert (result.outcome, cause in result.detail, "`otherwise: close`" in result.advice) == ("refused", True, True)
    assert time_out(world, graph, thread, means="expire", close=True).outcome == "done"
    assert (world.waits(thread), world.effects(thread)) == ((), [])


def test_an_inner_graph_that_has_lost_its_checkpoints_is_refused_before_it_runs(world):
    thread = start(world, hidden_graphs.built_at_run_time("same"))
    stateless = hidden_graphs.calling(lambda: chain(pay=does("paid")).compile(checkpointer=False))
    result = time_out(world, stateless, thread, durability="async")
    assert (result.cause, world.effects(thread)) == ("wrong_graph", [])


def test_questions_beside_and_after_a_goto_are_both_answerable(world):
    graph = chain(gate=asks("a")).add_node("detour", asks("b"))
    for order in ("ab", "ba"):
        thread = start(world, graph)
        world.graph.invoke(Command(goto="detour"), world.on(thread))
        assert [time_out(world, graph, thread, label).outcome for label in order] == ["done", "done"]
        assert sorted(world.state(thread)["log"]) == ["a=timeout", "b=timeout"]
