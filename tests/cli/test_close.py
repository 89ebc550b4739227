"""`sweeper close` clears an old backlog, and touches nothing else."""

from contextlib import nullcontext

import pytest
from langgraph.types import Command

from sweeper import AlreadyDecided
from sweeper.base.model import Order
from sweeper.cli.operating import operator
from sweeper.decisions import transitions
from sweeper.engine.closing import BulkClosing
from tests import agents, chat_agents
from tests.world import ROOT, policy, reject, remind

CLOSE = ("close", "--reason", "from before the sweeper", "--yes")


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_old_waits_are_shown_and_then_closed_and_counted_apart(world):
    world.use(agents.gated, guarded=True)
    world.configure(policy(remind(), match={"type": "another"}), graph="gated")
    old, new = world.pause(), world.pause()
    world.backdate(old, "90d")
    shown = world.cli(*CLOSE[:-1], "--older-than", "30d")
    assert (shown.code, old in shown.out, new in shown.out, len(world.waits(old))) == (1, True, False, 1)
    question = world.ids(old)["a"]
    assert [world.cli(*CLOSE, "--older-than", "30d").out.split("\n")[-2] for _ in range(2)] == [
        "Closed 1 of 1 threads.",
        "No wait fits these filters.",
    ]
    assert (world.waits(old), len(world.waits(new)), world.effects(old)) == ((), 1, [])
    (entry,) = world.audit(old)
    assert (entry.action, entry.outcome, entry.actor, entry.detail) == ("close", "closed", operator(), CLOSE[2])
    assert [(row["other"], row["timed_out"]) for row in world.cli("report", "--json").json] == [(1, 0)]
    with pytest.raises(AlreadyDecided, match="closed"):
        world.graph.invoke(Command(resume={question: "yes"}), world.on(old))


def test_a_tool_call_gets_its_reply(world):
    world.configure(policy(remind()), graph={"import": f"{ROOT}/tests/chat_agents.py:batched"})
    world.graph = chat_agents.batched(world.saver)
    thread = world.pause({"messages": [("user", "A1")]})
    assert (world.cli(*CLOSE).code, world.state(thread)["messages"][-1].type, world.effects(thread)) == (0, "tool", [])


@pytest.mark.parametrize("why", ["another wait", "on hold", "decided", "no guard", "would drop"])
@pytest.mark.slow_after_first
def test_what_is_left_alone(office, world, why):
    office.for_graph("either_pays", remind("0s", notify="out", to="assignee"))
    thread = world.pause()
    world.run()
    if why == "on hold":
        world.cli("hold", thread, "--for", "1d", "--reason", "a dispute")
    elif why == "decided":
        office.submit(office.link())
    elif why == "no guard":
        world.settings["graphs"]["g"]["guard"] = True
        world.write_configuration()
    elif why == "would drop":
        world.answer(thread, "a")
    before, ran = world.stored(thread), world.cli(*CLOSE, *["--node", "a"] * (why == "another wait"))
    assert (ran.code, why in ran.out, world.stored(thread)) == (1, True, before)


def test_a_question_that_was_asked_after_the_list_is_not_closed(world, monkeypatch):
    world.use(agents.two_stages)
    world.configure(policy(remind()), graph="two_stages")
    thread, run = world.pause(), BulkClosing.run
    monkeypatch.setattr(BulkClosing, "run", lambda *arguments: world.answer(thread) and run(*arguments))
    assert ("has changed" in world.cli(*CLOSE).out, list(world.ids(thread))) == (True, ["finance"])


def test_a_close_that_was_cut_short_is_finished_by_the_next(world):
    world.use(agents.single)
    world.configure(policy(reject("9d"), match={"type": "another"}), graph="single")
    thread = world.pause()
    world.run()
    order = Order(*world.waits(thread)[0].key, "expire", "", "g", close=True, closed_by="operator", reason="old")
    with world.ledger.decisions.lock(thread) as lock:
        transitions.begin_timeout(world.ledger, lock, world.source().read([thread])[0], [order])
    assert world.cli(*CLOSE, "--state", "waiting").code == 0
    assert (world.waits(thread), world.story()) == ((), ["close closed"])


@pytest.mark.parametrize("has_finished", [True, False])
@pytest.mark.slow_after_first
def test_a_timeout_that_comes_first_is_neither_counted_as_closed_nor_run(world, monkeypatch, has_finished):
    world.use(agents.single)
    world.configure(policy(reject("1h")), graph="single")
    thread, group = world.pause(), BulkClosing._group
    world.run()

    def overtaken(*arguments):
        found = group(*arguments)
        with nullcontext() if has_finished else world.fault("raise-after"):
            world.advance("1h")
        return found

    monkeypatch.setattr(BulkClosing, "_group", overtaken)
    ran = world.cli(*CLOSE)
    assert (ran.code, "Closed 0 of 1" in ran.out, "was answered or has changed" in ran.out) == (1, True, True)
    assert world.effects(thread) == ["a=timeout", "after"]


@pytest.mark.parametrize("option", ["--assignee", "--type", "--node", "--thread"])
def test_an_empty_filter_closes_nothing(world, option):
    world.configure(policy(remind(), assignee="{{ payload.to }}"), graph="anything")
    thread = world.ask({"type": "x"})
    assert (world.cli(*CLOSE, option, "").code, len(world.waits(thread))) == (2, 1)
