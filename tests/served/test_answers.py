"""People's answers on both real servers: through the SDK, and by a link."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.served.servers import AEGRA, AGENT_SERVER
from tests.servers import eventually
from tests.world import policy, reject, remind

costly = pytest.mark.exhaustive
CHOICES = {"approve": {"answer": "yes"}, "reject": {"answer": "no"}}


def for_people(office, name, **rules):
    rules = {"assignee": "lead", "requester": "clerk", "choices": CHOICES, "show": "payload.q", **rules}
    office.configure(remind("0s", notify="out", to="assignee"), reject("2d"), rules=rules, graph=name)
    return office.world.pause()


def test_a_click_answers_the_second_question_of_a_graph_that_the_api_does_not_show(office, world):
    thread = for_people(office, "hidden", show=["payload.q", "state.amount"])
    first = {"resume": {world.ids(thread)["q1"]: "yes"}}
    config = world.context()["config"] | {"metadata": {"actor": "treasurer"}}
    world.sdk.runs.wait(thread, world.graph, command=first, config=config)
    world.run()
    assert office.hook.events[-1]["data"]["fields"] == {"payload.q": "q2", "state.amount": 5}
    assert office.post(office.link()).status_code in (200, 202)
    with pytest.raises(Exception, match=r"AlreadyDecided.*by lead"):
        world.answer(thread, "q2", "no")
    world.status(thread)
    world.run()
    assert (world.effects(thread), world.status(thread)) == (["q2=yes", "pay"], "idle")
    assert {entry.actor for entry in world.audit(thread) if entry.action == "answer"} == {"treasurer", "lead"}


def test_a_click_on_a_decimal_and_a_date_is_not_taken_for_a_changed_question(office, world):
    thread = for_people(office, "priced", show=["payload.amount", "payload.due"])
    world.run()
    office.post(office.link())
    world.run()
    assert world.state(thread)["log"] == ["yes"]


def test_a_wait_that_needs_two_approvers_takes_no_answer_through_the_sdk(office, world):
    thread = for_people(office, "single", assignee=["lead", "deputy"], needs=2)
    world.run()
    with pytest.raises(Exception, match=r"NeedsApprovers"):
        world.answer(thread, "a")
    assert (world.effects(thread), world.status(thread)) == ([], "interrupted")


def timed_out(world, name):
    world.configure(policy(reject()), graph=name)
    thread = world.pause()
    (question,) = world.ids(thread).values()
    world.advance("1h")
    return thread, {"resume": {question: "yes"}}


@pytest.mark.parametrize("by_id", [True, pytest.param(False, marks=costly)])
def test_a_late_answer_is_refused_and_the_next_question_can_still_be_answered(world, by_id):
    thread, late = timed_out(world, "two_stages")
    with pytest.raises(Exception, match=r"AlreadyDecided.*rejected by the sweeper"):
        world.sdk.runs.wait(thread, world.graph, command=late if by_id else {"resume": "yes"}, **world.context())
    assert (world.effects(thread), world.status(thread)) == (["manager=timeout"], "interrupted")
    assert world.answer(thread, "finance")["log"] == ["manager=timeout", "finance=yes", "pay"]


@pytest.mark.parametrize(
    "mode",
    ["events", *(pytest.param(mode, marks=costly) for mode in ("values", "updates", "custom", "messages-tuple"))],
)
def test_a_late_answer_is_told_so_in_its_stream(world, mode):
    thread, late = timed_out(world, "two_stages")
    parts = list(world.sdk.runs.stream(thread, world.graph, command=late, stream_mode=mode, **world.context()))
    assert ("rejected by the sweeper" in str(parts), world.status(thread)) == (True, "interrupted")
    assert any(part.event == "error" for part in parts) == (not world.is_aegra)


@pytest.mark.on_server(AGENT_SERVER)
def test_after_a_late_answer_a_finished_thread_is_idle(world):
    thread, late = timed_out(world, "single")
    assert "__error__" in world.sdk.runs.wait(thread, world.graph, command=late, raise_error=False)
    assert (world.status(thread), world.sdk.threads.get(thread)["error"]) == ("idle", None)


@pytest.mark.on_server(AEGRA)
def test_agent_inbox_gets_an_error_on_aegra_if_that_blocks_no_question(world):
    """It streams `events`. Aegra itself refuses an answer to a thread that has ended, but takes a jump."""
    thread, _ = timed_out(world, "single")
    parts = world.sdk.runs.stream(thread, world.graph, command={"goto": "after"}, stream_mode="events")
    assert [part.data["error"] for part in parts if part.event == "error"] == ["AlreadyDecided"]


def test_an_answer_to_another_guarded_assistant_is_refused_and_hides_nothing(world):
    world.configure(policy(reject()), graph="single")
    thread = world.pause()
    with pytest.raises(Exception, match="UnknownQuestion"):
        world.answer(thread, "a", graph="form")
    assert (world.status(thread), list(world.ids(thread))) == ("interrupted", ["a"])
    world.advance("1h")
    assert (world.effects(thread), world.status(thread)) == (["a=timeout", "after"], "idle")


@costly
def test_an_answer_whose_run_is_cancelled_stands_and_can_be_given_again(world):
    world.configure(policy(reject()), graph="single")
    thread = world.pause()
    yes = {"resume": {world.ids(thread)["a"]: "yes"}}
    with world.fault("hang-a=yes"):
        run = world.sdk.runs.create(thread, world.graph, command=yes, **world.context())
        eventually(lambda: world.effects(thread))
        world.sdk.runs.cancel(thread, run["run_id"])
        eventually(lambda: [decision.state for decision in world.decisions(thread)] == ["failed"])
    world.advance("1h")
    assert (world.effects(thread), world.attention()) == (["a=yes"], {"stuck": 1})


def test_new_input_whose_run_is_cancelled_leaves_no_claim(world):
    world.configure(policy(reject()), graph="two_stages")
    thread = world.pause()
    world.run()
    for pause in (0, 0.02, 0.3, 0.55):
        run = world.sdk.runs.create(thread, world.graph, input={"log": []}, **world.context())
        time.sleep(pause)
        world.sdk.http.client.post(f"/threads/{thread}/runs/{run['run_id']}/cancel")
        world.status(thread)
    world.pause(thread=thread)
    world.advance("1h")
    assert world.effects(thread) == ["manager=timeout"]


def test_the_guarded_graph_has_the_same_schemas_drawing_and_streams(world):
    def seen(name):
        (assistant,) = world.sdk.assistants.search(graph_id=name)
        about = world.sdk.assistants.get_schemas(assistant["assistant_id"]) | {"graph_id": None}
        drawing = world.sdk.assistants.get_graph(assistant["assistant_id"], xray=True)
        thread, events = world.sdk.threads.create()["thread_id"], Counter()
        modes = ["values", "updates", "debug", "tasks", "custom", "messages-tuple"]
        for given, mode in [
            ({"input": {"log": []}}, modes),
            ({"command": {"resume": "1"}}, modes),
            ({"command": {"resume": "2"}}, "events"),
        ]:
            parts = world.sdk.runs.stream(
                thread, name, **given, stream_mode=mode, stream_subgraphs=True, **world.context()
            )
            events.update(part.event.partition(":")[0] for part in parts)
            assert world.status(thread) == "interrupted"
        history = [(state["next"], state["values"]) for state in world.sdk.threads.get_history(thread)]
        return str(about).replace(name, ""), drawing, events, history

    assert seen("nested") == seen("bare_nested")


@pytest.mark.parametrize("races", [8, pytest.param(200, marks=costly)])
def test_a_race_of_a_person_and_a_timeout_gives_one_decision(world, races):
    """The person answers by id or without, and may tell the server to cancel whatever else runs on the thread."""
    world.configure(
        policy(reject("0s"), match={"payload.q": "manager"}),
        graph="two_stages",
        resume={"workers": 4},
        safety={"max_timeouts_per_minute": 10_000, "halt_after_failures": 1000},
    )
    rng, outcomes = random.Random(30), Counter()

    def person(thread, question, lead, by_id, strategy):
        time.sleep(max(0, lead))
        command = {"resume": {question: "yes"} if by_id else "yes"}
        try:
            world.sdk.runs.wait(thread, world.graph, command=command, multitask_strategy=strategy, **world.context())
        except Exception:
            return "refused"
        return "accepted"

    with ThreadPoolExecutor(8) as pool:
        for _ in range(races // 4):
            threads = list(pool.map(lambda _: world.pause(), range(4)))
            questions = [world.ids(thread)["manager"] for thread in threads]
            world.engine.scan(force=True)
            spread = 0.25 if world.is_aegra else 1.0
            ways = [
                (rng.uniform(-0.2, 1) * spread, rng.random() < 0.5, rng.choice(["enqueue", "reject", "interrupt"]))
                for _ in threads
            ]
            told = [pool.submit(person, *pair, *way) for *pair, way in zip(threads, questions, ways, strict=True)]
            world.engine.drain()
            for thread, future in zip(threads, told, strict=True):
                future.result()
                world.status(thread)
            world.move_clock("1m")
            world.run()
            for thread, future in zip(threads, told, strict=True):
                winner = "manager=yes" if future.result() == "accepted" else "manager=timeout"
                assert (world.effects(thread), list(world.ids(thread))) == ([winner], ["finance"])
                assert (len(world.decisions(thread)), world.status(thread)) == (1, "interrupted")
                outcomes[winner] += 1
    print(outcomes)
    assert len(outcomes) == 2 or races < 200
