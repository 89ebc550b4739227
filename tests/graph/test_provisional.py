"""A timeout's run stores nothing and starts nothing until the node has taken its answer."""

import copy
import operator
import threading
import time
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, TypedDict
from unittest import mock

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.base import id as checkpoint_ids
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt
from pydantic import BaseModel

from sweeper.graph.run import Run
from tests import agents
from tests.agents import ask, asks, chain, does, effect, parallel
from tests.direct import CALLS, approve, start, time_out


def skips(state):
    return {"log": ["skipped"]}


def raises(state):
    ask("a")
    raise ValueError("a secret")


def in_task(gate):
    called, pay = task(name="gate")(gate), task(name="pay")(does("pay"))

    @entrypoint()
    def flow(state):
        called(state).result()
        return pay(state).result()

    return flow


def with_handler(gate):
    builder = StateGraph(agents.State).add_node("gate", gate, error_handler=does("pay"))
    return builder.add_edge(START, "gate")


def swallowing(gate):
    inner = chain(gate=gate).compile()

    def call(state):
        with suppress(ValueError):
            inner.invoke({})
        return {}

    return chain(call=call, pay=does("pay"))


PLACES = {
    "at the root": lambda gate: chain(gate=gate, pay=does("pay")),
    "two subgraphs down": lambda gate: chain(a=chain(b=chain(gate=gate, pay=does("pay")).compile()).compile()),
    "in a task": in_task,
    "under a retry policy": lambda gate: (
        StateGraph(agents.State)
        .add_node("gate", gate, retry_policy=RetryPolicy(initial_interval=0.01, retry_on=Exception))
        .add_node("pay", does("pay"))
        .add_edge(START, "gate")
        .add_edge("gate", "pay")
    ),
    "under an error handler": with_handler,
    "under a caller that swallows errors": swallowing,
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("call", "durability"), [("invoke", "sync"), ("invoke", "async"), ("ainvoke", "async")])
@pytest.mark.sampled(2)
@pytest.mark.slow_after_first
def test_a_node_that_skips_its_question_or_raises_changes_nothing(world, place, call, durability):
    for gate, attention in ((skips, "not_taken"), (raises, "stuck")):
        thread = start(world, PLACES[place](asks("a")))
        before = world.stored(thread)
        result = time_out(world, PLACES[place](gate), thread, call=call, durability=durability)
        assert (result.outcome, result.cause) == ("failed", attention)
        assert (world.stored(thread), world.effects(thread)) == (before, [])
        world.graph = world.guard(world.graph)
        approve(world, thread)
        assert world.effects(thread)[0] == "a=yes"


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.slow_after_first
def test_the_asking_node_runs_once(world, call):
    def gate(state):
        effect("entered")
        return asks("a")(state)

    graph = chain(sub=chain(gate=gate).compile(), after=does("after"))
    thread = start(world, graph)
    assert time_out(world, graph, thread, call=call).outcome == "done"
    assert world.effects(thread) == ["entered", "entered", "a=timeout", "after"]


@pytest.mark.parametrize("order", [{}, {"means": "expire", "close": True, "tool_replies": {"messages": "Too late."}}])
@pytest.mark.parametrize("schema", [dict, list, Annotated[list, operator.add], str])
@pytest.mark.slow_after_first
def test_a_state_that_is_one_value_can_be_answered_and_closed(world, schema, order):
    calls = [{"tool_calls": [{"name": "pay", "args": {}, "id": "1"}]}]
    state = {dict: {"messages": calls}, str: "text"}.get(schema, ["item"])
    graph = StateGraph(schema).add_node("gate", lambda given: effect(ask("a")) or given).add_edge(START, "gate")
    thread = start(world, graph, copy.copy(state))
    assert time_out(world, graph, thread, **order).detail is None
    assert (world.effects(thread), world.graph.get_state(world.on(thread)).next) == ([] if order else ["a=timeout"], ())


def test_a_second_question_that_is_skipped_is_not_covered_by_the_first_answer(world):
    thread = start(world, chain(gate=asks("q1", "a"), pay=does("pay")))
    world.answer(thread, "q1")
    result = time_out(world, chain(gate=lambda _: {"log": [ask("q1")]}, pay=does("pay")), thread)
    assert (result.cause, world.effects(thread), list(world.ids(thread))) == ("not_taken", [], ["a"])


def test_a_handoff_to_the_parent_does_not_get_round_the_question(world):
    def graph(gate):
        return chain(sub=chain(gate=gate).compile()).add_node("pay", does("pay"))

    thread = start(world, graph(asks("a")))
    result = time_out(world, graph(lambda _: Command(graph=Command.PARENT, goto="pay")), thread)
    assert ("ended without reading the answer" in result.detail, world.effects(thread)) == (True, [])


def test_a_caller_that_swallows_the_nodes_error_cannot_go_on_to_a_tool(world):
    inner, pay = chain(gate=raises).compile(), tool("pay", description="Pay.")(lambda: effect("pay"))

    def call(state):
        with suppress(ValueError):
            inner.invoke({})
        pay.invoke({})

    thread = start(world, chain(call=call))
    assert (time_out(world, chain(call=call), thread).outcome, world.effects(thread)) == ("failed", [])


def test_a_node_that_swallows_our_stop_is_not_stored_as_finished(world):
    inner = chain(pay=does("pay")).compile()

    def call(state):
        with suppress(Exception):
            inner.invoke({})
        return {"log": ["went on"]}

    graph = chain(gate=asks("a"), call=call)
    thread = start(world, graph)
    assert time_out(world, graph, thread, interrupt_before=("pay",)).outcome == "done"
    assert (world.state(thread)["log"], world.effects(thread)) == (["a=timeout"], ["a=timeout"])


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.slow_after_first
def test_a_parallel_question_is_not_run_past(world, call):
    def with_b(gate):
        return parallel(a=asks("a"), b=chain(gate=gate, pay=does("pay")).compile())

    thread = start(world, with_b(asks("b")))
    before = world.stored(thread)
    assert time_out(world, with_b(skips), thread, call=call).cause == "not_taken"
    assert (world.stored(thread), "pay" in world.effects(thread)) == (before, False)


def test_a_branch_that_has_not_begun_starts_only_after_the_answer_is_taken(world):
    def slow(gate):
        return lambda state: time.sleep(0.2) or gate(state)

    for gate, effects in ((skips, []), (asks("a"), ["a=timeout", "pay"])):
        thread = start(world, parallel(a=asks("a"), b=lambda _: {"log": ["b"]}))
        world.sql("DELETE FROM checkpoint_writes WHERE thread_id = %s AND task_path LIKE '%%, b'", thread)
        world.backdate(thread, "1h")
        time_out(world, parallel(a=slow(gate), b=does("pay")), thread)
        assert world.effects(thread) == effects


def test_the_run_that_starts_such_a_branch_does_not_run_an_open_questions_node_again(world):
    def slow(state):
        time.sleep(0.2)
        return asks("a")(state)

    def other(state):
        effect("entered")
        return asks("c")(state)

    thread = start(world, parallel(a=asks("a"), b=lambda _: {"log": ["b"]}, c=other))
    world.sql("DELETE FROM checkpoint_writes WHERE thread_id = %s AND task_path LIKE '%%, b'", thread)
    world.backdate(thread, "1h")
    assert time_out(world, parallel(a=slow, b=does("pay"), c=other), thread).outcome == "done"
    assert (world.effects(thread), list(world.ids(thread))) == (["entered", "entered", "a=timeout", "pay"], ["c"])


def numbers_only(old, new):
    return old + int(new)


class Counted(TypedDict, total=False):
    count: Annotated[int, numbers_only]


class Typed(BaseModel):
    count: int = 0


@pytest.mark.parametrize("schema", [Counted, Typed])
@pytest.mark.parametrize("written_by", ["the update", "a close", "the node", "the last node"])
@pytest.mark.slow_after_first
def test_a_value_that_the_state_cannot_take_is_never_stored(world, schema, written_by):
    def gate(state):
        return {"count": interrupt({"q": "a"})}

    nodes = [gate] if written_by == "the last node" else [gate, ("after", lambda _: {})]
    graph = StateGraph(schema).add_sequence(nodes).add_edge(START, "gate")
    thread = start(world, graph, {"count": 1})
    before = world.stored(thread)
    order = {
        "the update": {"answer": 0, "update": {"count": "many"}},
        "a close": {"means": "expire", "close": True, "update": {"count": "many"}},
    }.get(written_by, {"answer": "many"})
    result = time_out(world, graph, thread, **order)
    assert (result.outcome, world.stored(thread)) == ("failed" if "node" in written_by else "refused", before)
    world.answer(thread, "a", 5)
    assert world.state(thread)["count"] in (5, 6)


def test_a_value_that_the_saver_cannot_store_leaves_the_question_to_a_person(world):
    graph = chain(gate=lambda _: {"note": threading.Lock() if ask("a") == "a=timeout" else "yes"})
    thread = start(world, graph)
    assert time_out(world, graph, thread).outcome == "failed"
    world.graph = world.guard(world.graph)
    assert world.answer(thread, "a")["note"] == "yes"


def test_two_nodes_that_write_one_plain_key_do_not_break_the_thread(world):
    graph = parallel(a=lambda _: {"note": ask("a")}, b=lambda _: {"note": "b"})
    thread = start(world, graph)
    assert time_out(world, graph, thread).outcome == "failed"
    assert world.state(thread)["note"] == "b"


def pause_ahead(world, monkeypatch, lead):
    """A thread from an agent whose clock is ahead."""
    with monkeypatch.context() as patch:
        now = time.time_ns
        patch.setattr(time, "time_ns", lambda: now() + int(lead.total_seconds() * 1e9))
        patch.setattr(checkpoint_ids, "_last_v6_timestamp", None)
        return start(world, agents.single)


@pytest.mark.parametrize("order", [{}, {"means": "expire", "close": True}])
@pytest.mark.slow_after_first
def test_a_timeout_waits_until_its_checkpoint_will_be_the_newest(world, monkeypatch, order):
    thread = pause_ahead(world, monkeypatch, timedelta(minutes=2))
    result = time_out(world, agents.single, thread, **order)
    assert (result.outcome, "clock" in result.detail, world.effects(thread)) == ("busy", True, [])
    now = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: now() + 121 * 10**9)
    monkeypatch.setattr(checkpoint_ids, "_last_v6_timestamp", None)
    assert time_out(world, agents.single, thread, **order).outcome == "done"
    assert world.graph.get_state(world.on(thread)).next == ()


def test_a_run_that_is_finished_after_a_crash_waits_for_the_clock_too(world, monkeypatch):
    thread = pause_ahead(world, monkeypatch, timedelta(minutes=2))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "check_clock", lambda _: None)
        patch.setattr(Run, "carry_out", mock.Mock(side_effect=KeyboardInterrupt))
        time_out(world, agents.single, thread)
    assert (time_out(world, agents.single, thread).outcome, world.effects(thread)) == ("busy", [])


def test_a_run_whose_checkpoint_is_not_the_newest_is_no_success(world, monkeypatch):
    thread = pause_ahead(world, monkeypatch, timedelta(minutes=2))
    monkeypatch.setattr(Run, "check_clock", lambda _: None)
    result = time_out(world, agents.single, thread)
    assert (result.outcome, "newest" in result.detail) == ("failed", True)
