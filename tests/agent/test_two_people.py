"""One approver says yes, something goes wrong, and another says no."""

import asyncio
import dataclasses
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.func import entrypoint, task
from langgraph.types import Command, RetryPolicy, interrupt
from pydantic import ValidationError

from sweeper import AlreadyDecided, UnknownQuestion, guard
from sweeper.agent import resuming
from tests import agents
from tests.agent.approvers import BARE, BY_ID, assert_refuses_no, die_after_answering, say
from tests.direct import on_saver
from tests.servers import eventually


@pytest.mark.parametrize("label", [BY_ID, BARE])
@pytest.mark.every_store
@pytest.mark.slow
def test_if_a_persons_process_dies_neither_the_timeout_nor_a_rival_gives_another_answer(world, asked, label):
    thread, question = asked
    die_after_answering(world, thread, label)
    assert world.cli("list", "--json").json == []  # for ten minutes, it looks like any answer that is running
    assert_refuses_no(world, thread, question)
    with pytest.raises(AlreadyDecided, match="sweeper release"):
        world.graph.invoke(Command(goto="after"), world.on(thread))
    with pytest.raises(UnknownQuestion):
        world.graph.invoke(Command(resume={"0" * 32: "no"}, goto="after"), world.on(thread))
    world.advance("2h")
    assert (world.effects(thread), world.attention()) == (["a=yes"], {"stuck": 1})
    assert [row["detail"] for row in world.cli("list", "--json").json] == ["it was answered, and the run has not ended"]
    say(world, thread, {question: "yes"})
    assert world.effects(thread) == ["a=yes", "a=yes", "after"]


@pytest.mark.parametrize("label", [BY_ID, BARE])
@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
@pytest.mark.slow_after_first
def test_a_client_that_disconnects_has_answered(world, asked, label, durability):
    thread, question = asked
    yes = Command(resume={question: "yes"} if label else "yes")
    stream = world.graph.stream(yes, world.on(thread, actor="lead"), stream_mode="updates", durability=durability)
    assert next(stream) == {"gate": {"log": ["a=yes"]}}
    stream.close()
    assert_refuses_no(world, thread, question)
    assert world.graph.invoke(yes, world.on(thread))["log"] == ["a=yes", "after"]
    assert_refuses_no(world, thread, question)


def test_a_retry_without_an_id_does_not_answer_the_question_after_it(world):
    world.use(agents.two_stages, guarded=True)
    stream = world.graph.stream(Command(resume="yes"), world.on(thread := world.pause()), stream_mode="updates")
    next(stream)
    stream.close()
    world.answer(thread)
    assert (world.effects(thread), list(world.ids(thread))) == (["manager=yes"], ["finance"])


def test_an_async_run_that_is_cancelled_in_its_node_has_answered(world, asked):
    thread, question = asked

    async def main():
        async with AsyncPostgresSaver.from_conn_string(world.dsn) as saver:
            graph = guard(agents.single.compile(checkpointer=saver), world.dsn)
            run = asyncio.create_task(graph.ainvoke(Command(resume={question: "yes"}), world.on(thread, actor="lead")))
            with world.fault("hang-a=yes"):
                await asyncio.to_thread(eventually, lambda: world.effects(thread))
                run.cancel()
                await asyncio.gather(run, return_exceptions=True)

    asyncio.run(main())
    assert_refuses_no(world, thread, question)


def test_a_node_that_outlives_its_cancelled_run_cannot_read_the_withdrawn_answer(world):
    builder = agents.chain(gate=lambda state: agents.effect("prepare") or agents.asks("a")(state))
    world.use(builder, guarded=True)
    question = world.ids(thread := world.pause())["a"]

    async def main():
        async with AsyncPostgresSaver.from_conn_string(world.dsn) as saver:
            graph = guard(builder.compile(checkpointer=saver), world.dsn)
            with world.fault("hang-prepare"):
                run = asyncio.create_task(graph.ainvoke(Command(resume={question: "yes"}), world.on(thread)))
                await asyncio.to_thread(eventually, lambda: len(world.effects(thread)) == 2)
                run.cancel()
                await asyncio.gather(run, return_exceptions=True)

    asyncio.run(main())  # which waits for the node's thread
    say(world, thread, {question: "no"})
    assert [effect for effect in world.effects(thread) if effect != "prepare"] == ["a=no"]


def test_a_run_whose_lock_is_cut_has_answered(world, asked):
    thread, question = asked
    with ThreadPoolExecutor() as pool, world.fault("hang-a=yes"):
        first = pool.submit(say, world, thread, {question: "yes"}, "lead")
        eventually(lambda: world.effects(thread))
        world.cut_lock()
        assert_refuses_no(world, thread, question)
    assert first.result()["log"] == world.effects(thread) == ["a=yes", "after"]


def test_the_ledger_itself_refuses_an_answer_that_was_admitted_before_its_lock_was_cut(world, asked, monkeypatch):
    thread, question = asked
    admit = resuming.admit

    def overtaken(*arguments):
        monkeypatch.undo()
        world.cut_lock()
        admission = admit(*arguments)
        say(world, thread, {question: "yes"}, "lead")
        return admission

    monkeypatch.setattr(resuming, "admit", overtaken)
    with pytest.raises(AlreadyDecided, match="answered by lead"):
        say(world, thread, {question: "no"})
    assert (world.effects(thread), world.story()) == (["a=yes", "after"], ["answer answered"])


def test_naming_the_questions_checkpoint_is_no_way_round_but_time_travel_asks_anew(world, asked):
    thread, question = asked
    pinned = world.graph.get_state(world.on(thread)).config
    pinned["configurable"] |= world.on(thread)["configurable"]
    say(world, thread, {question: "yes"}, "lead")
    for resume in ({question: "no"}, "no"):
        with pytest.raises(AlreadyDecided):
            world.graph.invoke(Command(resume=resume), pinned)
    world.graph.invoke(None, pinned)
    assert world.answer(thread, "a", "no")["log"] == ["a=no", "after"]


def checked(state):
    return {"note": interrupt({"type": "approval"}, response_schema=agents.Verdict).approved}


@entrypoint()
def checked_in_a_task(state):
    return task(checked)(state).result()


@pytest.mark.parametrize("by_id", [True, False])
@pytest.mark.parametrize(
    "graph", [agents.with_schema, agents.chain(sub=agents.with_schema.compile()), checked_in_a_task]
)
@pytest.mark.slow_after_first
def test_an_answer_that_does_not_fit_the_schema_can_be_corrected(world, graph, by_id):
    world.graph = world.guard(on_saver(graph, world.saver))
    (wait,) = world.waits(thread := world.pause())
    with pytest.raises(ValidationError):
        say(world, thread, {wait.interrupt_id: "yes"} if by_id else "yes")
    assert say(world, thread, {wait.interrupt_id: {"approved": False}})["note"] is False
    assert world.story() == ["answer answered", "answer withdrawn", "answer answered"]


def test_an_answer_that_no_node_has_read_gives_way_to_another(world):
    world.use(agents.chain(gate=lambda state: agents.effect("prepare") or agents.asks("a")(state)), guarded=True)
    raised, closed = world.pause(), world.pause()
    with world.fault("raise-prepare"), pytest.raises(ValueError, match="secret"):
        world.answer(raised, "a")
    stream = world.graph.stream(Command(resume={world.ids(closed)["a"]: "yes"}), world.on(closed), stream_mode="values")
    next(stream)
    stream.close()
    assert world.answer(raised, "a", "no")["log"] == world.answer(closed, "a", "no")["log"] == ["a=no"]


def test_a_retry_that_no_node_reads_does_not_withdraw_the_first_try(world, asked):
    thread, question = asked
    die_after_answering(world, thread, BY_ID)
    with pytest.raises(ValueError, match="recursion_limit"):
        world.graph.invoke(Command(resume={question: "yes"}), {**world.on(thread, actor="lead"), "recursion_limit": -1})
    assert_refuses_no(world, thread, question)


def _fails_earlier_each_time():
    tries = iter([False, False, True])

    def gate(state):
        if next(tries):
            raise ConnectionError
        agents.asks("a")(state)
        raise ConnectionError

    retry = RetryPolicy(initial_interval=0.01, max_attempts=2)
    return agents.StateGraph(agents.State).add_node("gate", gate, retry_policy=retry).add_edge(agents.START, "gate")


def test_an_answer_stands_if_any_try_of_a_retry_policy_has_read_it(world):
    world.use(_fails_earlier_each_time(), guarded=True)
    question = world.ids(thread := world.pause())["a"]
    with pytest.raises(ConnectionError):
        say(world, thread, {question: "yes"}, "lead")
    assert (world.effects(thread), list(world.ids(thread))) == (["a=yes"], ["a"])  # the tables show no answer
    assert_refuses_no(world, thread, question)


def test_an_answer_stands_if_a_graph_without_checkpoints_may_have_read_it(world):
    world.use(agents.no_checkpointer, guarded=True)
    question = world.ids(thread := world.pause())["a"]
    with world.fault("raise-a=yes"), pytest.raises(ValueError, match="secret"):
        say(world, thread, "yes", "lead")
    assert_refuses_no(world, thread, question)


def test_an_answer_that_a_graph_without_checkpoints_finds_invalid_can_be_corrected(world):
    world.use(agents.chain(sub=agents.with_schema.compile(checkpointer=False)), guarded=True)
    with pytest.raises(ValidationError):
        say(world, thread := world.pause(), "yes")
    assert say(world, thread, {"approved": False})["note"] is False


def test_objects_of_different_classes_are_different_answers(world, asked):
    thread, question = asked
    approve, deny = (dataclasses.make_dataclass(name, ["note"]) for name in ("Approve", "Deny"))
    say(world, thread, {question: [approve("")]})
    say(world, thread, {question: [approve("")]})
    with pytest.raises(AlreadyDecided):
        say(world, thread, {question: [deny("")]})
