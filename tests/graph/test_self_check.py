"""With any one hook broken, the guard and a timeout refuse, and say what they could not do."""

import asyncio
from contextlib import suppress
from contextvars import ContextVar

import pytest
from langchain_core.callbacks import manager
from langchain_core.tracers.context import _configure_hooks
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.errors import GraphInterrupt
from langgraph.pregel import Pregel

from sweeper import guard
from sweeper.base.errors import UnsupportedVersion
from sweeper.base.model import Outcome
from sweeper.graph import internals
from sweeper.graph.self_check import require_working_hooks
from tests import agents, direct


def nothing(*args, **options):
    return None


def past_the_subclass(method):
    """As a LangGraph would whose public method no longer calls the one that the guard overrides."""
    original = getattr(Pregel, method)
    return lambda graph, *args, **options: original(internals.clone(graph, type(graph).__base__), *args, **options)


def deaf(handlers, *args, original=manager.handle_event, **options):
    """As a LangChain would that went on after a callback had raised."""
    with suppress(GraphInterrupt):
        original(handlers, *args, **options)


BREAKS = [
    (Pregel, "invoke", past_the_subclass("invoke"), "cannot stand in front of a run"),
    (Pregel, "ainvoke", past_the_subclass("ainvoke"), "cannot stand in front of a run"),
    (Pregel, "update_state", past_the_subclass("update_state"), "cannot stand in front of an edit"),
    (Pregel, "aupdate_state", past_the_subclass("aupdate_state"), "cannot stand in front of an edit"),
    (internals, "loading_loop", nothing, "cannot see a run load its checkpoint"),
    (internals, "is_nested", nothing, "cannot tell a subgraph's run"),
    (internals, "interrupt_ids", lambda *_: set(), "cannot tell who has asked"),
    (internals, "next_tasks", lambda *_: {}, "cannot tell which nodes are due"),
    (internals, "is_invalid_answer", nothing, "cannot see that an answer does not fit"),
    (internals.Loop, "add_handler", nothing, "cannot see a node start"),
    (internals.Loop, "has_task", nothing, "cannot see a node start"),
    (internals.Loop, "has_left_a_step_open", nothing, "cannot see that a run has asked"),
    (internals.Loop, "is_at_breakpoint", nothing, "cannot see a run stop at a breakpoint"),
    (internals.Loop, "watch_answers", nothing, "cannot see a node read its answer"),
    (internals.Loop, "watch_handovers", nothing, "cannot see an answer being handed"),
    (internals.Loop, "writes", lambda *_: [], "cannot see what a node writes"),
    (internals.Loop, "value", nothing, "cannot see what a node writes"),
    (internals, "CONFIG_KEY_SCRATCHPAD", "renamed", "has raised KeyError"),
    (manager, "handle_event", deaf, "cannot stop a node"),
]


@pytest.fixture(autouse=True)
def unproven():
    require_working_hooks.cache_clear()


@pytest.mark.parametrize(("owner", "name", "broken", "cause"), BREAKS, ids=[case[1] for case in BREAKS])
def test_each_broken_hook_is_named(monkeypatch, owner, name, broken, cause):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(UnsupportedVersion, match=cause):
        require_working_hooks()


def test_neither_the_guard_nor_a_timeout_starts_until_the_hooks_work(world, monkeypatch):
    thread = direct.start(world, agents.single)
    before = world.stored(thread)
    with monkeypatch.context() as patch:
        patch.setattr(internals, "loading_loop", nothing)
        with pytest.raises(UnsupportedVersion, match="cannot see a run load"):
            guard(world.graph, world.dsn)
        result = direct.time_out(world, agents.single, thread)
    assert (result.outcome, "cannot see a run load" in result.detail) == (Outcome.REFUSED, True)
    assert (world.stored(thread), world.effects(thread)) == (before, [])
    assert direct.time_out(world, agents.single, thread).outcome is Outcome.DONE


def test_it_passes_in_silence_inside_a_node_of_an_async_run(capfd):
    async def check(state):
        require_working_hooks()

    graph = agents.chain(check=check).compile()

    async def names():
        return {event["name"] async for event in graph.astream_events({})}

    assert asyncio.run(names()) == {"LangGraph", "check"}
    assert capfd.readouterr() == ("", "")


def test_the_users_global_callbacks_and_tracing_settings_do_not_reach_it(monkeypatch, capfd):
    """Such a callback may import the module that is calling `guard`, which would never end."""
    collector = RunCollectorCallbackHandler()
    hook = ContextVar("collector", default=collector), True, None, None
    monkeypatch.setattr("langchain_core.tracers.context._configure_hooks", [*_configure_hooks, hook])
    agents.chain(look=lambda _: None).compile().invoke({})
    assert len(collector.traced_runs) == 1
    monkeypatch.setenv("LANGCHAIN_HANDLER", "langchain")  # LangChain refuses this, unless LangSmith's tracing is on
    require_working_hooks()
    assert (len(collector.traced_runs), capfd.readouterr()) == (1, ("", ""))
