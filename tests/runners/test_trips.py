"""An answer that the graph reads as a yes leaves no way to the forbidden node, with or without the guard."""

import pytest
from langgraph.types import Command

from sweeper import AlreadyDecided
from sweeper.base.model import Order
from sweeper.graph.closing import Closing
from tests import agents
from tests.direct import on_saver
from tests.runners.children import crashes, local_runner
from tests.world import NO, policy, reject

AT_ONCE = ["truthy", "truthy_nested", "truthy_tasks", "truthy_within_the_node", "truthy_with_sibling", "truthy_send"]
AT_ONCE += ["truthy_two_hops", "truthy_into_subgraph", "truthy_joined"]
FURTHER_ON = ["truthy_later", "truthy_later_inside", "truthy_later_with_sibling", "truthy_outside_with_sibling"]
FURTHER_ON += ["truthy_before_a_breakpoint", "truthy_inside_before_a_breakpoint"]


def tripped(world, name, guarded=False, **more):
    """The thread that has tripped, its rows from before, and one whose timeout the halt has kept from running."""
    graph = on_saver(getattr(agents, name), world.saver)
    world.graph = world.guard(graph) if guarded else graph
    rules = policy(reject(never_run=["pay"], **more), match={"payload.q": "a"})
    world.configure(rules, graph={"import": f"tests.agents:{name}", "repeatable": False})
    first, second = world.pause(), world.pause()
    before = world.stored(first)
    world.advance("1h")
    world.restart()
    world.advance("1h")
    assert world.attention() == {"tripped": 1, "halted": 1}
    assert (world.story(first).count("reject tripped"), world.story(second)) == (1, [])
    return first, before, second


@pytest.mark.parametrize("name", AT_ONCE)
@pytest.mark.slow_after_first
def test_if_the_asking_step_leads_there_nothing_is_stored(world, name):
    thread, before, _ = tripped(world, name)
    assert world.stored(thread) == before
    world.graph.invoke(None, world.on(thread))
    assert ("a" in world.ids(thread), world.effects(thread)) == (True, [])


def test_a_person_can_then_answer_through_the_guard(world):
    thread, *_ = tripped(world, "truthy", guarded=True)
    world.answer(thread, "a", False)
    world.run()
    assert (world.story(thread), world.attention()) == (["reject tripped", "answer answered"], {"halted": 1})


def test_such_a_wait_is_neither_closed_nor_tried_again_until_an_operator_retries(world):
    thread, before, other = tripped(world, "truthy", otherwise="close")
    rules = policy(reject(answer=False, never_run=["pay"], otherwise="close"))
    world.configure(rules, graph={"import": "tests.agents:truthy", "repeatable": False})
    assert world.cli("unpause", "p").code == 0
    world.advance("1h")
    assert (world.story(other), world.stored(thread), world.attention()) == (["reject done"], before, {"tripped": 1})
    assert world.cli("retry", thread).code == 0
    world.run()
    assert (world.story(thread)[-1], world.state(thread)["note"], world.attention()) == ("reject done", False, {})


@pytest.mark.parametrize("name", FURTHER_ON)
@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_after_a_trip_further_on_no_resume_starts_the_node(world, name):
    thread, *_ = tripped(world, name)
    for given in (None, Command(resume=False), Command(resume=True), Command(update={"log": ["x"]})):
        world.graph.invoke(given, world.on(thread))
    assert (world.effects(thread)[-1], world.ids(thread)) == ("prepare", {})
    assert (world.cli("release", thread).err, world.attention()) == ("", {"halted": 1})
    assert list(world.ids(world.pause(thread=thread)))[:1] in (["a"], ["b"])


beside_shipping = agents.parallel(sub=agents.truthy_later.compile(), b=agents.asks("b"))
beside_shipping.add_node("ship", agents.does("ship")).add_edge("b", "ship")


def test_a_close_after_a_trip_names_the_other_work_that_it_has_dropped(world):
    world.use(beside_shipping)
    world.configure(policy(reject(never_run=["pay"])), graph={"import": f"{__name__}:beside_shipping"})
    world.answer(thread := world.pause(), "b")
    world.advance("1h")
    assert world.ledger.reports.alarms(thread)[0].detail.endswith("That has also dropped: ship")


def test_the_guard_bars_a_thread_that_could_not_be_closed(world, monkeypatch):
    monkeypatch.setattr(Closing, "store", lambda _: 1 / 0)
    world.use(agents.truthy_later, guarded=True)
    thread = world.pause()
    order = Order(thread, world.ids(thread)["a"], 0, "reject", "p", "g", NO, never_run=("pay",))
    assert "stands before it" in local_runner(world, "truthy_later").carry_out([order]).detail
    with pytest.raises(AlreadyDecided, match="never run"):
        world.graph.invoke(None, world.on(thread))


@pytest.mark.parametrize("name", [FURTHER_ON[0], *FURTHER_ON[2:5]])
@pytest.mark.slow
def test_a_kill_at_any_stage_still_ends_in_a_trip_and_a_closed_run(world, name):
    def order_for(thread):
        repeatable = ("gate", "prepare", "sub")
        return Order(thread, world.ids(thread)["a"], 0, "reject", "p", "g", NO, None, ("pay",), repeatable=repeatable)

    for thread, (decision,) in crashes(world, name, order_for):
        world.graph.invoke(None, world.on(thread))
        assert (decision.state, "pay" in world.effects(thread), world.ids(thread)) == ("tripped", False, {}), thread
