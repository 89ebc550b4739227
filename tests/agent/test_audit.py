"""What the guard writes in the audit about people's answers."""

import pytest
from langgraph.types import Command

from tests import agents
from tests.world import policy, remind


def fail(world, thread, where):
    with world.fault(f"raise-{where}"), pytest.raises(ValueError, match="secret"):
        world.answer(thread, "a", actor="lead")


@pytest.mark.parametrize("where", ["a=yes", "after"])
@pytest.mark.parametrize("retry", ["by id", "bare", "none", "closed at the last chunk"])
@pytest.mark.slow_after_first
def test_a_retry_that_succeeds_is_shown_once(world, where, retry):
    world.use(agents.chain(gate=agents.asks("a"), after=agents.does("after"), more=agents.asks("b")), guarded=True)
    question = world.ids(thread := world.pause())["a"]
    fail(world, thread, where)
    given = {"by id": Command(resume={question: "yes"}), "bare": Command(resume="yes")}.get(retry)
    stream = world.graph.stream(given, world.on(thread))
    assert any("__interrupt__" in chunk for chunk in stream)
    stream.close() if retry.startswith("closed") else list(stream)
    assert [(entry.outcome, entry.actor) for entry in world.audit()] == [
        (outcome, "lead") for outcome in ("answered", "failed", "done")
    ]
    world.answer(thread, "b")
    assert world.story()[3:] == ["answer answered"]


def test_a_retry_that_fails_or_stops_halfway_is_no_success(world):
    world.use(agents.single, guarded=True)
    fail(world, thread := world.pause(), "a=yes")
    with world.fault("raise-a=yes"), pytest.raises(ValueError, match="secret"):
        world.graph.invoke(None, world.on(thread))
    stream = world.graph.stream(None, world.on(thread), stream_mode="values")
    assert any(chunk["log"] for chunk in stream)
    stream.close()
    assert world.story() == ["answer answered", "answer failed", "answer failed"]
    world.graph.invoke(None, world.on(thread))
    assert world.story()[-1] == "answer done"


def test_new_input_is_no_success_of_the_answer_that_it_replaced(world):
    world.use(agents.single, guarded=True)
    fail(world, thread := world.pause(), "after")
    world.pause(thread=thread)
    world.answer(thread, "a")
    assert world.story() == ["answer answered", "answer failed", "answer answered"]


@pytest.mark.parametrize("options", [{}, {"interrupt_before": ["one"]}, {"interrupt_after": ["three"]}])
@pytest.mark.slow_after_first
def test_carrying_on_after_an_edit_answers_nothing(world, options):
    builder = agents.chain(one=agents.does("1"), two=agents.does("2"), three=agents.does("3"))
    world.use(builder, guarded=True, **options)
    world.graph.update_state(world.on("t"), {"note": "edited"}, as_node="one")
    world.graph.invoke(None, world.on("t"))
    assert (world.effects("t"), world.story()) == (["2", "3"], [])


@pytest.mark.parametrize("known_from", ["before", "after", "subgraph", "call", "policy"])
@pytest.mark.slow_after_first
def test_releasing_a_breakpoint_is_an_answer(world, known_from):
    builder = agents.chain(prep=agents.does("prep"), pay=agents.does("pay"))
    compiled = {"before": {"interrupt_before": ["pay"]}, "after": {"interrupt_after": ["prep"]}}.get(known_from, {})
    builder = agents.chain(sub=builder.compile(interrupt_before=["pay"])) if known_from == "subgraph" else builder
    world.use(builder, guarded=True, **compiled)
    stop = {"interrupt_before": ["pay"]} if known_from in ("call", "policy") else {}
    world.graph.invoke({"log": []}, world.on("t"), **stop)
    if known_from == "policy":
        world.configure(policy(remind(), match={"type": "breakpoint", "node": "pay"}))
        world.run()
    world.graph.invoke(None, world.on("t"), **(stop if known_from == "call" else {}))
    assert (world.effects("t"), world.story()) == (["prep", "pay"], ["answer answered"])


def test_an_answer_without_an_id_after_an_edit_is_recorded_for_the_question_that_it_answers(world):
    world.use(agents.two_stages, guarded=True)
    world.configure(policy(remind()))
    world.answer(thread := world.pause(), value="first")
    finance = world.ids(thread)["finance"]
    world.run()
    world.graph.update_state(world.on(thread), {"note": "edited"})
    world.answer(thread, value="second")
    world.run()
    assert [(e.outcome, e.interrupt_id, e.answer) for e in world.audit()[1:]] == [("answered", finance, "second")]
