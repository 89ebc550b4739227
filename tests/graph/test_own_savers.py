"""A run's view of a saver works as the saver does, even if a service has subclassed or patched it for tracing."""

import asyncio
import copy
import sys
from functools import partial

import pytest
from langgraph.types import Command
from pydantic import BaseModel

from sweeper import guard
from tests import agents, direct
from tests.direct import CALLS, start, time_out


def subclassed(saver, calls):
    class Older(type(saver)):
        def put_writes(self, config, writes, task_id):  # LangGraph passes `task_path` only to a saver that takes it
            calls.append("put_writes")
            super().put_writes(config, writes, task_id)

    twin = copy.copy(saver)
    twin.__class__ = Older
    return twin


def patched(saver, calls):
    def traced(name):
        return lambda *args: calls.append(name) or getattr(saver, name)(*args)

    twin = copy.copy(saver)
    twin.get_tuple, twin.put, twin.put_writes = map(traced, ["get_tuple", "put", "put_writes"])
    return twin


each_way = pytest.mark.parametrize("customized", [subclassed, patched])


@each_way
@pytest.mark.slow_after_first
def test_a_guarded_answer_is_stored_by_the_services_own_method(world, customized):
    thread, calls = start(world, agents.form), []
    graph = world.guard(agents.form.compile(checkpointer=customized(world.saver, calls)))
    graph.invoke(Command(resume="yes"), world.on(thread))
    assert (list(world.ids(thread)), "put_writes" in calls) == (["q2"], True)


@each_way
@pytest.mark.slow_after_first
def test_a_timeout_is_still_provisional(world, customized):
    thread = start(world, agents.chain(gate=agents.asks("a"), pay=agents.does("pay")))
    world.saver = customized(world.saver, [])
    skipping = agents.chain(gate=lambda state: {"log": ["skipped"]}, pay=agents.does("pay"))
    assert time_out(world, skipping, thread).cause == "not_taken"
    assert (world.effects(thread), list(world.ids(thread))) == ([], ["a"])


@each_way
@pytest.mark.slow_after_first
def test_a_timeout_does_not_hand_a_stored_answer_to_the_next_question(world, customized):
    world.answer(thread := start(world, agents.form))
    world.saver = customized(world.saver, [])
    assert time_out(world, agents.form, thread, "q2").outcome == "done"
    assert list(world.ids(thread)) == ["q3"]


def test_a_sync_subgraph_on_a_patched_async_saver_stores_nothing_early(world, monkeypatch):
    def calling(gate):
        inner = agents.chain(gate=gate).compile()
        return agents.chain(call=lambda state: inner.invoke({}))

    thread, saver = start(world, calling(agents.asks("a"))), patched(direct.async_saver(world), [])
    monkeypatch.setattr(direct, "async_saver", lambda world: saver)
    before = world.stored(thread)
    result = time_out(world, calling(lambda state: agents.ask("a") / 0), thread, call="ainvoke")
    assert (result.outcome, world.stored(thread)) == ("failed", before)


def test_a_sync_saver_that_was_given_async_methods_takes_a_guarded_answer(world):
    thread, saver = start(world, agents.form), copy.copy(world.saver)
    for name in ("get_tuple", "put", "put_writes"):
        setattr(saver, f"a{name}", partial(asyncio.to_thread, getattr(saver, name)))
    graph = world.guard(agents.form.compile(checkpointer=saver))
    asyncio.run(graph.ainvoke(Command(resume="yes"), world.on(thread)))
    assert list(world.ids(thread)) == ["q2"]


class Invoice(BaseModel):
    number: int


def test_a_patched_saver_does_not_hide_a_class_that_cannot_be_loaded(world, monkeypatch):
    thread = start(world, agents.single, {"note": Invoice(number=1)})
    monkeypatch.delattr(sys.modules[__name__], "Invoice")
    world.saver = patched(world.saver, [])
    assert time_out(world, agents.single, thread).cause == "wrong_graph"


@pytest.mark.every_store
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.slow_after_first
def test_the_question_after_a_timeout_is_stored_with_its_node(world, call):
    graph = agents.chain(one=agents.asks("a"), two=agents.asks("b"))
    time_out(world, graph, thread := start(world, graph), call=call)
    assert [wait.node for wait in world.waits(thread)] == ["two"]


def test_a_node_can_update_the_state_of_its_subgraph(world):
    inner = agents.chain(work=agents.does("work")).compile(checkpointer=True)

    def edits(state, config):
        inner.invoke({}, config)
        inner.update_state(config, {"note": 1}, as_node="work")  # which passes the saver an argument by name
        return {}

    graph = agents.chain(gate=agents.asks("a"), edits=edits, after=agents.does("after"))
    timed_out, answered = start(world, graph), start(world, graph)
    time_out(world, graph, timed_out)
    guard(world.graph, world.dsn).invoke(Command(resume="yes"), world.on(answered))
    assert [world.effects(thread)[-1] for thread in (timed_out, answered)] == ["after", "after"]
