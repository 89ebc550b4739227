import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from unittest import mock

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from sweeper import AlreadyDecided, GuardUnavailable, guard, postgres
from sweeper.decisions import transitions
from tests import agents
from tests.direct import on_saver
from tests.servers import eventually
from tests.world import policy, reject, remind

EXPIRE = {"after": "1h", "action": "expire"}


def locks(world):
    return world.sql(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'"
    )[0][0]


@pytest.fixture
def late(world):
    """A thread whose manager has timed out, with the id that the manager was given."""
    world.use(agents.two_stages, guarded=True)
    world.configure(policy(reject(), match={"payload.q": "manager"}), graph="two_stages")
    thread = world.pause()
    manager = world.ids(thread)["manager"]
    world.advance("1h")
    return thread, manager


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_a_managers_late_yes_does_not_approve_for_finance(world, late):
    thread, manager = late
    finance = world.ids(thread)["finance"]
    for resume in ("yes", {manager: "yes"}, {manager: "yes", finance: "yes"}):
        with pytest.raises(
            AlreadyDecided, match=f'rejected by the sweeper \\(policy "p"\\) at 20.*{finance}'
        ) as raised:
            world.graph.invoke(Command(resume=resume), world.on(thread))
        assert (raised.value.actor, raised.value.action, raised.value.open_ids) == ("sweeper", "reject", (finance,))
    assert world.effects(thread) == ["manager=timeout"]
    world.answer(thread, "finance", actor="finance@example.com")
    assert world.effects(thread) == ["manager=timeout", "finance=yes", "pay"]
    world.run()
    assert [(e.action, e.actor, e.answer) for e in world.audit(thread)][1:] == [
        ("answer", "finance@example.com", "yes")
    ]


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_every_way_to_run_is_guarded(world, late):
    thread, _ = late
    yes, config = Command(resume="yes"), {**world.on(thread), "callbacks": [BaseCallbackHandler()]}
    graph = world.graph.with_config(tags=["copied"])
    assert isinstance(graph, CompiledStateGraph)
    for call in (graph.invoke, lambda *a: list(graph.stream(*a)), lambda given, c: graph.batch([given], c)):
        with pytest.raises(AlreadyDecided):
            call(yes, config)

    async def main():
        async def drain(chunks):
            return [chunk async for chunk in chunks]

        async with world.async_saver() as saver:
            graph = guard(agents.two_stages.compile(checkpointer=saver), world.dsn)
            for run in (
                graph.ainvoke(yes, config),
                drain(graph.astream(yes, config, stream_mode="messages")),
                drain(graph.astream_events(yes, config)),
                asyncio.to_thread(graph.invoke, yes, config),
            ):
                with pytest.raises(AlreadyDecided):
                    await run
            return await drain(graph.astream_events(Command(resume={world.ids(thread)["finance"]: "yes"}), config))

    assert asyncio.run(main())[-1]["data"]["output"]["log"] == ["manager=timeout", "finance=yes", "pay"]
    assert locks(world) == 0


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_an_edit_or_a_pinned_checkpoint_is_no_way_round(world, late):
    thread, _ = late
    asked = next(s for s in world.graph.get_state_history(world.on(thread)) if s.next == ("manager",))
    with pytest.raises(AlreadyDecided, match="decide it again"):
        world.graph.invoke(None, asked.config)
    world.graph.update_state(world.on(thread), {"note": "edited"})
    with pytest.raises(AlreadyDecided):
        world.answer(thread)


def test_bare_answers_work_again_after_new_input(world, late):
    thread, _ = late
    world.pause(thread=thread)
    world.answer(thread)
    world.answer(thread)
    assert world.effects(thread) == ["manager=timeout", "manager=yes", "finance=yes", "pay"]
    world.run()
    assert "close superseded" in world.story(thread)


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_the_same_answer_again_is_harmless_and_another_is_late(world):
    world.use(agents.form, guarded=True)
    thread = world.pause()
    first = world.ids(thread)["q1"]
    world.answer(thread, "q1", actor="manager")
    world.graph.invoke(Command(resume={first: "yes"}), world.on(thread))
    with pytest.raises(AlreadyDecided, match="answered by manager"):
        world.graph.invoke(Command(resume={first: "no"}), world.on(thread))
    assert list(world.ids(thread)) == ["q2"]


@pytest.mark.parametrize("retry", ["by id", "bare", "none"])
@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_a_person_can_retry_a_failed_answer_and_the_timeout_keeps_away(world, retry):
    world.use(agents.two_stages, guarded=True)
    world.configure(policy(reject(), match={"payload.q": "manager"}), graph="two_stages")
    thread = world.pause()
    given = {
        "by id": Command(resume={world.ids(thread)["manager"]: "yes"}),
        "bare": Command(resume="yes"),
        "none": None,
    }
    (world.folder / "raise-manager=yes").touch()
    with pytest.raises(ValueError, match="secret"):
        world.answer(thread, "manager")
    world.advance("2h")
    assert world.attention() == {"stuck": 1}
    (world.folder / "raise-manager=yes").unlink()
    world.graph.invoke(given[retry], world.on(thread))
    world.run()
    assert (world.effects(thread), list(world.ids(thread))) == (["manager=yes"] * 2, ["finance"])
    assert world.attention() == {}


def test_an_answer_that_langgraph_refuses_decides_nothing(world):
    world.use(agents.siblings, guarded=True)
    world.configure(policy(reject()), graph="siblings")
    thread = world.pause()
    with pytest.raises(RuntimeError, match="multiple pending interrupts"):
        world.answer(thread)
    with pytest.raises(ValueError, match="recursion_limit"):
        world.graph.invoke(Command(resume={world.ids(thread)["a"]: "yes"}), {**world.on(thread), "recursion_limit": -1})
    world.advance("1h")
    assert sorted(world.effects(thread)) == ["a=timeout", "b=timeout"]


def test_cancelled_streams_let_go_of_the_lock(world):
    world.use(agents.two_stages, guarded=True)
    thread = world.pause()
    stream = world.graph.stream(Command(resume="yes"), world.on(thread))
    next(stream)
    assert locks(world) == 1
    stream.close()
    assert locks(world) == 0

    async def main(thread):
        async with world.async_saver() as saver:
            graph = guard(agents.two_stages.compile(checkpointer=saver), world.dsn)
            running = asyncio.create_task(graph.ainvoke(Command(resume="yes"), world.on(thread)))
            await asyncio.to_thread(eventually, lambda: world.effects(thread))
            waiting = asyncio.create_task(graph.ainvoke(Command(resume="yes"), world.on(thread)))
            await asyncio.sleep(0.1)
            waiting.cancel()
            running.cancel()
            (world.folder / "hang-manager=yes").unlink()
            results = await asyncio.gather(running, waiting, return_exceptions=True)
            assert all(isinstance(result, asyncio.CancelledError) for result in results)
            await asyncio.sleep(0.6)  # the cancelled waiter gets the lock, and must give it up
            await asyncio.to_thread(eventually, lambda: locks(world) == 0)

    (world.folder / "hang-manager=yes").touch()
    asyncio.run(main(world.pause()))


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_new_input_waits_for_a_timeout_that_is_running(world):
    world.use(agents.single, guarded=True)
    world.configure(policy(reject("0s"), match={"metadata.turn": 1}), graph="single")
    thread = world.pause(turn=1)
    (world.folder / "hang-a=timeout").touch()
    with ThreadPoolExecutor() as pool:
        sweeping = pool.submit(world.run)
        eventually(lambda: world.effects(thread))
        with pytest.raises(GuardUnavailable, match="another run"):
            guard(world.graph, world.dsn, wait=0.2).invoke({"log": []}, world.on(thread))
        arriving = pool.submit(world.pause, thread=thread, turn=2)
        threading.Timer(0.3, (world.folder / "hang-a=timeout").unlink).start()
        sweeping.result(), arriving.result()
    assert (world.state(thread)["log"], list(world.ids(thread))) == (["a=timeout", "after"], ["a"])
    parents = [str(saved.parent_config) for saved in world.saver.list(world.on(thread))]
    assert len(set(parents)) == len(parents) > 4  # no fork


def test_a_timeout_does_not_start_under_new_input_that_has_yet_to_write(world):
    world.use(agents.single, guarded=True)
    world.configure(policy(reject(), match={"metadata.turn": 1}), graph="single")
    thread = world.pause(turn=1)
    world.run()
    stream = world.graph.stream({"log": []}, world.on(thread, turn=2), stream_mode="values", durability="exit")
    next(stream)
    assert locks(world) == 0
    world.advance("1h")
    list(stream)
    assert world.effects(thread) == []


def test_a_run_that_answers_and_asks_nothing_makes_one_ledger_read(world, monkeypatch):
    world.use(agents.chain(work=agents.does("work")), guarded=True)
    world.pause()
    calls, real = [], postgres.Connection.run
    monkeypatch.setattr(postgres.Connection, "run", lambda *arguments: calls.append(arguments[1]) or real(*arguments))
    world.pause()
    (statement,) = calls
    assert not {"INSERT", "UPDATE", "DELETE"} & set(statement.split())


@pytest.mark.every_store
@pytest.mark.parametrize("name", ["two_stages", "form", "nested", "tasks"])
@pytest.mark.slow_after_first
def test_each_question_gets_its_first_notice_with_no_scan(world, name):
    world.graph = world.guard(on_saver(getattr(agents, name), world.saver))
    world.configure(policy(remind("0s")))
    world.run()
    thread = world.pause()
    world.engine.drain()
    assert world.story() == ["remind sent"]
    real = world.engine.context.ledger.threads.claim_due
    with mock.patch.object(
        transitions, "give_answer", lambda *given, give=transitions.give_answer: (give(*given), real(9))[0]
    ):
        world.answer(thread, *world.ids(thread))  # a replica has taken up the answer before the next question is asked
    world.engine.drain()
    assert world.story() == ["remind sent", "answer answered", "remind sent"]


def test_a_breakpoint_and_a_stream_that_is_left_at_its_question_need_no_scan_either(world):
    world.configure(policy(remind("0s"), match={"type": "breakpoint", "node": "gate"}), policy(remind("0s"), name="q"))
    world.run()
    world.use(agents.single, guarded=True, interrupt_before=["gate"])
    world.pause(thread="paused")

    async def main():
        async with world.async_saver() as saver:
            chunks = guard(agents.single.compile(checkpointer=saver), world.dsn).astream({"log": []}, world.on("left"))
            async with aclosing(chunks):
                assert "__interrupt__" in await anext(chunks)

    asyncio.run(main())
    world.engine.drain()
    assert world.story("paused") == world.story("left") == ["remind sent"]


def test_with_the_ledger_down_input_goes_ahead_and_an_answer_fails_closed(world, tmp_path):
    world.graph = guard(world.use(agents.single), f"host={tmp_path} password=hunter2")
    thread = world.pause()
    with pytest.raises(GuardUnavailable, match="cannot reach the database") as raised:
        world.answer(thread)
    assert "hunter2" not in str(raised.value)
    assert (world.effects(thread), list(world.ids(thread))) == ([], ["a"])


def test_an_expired_wait_takes_no_answer_until_it_is_released(world):
    world.use(agents.single, guarded=True)
    world.configure(policy(EXPIRE))
    thread, edited = world.pause(), world.pause()
    world.advance("1h")
    world.advance("1h")
    assert world.story(thread) == ["expire done"]
    world.graph.update_state(world.on(edited), {"note": "x"})
    for target, label in ((thread, "a"), (thread, None), (edited, None)):
        with pytest.raises(AlreadyDecided, match="expired by the sweeper"):
            world.answer(target, label)
    world.cli("release", thread, "--decision")
    world.advance("59m")
    world.answer(thread)
    assert world.effects(thread) == ["a=yes", "after"]


def test_a_guarded_graph_can_be_a_subgraph(world):
    world.use(agents.chain(sub=world.use(agents.single, guarded=True)), guarded=True)
    world.answer(thread := world.pause())
    assert (world.effects(thread), world.story()) == (["a=yes", "after"], ["answer answered"])


def test_it_needs_a_postgres_saver_and_a_dsn(world):
    with pytest.raises(TypeError, match="ledger_dsn"):
        guard(world.use(agents.single), None)
    with pytest.raises(TypeError, match="PostgresSaver"):
        guard(agents.single, "host=unused")
    in_memory = agents.single.compile(checkpointer=InMemorySaver())
    assert guard(in_memory, "host=unused") is in_memory


def test_it_imports_none_of_the_daemons_libraries():
    script = "import sys; from sweeper import guard; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "langgraph" in loaded
    assert not loaded & {
        "apprise",
        "apscheduler",
        "holidays",
        "prometheus_client",
        "ruamel",
        "structlog",
        "typer",
        "uvicorn",
    }


@pytest.mark.parametrize("step", [reject(), EXPIRE, {**EXPIRE, "close": True}], ids=["reject", "expire", "close"])
@pytest.mark.slow_after_first
def test_a_late_approval_by_an_edit_or_a_jump_is_refused(world, step):
    world.use(agents.routed, guarded=True)
    world.configure(policy(step), graph="routed")
    edited, jumped, pinned = world.pause(), world.pause(), world.pause()
    asked = world.graph.get_state(world.on(pinned)).config
    world.advance("1h")
    world.graph.update_state(world.on(edited), {"note": True}, as_node="gate")
    for given, config in ((None, world.on(edited)), (Command(goto="pay"), world.on(jumped)), (None, asked)):
        with pytest.raises(AlreadyDecided):
            world.graph.invoke(given, config)
    assert world.effects(edited) == world.effects(jumped) == []
    world.cli("release", edited, "--late-answers")
    world.graph.invoke(None, world.on(edited))
    assert world.effects(edited) == ["pay"]


def test_an_edit_inside_a_subgraph_does_not_lift_an_expiry(world):
    world.use(agents.routed_inside, guarded=True)
    world.configure(policy(EXPIRE))
    thread = world.pause()
    world.advance("1h")
    world.graph.update_state(
        world.graph.get_state(world.on(thread), subgraphs=True).tasks[0].state.config, {"amount": 1}
    )
    with pytest.raises(AlreadyDecided):
        world.answer(thread)


def test_only_new_input_that_got_in_lifts_the_refusal_of_bare_answers(world, late):
    thread, _ = late
    with pytest.raises(ValueError, match="recursion_limit"):
        world.graph.invoke({"log": []}, {**world.on(thread), "recursion_limit": -1})
    with pytest.raises(AlreadyDecided):
        world.answer(thread)
    agents.two_stages.compile(checkpointer=world.saver).invoke({"log": []}, world.on(thread))  # even unguarded
    world.answer(thread)
    assert world.effects(thread) == ["manager=timeout", "manager=yes"]


def test_the_same_answer_again_does_not_release_the_next_breakpoint(world):
    world.use(agents.gated, guarded=True, interrupt_before=["pay"])
    answer = Command(resume={world.ids(thread := world.pause())["a"]: "yes"})
    stream = world.graph.stream(answer, world.on(thread))
    assert any("__interrupt__" in chunk for chunk in stream)
    stream.close()
    with pytest.raises(AlreadyDecided):
        world.graph.invoke(answer, world.on(thread))
    assert world.effects(thread) == ["a=yes"]


def test_an_edit_inside_a_subgraph_leaves_a_question_beside_it_to_time_out(world):
    world.use(agents.long_branch, guarded=True)
    world.configure(policy(EXPIRE, match={"payload.q": "b"}))
    thread = world.pause()
    world.run()
    (inner,) = [task.state for task in world.graph.get_state(world.on(thread), subgraphs=True).tasks if task.state]
    world.graph.update_state(inner.config, {"amount": 1})
    world.advance("1h")
    assert world.story(thread)[-1] == "expire done"
