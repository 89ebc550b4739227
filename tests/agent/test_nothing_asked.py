"""Answers that arrive when the tables show no question: after an edit, or at a breakpoint."""

import sys

import pytest
from langgraph.types import Command, interrupt
from pydantic import ValidationError

from sweeper import AlreadyDecided, GuardUnavailable
from tests import agents
from tests.agent.approvers import BARE, BY_ID, die_after_answering, say


def edit(world, thread):
    world.graph.update_state(world.on(thread), {"amount": 1})


def assert_refuses_bare_no(world, thread):
    with pytest.raises(AlreadyDecided, match="answered by lead"):
        say(world, thread, "no")


@pytest.mark.slow
def test_an_edit_without_the_guard_after_the_first_answer_does_not_let_a_rival_in(world, asked):
    thread, _ = asked
    die_after_answering(world, thread, BY_ID)
    agents.single.compile(checkpointer=world.saver).update_state(world.on(thread), {"amount": 1})
    assert_refuses_bare_no(world, thread)


@pytest.mark.parametrize("then", ["retry", "release"])
@pytest.mark.slow_after_first
def test_an_edit_before_the_first_answer_does_not_let_a_rival_in(world, asked, then):
    thread, _ = asked
    edit(world, thread)
    die_after_answering(world, thread, BARE)
    assert_refuses_bare_no(world, thread)
    with pytest.raises(AlreadyDecided):  # it would ask the question anew, under another id
        world.graph.invoke(None, world.on(thread))
    if then == "release":
        if "invoke(None)" in world.cli("release", thread, "--decision").out:  # if LangGraph had stored the answer
            assert world.graph.invoke(None, world.on(thread))["log"] == []
        assert say(world, thread, "no")["log"] == ["a=no", "after"]
    else:
        assert say(world, thread, "yes")["log"] == ["a=yes", "after"]
        assert_refuses_bare_no(world, thread)


@pytest.mark.parametrize("inner", [agents.single, agents.no_checkpointer])
@pytest.mark.slow_after_first
def test_an_answer_after_an_edit_stands_when_its_run_raises(world, inner):
    world.use(inner, guarded=True)
    edit(world, thread := world.pause())
    with world.fault("raise-a=yes"), pytest.raises(ValueError, match="secret"):
        say(world, thread, "yes", "lead")
    assert_refuses_bare_no(world, thread)


def test_another_answer_after_a_repair_is_audited_and_the_first_is_no_success(world, asked):
    thread, question = asked
    with world.fault("raise-a=yes"), pytest.raises(ValueError, match="secret"):
        say(world, thread, {question: "yes"}, "lead")
    world.cli("release", thread, "--decision")
    edit(world, thread)
    world.graph.invoke(None, world.on(thread))
    assert say(world, thread, "no")["log"] == ["a=no", "after"]
    assert world.story()[2:4] == ["answer withdrawn", "release done"]
    story = [(entry.outcome, entry.actor, entry.answer) for entry in world.audit()]
    assert story == [("answered", "lead", "yes"), ("failed", "lead", None), *story[2:4], ("answered", "deputy", "no")]


def test_repairing_the_state_for_a_later_node_makes_the_answer_a_success(world):
    world.use(agents.fragile, guarded=True)
    with pytest.raises(ZeroDivisionError):
        world.answer(thread := world.pause({"amount": 0}), "a")
    edit(world, thread)
    world.graph.invoke(None, world.on(thread))
    assert world.story() == ["answer answered", "answer failed", "answer done"]


def test_a_client_may_edit_before_a_validation_loop_until_it_has_taken_an_answer(world):
    def gate(state):
        while (answer := interrupt("a number", response_schema=int)) < 0:
            pass
        return {"note": answer}

    world.use(agents.chain(gate=gate), guarded=True)
    edit(world, thread := world.pause())
    with pytest.raises(ValidationError):
        say(world, thread, "many")
    edit(world, thread)
    say(world, thread, -1)
    with pytest.raises(GuardUnavailable, match="update_state would lose"):
        edit(world, thread)
    for answer in (-2, 3):
        state = say(world, thread, answer)
    assert (state["note"], [entry.answer for entry in world.audit()]) == (3, ["many", None, -1, -2, 3])


@pytest.mark.parametrize("by_id", [True, False])
@pytest.mark.slow_after_first
def test_answers_that_name_the_checkpoint_before_an_edit_exclude_each_other(world, asked, by_id):
    thread, question = asked
    pinned = world.on(thread, actor="lead")
    pinned["configurable"] |= world.graph.get_state(pinned).config["configurable"]
    edit(world, thread)
    yes, no = (Command(resume={question: answer} if by_id else answer) for answer in ("yes", "no"))
    world.graph.invoke(yes, pinned)
    with pytest.raises(AlreadyDecided, match="answered by lead"):
        world.graph.invoke(no, pinned)
    assert (world.effects(thread), world.story()) == (["a=yes", "after"], ["answer answered"])


def test_an_answer_without_an_id_releases_a_breakpoint_that_only_the_last_call_named(world):
    world.use(agents.gated, guarded=True)
    world.graph.invoke(Command(resume="yes"), world.on(thread := world.pause()), interrupt_before=["pay"])
    assert say(world, thread, "go")["log"] == ["a=yes", "pay"]


def test_an_answer_without_an_id_releases_the_graphs_breakpoint_after_a_run_that_failed(world):
    unguarded = world.use(agents.gated, interrupt_before=["pay"])
    world.use(agents.gated, guarded=True, interrupt_before=["pay"])
    with world.fault("raise-a=yes"), pytest.raises(ValueError, match="secret"):
        world.answer(thread := world.pause())
    unguarded.invoke(None, world.on(thread))
    assert say(world, thread, "go")["log"] == ["a=yes", "pay"]


def test_the_release_of_a_breakpoint_stands_once_a_node_has_started(world):
    world.use(agents.chain(pay=lambda _: sys.exit()), guarded=True, interrupt_before=["pay"])
    thread = world.pause()
    with pytest.raises(SystemExit):  # for which LangGraph stores no error
        world.graph.invoke(None, world.on(thread))
    assert world.story() == ["answer answered", "answer failed"]
