"""A timeout's run whose lock is cut while it is alive, so that another attempt takes it for dead."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest
from langgraph.types import Command

from sweeper import AlreadyDecided
from sweeper.base.model import Order, Outcome
from sweeper.decisions import transitions
from sweeper.decisions.carrying_out import LocalRunner
from sweeper.graph.handle import GraphHandle
from sweeper.graph.options import Options
from tests import agents
from tests.direct import time_out
from tests.servers import eventually
from tests.world import NO


@contextmanager
def cut_off(world, builder):
    """Gives a thread whose timeout hangs in the asking node without its lock, and that attempt's future."""
    world.use(builder, guarded=True)
    thread = world.pause()
    with ThreadPoolExecutor() as pool, world.fault("hang-a=timeout"):
        attempt = pool.submit(time_out, world, builder, thread)
        eventually(lambda: world.effects(thread))
        world.cut_lock()
        yield thread, attempt


def test_it_finishes_if_nobody_has_taken_its_decision(world):
    with cut_off(world, agents.single) as (thread, attempt):
        pass
    assert (attempt.result().outcome, world.effects(thread)) == (Outcome.DONE, ["a=timeout", "after"])


def test_it_stores_nothing_once_a_later_attempt_has_let_a_person_answer(world):
    with cut_off(world, agents.single) as (thread, attempt):
        with world.fault("raise-a=timeout"):
            assert time_out(world, agents.single, thread).outcome is Outcome.FAILED
        world.answer(thread, "a")
    assert attempt.result().outcome is Outcome.BUSY
    assert (world.state(thread)["log"], world.effects(thread).count("after")) == (["a=yes", "after"], 1)


def test_a_later_attempt_that_fails_does_not_take_back_what_the_first_has_stored(world, monkeypatch):
    for check in ("confirm", "before_write"):  # as if it had passed them just before the later one began
        monkeypatch.setattr(f"sweeper.decisions.carrying_out._Tenure.{check}", lambda *_: True)
    may_fail, is_running = threading.Event(), threading.Event()

    def failing(state):
        is_running.set()
        assert not may_fail.wait(30)

    with ThreadPoolExecutor() as pool, cut_off(world, agents.single) as (thread, _), world.fault("hang-after"):
        yes = Command(resume={world.ids(thread)["a"]: "yes"})
        later = pool.submit(time_out, world, agents.chain(gate=failing, after=agents.does("after")), thread)
        assert is_running.wait(30)
        (world.folder / "hang-a=timeout").unlink()
        eventually(lambda: "after" in world.effects(thread))
        may_fail.set()
        assert later.result().outcome is Outcome.FAILED
        with pytest.raises(AlreadyDecided):
            world.graph.invoke(yes, world.on(thread))


def test_it_does_not_fork_the_thread_after_another_attempt_has_finished_its_run(world):
    graph = agents.chain(gate=agents.asks("a"), after=agents.does("after"), finance=agents.asks("finance"))
    faster = agents.chain(gate=agents.asks("a"), after=agents.does("again"), finance=agents.asks("finance"))
    world.use(graph, guarded=True)
    thread = world.pause()
    order = Order(*world.waits(thread)[0].key, "reject", "p", "g", NO, repeatable=("*",))

    def attempt(builder):
        handle = GraphHandle(builder.compile(checkpointer=world.saver))
        return LocalRunner(world.ledger, handle, lambda _: Options(), timedelta(minutes=1)).carry_out([order])

    with ThreadPoolExecutor() as pool, world.fault("hang-after"):
        first = pool.submit(attempt, graph)
        eventually(lambda: "after" in world.effects(thread))
        world.cut_lock()
        assert attempt(faster).outcome is Outcome.DONE
        world.answer(thread, "finance")
    assert (first.result().outcome, world.waits(thread)) == (Outcome.BUSY, ())


def test_a_decision_that_has_been_tried_again_since_it_was_read_is_not_taken_back(world):
    with cut_off(world, agents.single) as (thread, _):
        as_read = world.ledger.threads.read([thread])[1][0].unfinished
        transitions.retry(world.ledger, as_read)
        transitions.take_back(world.ledger, as_read)
        assert [(decision.state, decision.attempts) for decision in world.decisions(thread)] == [("running", 2)]
