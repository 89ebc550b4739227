"""Timeouts and closings on both real servers, through the guard in the graph's module."""

import json

import pytest

from sweeper.decisions.resume_message import EMPTY_COMMAND, ORDERS
from tests.served.graphs import SECRET
from tests.served.servers import AEGRA, AGENT_SERVER
from tests.servers import eventually
from tests.world import policy, reject

EXPIRE = {"after": "1h", "action": "expire"}
costly = pytest.mark.exhaustive


def test_a_timeout_runs_once_and_the_servers_status_and_runs_show_it(world):
    world.configure(policy(reject()), graph="two_stages")
    thread = world.pause()
    world.advance("1h")
    assert (world.effects(thread), world.status(thread)) == (["manager=timeout"], "interrupted")
    world.advance("1h")
    assert (world.effects(thread), world.status(thread)) == (["manager=timeout", "finance=timeout", "pay"], "idle")
    assert (world.story(thread), len(world.sdk.runs.list(thread))) == (["reject done"] * 2, 3)
    assert world.sdk.runs.list(thread)[0]["status"] == "success"


@pytest.mark.parametrize(
    ("name", "rounds", "effects"),
    [
        ("hidden", 2, ["q2=timeout", "pay"]),
        pytest.param("form", 3, ["q3=timeout"], marks=costly),
        pytest.param("nested", 3, ["q1=timeout", "q2=timeout", "q3=timeout"], marks=costly),
        pytest.param("tasks", 3, ["q1=timeout", "q2=timeout", "q3=timeout"], marks=costly),
        pytest.param("nested_tasks", 1, ["a=timeout", "b=timeout"], marks=costly),
        pytest.param("siblings", 1, ["a=timeout", "b=timeout"], marks=costly),
        pytest.param("sending", 1, ["a=timeout", "a=timeout"], marks=costly),
    ],
)
def test_each_question_gets_its_own_time(world, name, rounds, effects):
    world.configure(policy(reject()), graph=name)
    thread = world.pause()
    for _ in range(rounds):
        assert world.status(thread) == "interrupted"
        world.advance("1h")
    assert (sorted(world.effects(thread)), world.status(thread), world.attention()) == (sorted(effects), "idle", {})


def test_the_run_has_the_context_of_the_run_that_asked(world):
    world.configure(policy(reject()), graph="regional")
    thread = world.sdk.threads.create()["thread_id"]
    world.sdk.runs.wait(thread, "regional", input={"log": []}, context={"region": "north"})
    world.advance("1h")
    assert world.state(thread)["log"] == ["a=timeout", "north"]


def test_the_run_that_asked_may_have_written_no_checkpoint_and_is_never_one_that_was_refused(world):
    world.configure(policy(reject()), graph="twice")
    thread = world.sdk.threads.create()["thread_id"]
    world.sdk.runs.wait(thread, "twice", input={"log": []}, context={"region": "north"})
    first = {world.ids(thread)["q1"]: "yes"}
    world.sdk.runs.wait(thread, "twice", command={"resume": first}, context={"region": "south"})
    late = {"command": {"resume": dict.fromkeys(first, "no")}, "context": {"region": "west"}}
    assert "AlreadyDecided" in str(list(world.sdk.runs.stream(thread, "twice", **late, stream_mode="events")))
    world.status(thread)
    if not world.is_aegra:  # which itself refuses a command that runs nothing
        world.sdk.runs.wait(thread, "twice", command={"update": {}}, context={"region": "west"})
    world.advance("1h")
    assert world.state(thread)["log"] == ["q1=yes", "q2=timeout", "south"]


@pytest.mark.on_server(AGENT_SERVER)
def test_a_question_that_was_asked_again_after_an_edit_keeps_the_breakpoints_of_that_run(world):
    world.configure(policy(reject()), graph="paying")
    thread = world.pause()
    world.sdk.threads.update_state(thread, {"amount": 6})
    world.sdk.runs.wait(thread, "paying", interrupt_before=["pay"], **world.context(**{"x-tenant": "north"}))
    world.advance("1h")
    assert (world.effects(thread), world.sdk.threads.get_state(thread)["next"]) == (["a=timeout"], ["pay"])
    assert world.sdk.runs.list(thread)[0]["kwargs"]["config"]["configurable"]["x-tenant"] == "north"


@pytest.mark.on_server(AGENT_SERVER)
def test_a_copy_of_a_waiting_thread_is_timed_out_too(world):
    world.configure(policy(reject()), graph="single")
    copy = world.sdk.threads.copy(world.pause())["thread_id"]
    world.advance("1h")
    assert world.state(copy)["log"] == ["a=timeout", "after"]


@pytest.mark.on_server(AEGRA)  # Agent Server deletes a run's checkpoints with it
def test_without_that_run_a_graph_with_a_context_schema_is_left_until_the_file_gives_one(world):
    world.configure(policy(reject()), graph="regional")
    thread = world.pause(region="north")
    world.sdk.runs.delete(thread, world.sdk.runs.list(thread)[0]["run_id"])
    world.advance("1h")
    assert (world.attention(), world.status(thread)) == ({"bad_value": 1}, "interrupted")
    world.configure(policy(reject()), graph={"served": "regional", "secret": SECRET, "context": {"region": "south"}})
    world.advance("1h")
    assert world.state(thread)["log"] == ["a=timeout", "south"]


@pytest.mark.parametrize("name", ["changeable", "made_for_each_run"])
def test_a_node_that_skips_its_question_does_not_get_to_pay_and_a_person_can_still_answer(world, name):
    world.configure(policy(reject()), graph=name)
    thread = world.pause()
    with world.fault("skip"):
        world.advance("1h")
    assert (world.effects(thread), world.attention()) == (["skipped"], {"not_taken": 1})
    assert world.status(thread) == "interrupted"
    world.answer(thread, "a")
    assert world.effects(thread) == ["skipped", "a=yes", "pay"]


@costly
def test_after_the_node_has_raised_on_a_timeout_a_person_can_still_answer(world):
    world.configure(policy(reject()), graph="single")
    thread = world.pause()
    with world.fault("raise-a=timeout"):
        world.advance("1h")
    assert (world.story(thread), world.status(thread)) == (["reject failed"], "interrupted")
    assert world.answer(thread, "a")["log"] == ["a=yes", "after"]


def test_a_later_node_that_raises_fails_the_servers_run_and_a_retry_finishes_it(world):
    world.configure(policy(reject()), graph="single")
    thread = world.pause()
    with world.fault("raise-after"):
        world.advance("1h")
    assert (world.status(thread), "secret" in json.dumps(world.sdk.runs.list(thread))) == ("error", False)
    world.advance("1m")
    assert world.effects(thread) == ["a=timeout", "after"]
    assert world.cli("retry", thread).code == 0
    world.run()
    assert (world.effects(thread), world.status(thread)) == (["a=timeout", "after", "after"], "idle")


def test_a_forbidden_node_in_a_subgraph_is_stopped_and_the_server_lists_no_question(world):
    world.configure(policy(reject(never_run=["pay"])), graph="truthy_later_inside")
    thread = world.pause()
    world.advance("1h")
    assert (world.effects(thread), world.story(thread)) == (["prepare"], ["reject tripped"])
    assert (world.status(thread), world.sdk.threads.get_state(thread)["tasks"]) == ("idle", [])


def test_an_expiry_closes_the_thread_and_answers_its_tool_calls(world):
    world.configure(policy(EXPIRE), graph="chat")
    thread = world.pause({"messages": ["A1"]})
    world.advance("1h")
    assert [message["type"] for message in world.state(thread)["messages"]] == ["human", "ai", "tool"]
    assert (world.effects(thread), world.status(thread), world.story(thread)) == ([], "idle", ["expire done"])


@costly
def test_the_langchain_preset_rejects_a_tool_call(world):
    world.configure(policy(reject(preset="langchain")), graph="chat")
    thread = world.pause({"messages": ["A1"]})
    world.advance("1h")
    assert (world.state(thread)["messages"][-1]["content"], world.effects(thread)) == ("done", [])


@costly
def test_a_breakpoint_expires(world):
    world.configure(policy(EXPIRE, match={"type": "breakpoint", "node": "gate"}), graph="gated_before")
    thread = world.pause()
    world.advance("1h")
    assert (world.effects(thread), world.status(thread), world.story(thread)) == ([], "idle", ["expire done"])


@pytest.mark.parametrize("name", ["bare_single", "other_secret"])
def test_no_run_is_started_on_a_graph_that_has_no_guard_with_this_secret(world, name):
    """The ledger has the mark of another graph with the same nodes."""
    world.configure(policy(reject()), graph=name)
    thread = world.pause()
    world.advance("1h")
    assert (world.attention(), len(world.sdk.runs.list(thread))) == ({"unguarded": 1}, 1)


@costly
def test_a_thread_of_another_graph_is_left_alone(world):
    world.configure(policy(reject()), graph="single")
    thread = world.pause(graph="routed")
    world.advance("1h")
    assert (len(world.attention()), len(world.sdk.runs.list(thread))) == (1, 1)


def sent_orders(world, thread):
    run = world.sdk.runs.list(thread)[0]
    return run.get("kwargs", run)["config"]["configurable"][ORDERS]


def test_an_order_does_nothing_on_another_thread_on_a_bare_graph_or_once_it_is_changed(world):
    world.configure(policy(reject()), graph="changeable")
    first = world.pause()
    with world.fault("raise-a=timeout"):
        world.advance("1h")
    sent, other, bare = sent_orders(world, first), world.pause(), world.pause(graph="bare_changeable")
    changed = json.loads(json.dumps(sent).replace("false", "true"))
    world.sql("UPDATE sweeper.waits SET attempt = NULL")  # so that the order could run again
    with world.fault("skip"):
        for thread, graph, orders in [
            (other, world.graph, sent),
            (bare, "bare_changeable", sent),
            (first, world.graph, changed),
        ]:
            before = world.effects(thread), world.effects(first)
            world.sdk.runs.wait(
                thread, graph, command=EMPTY_COMMAND, raise_error=False, **world.context(**{ORDERS: orders})
            )
            assert (world.effects(thread), world.effects(first), list(world.ids(thread))) == (*before, ["a"])


def start_timeout(world, thread, effect):
    """Gives the server's run, once it has had that effect."""
    world.run()
    world.move_clock("1h")
    eventually(lambda: world.engine.dispatch() and effect in world.effects(thread))
    return world.sdk.runs.list(thread)[0]["run_id"]


def test_a_cancelled_timeout_stops_after_its_step_and_goes_on_later(world):
    world.configure(policy(reject()), graph="single")
    thread = world.pause()
    with world.fault("hang-a=timeout"):
        world.sdk.runs.cancel(thread, start_timeout(world, thread, "a=timeout"))
        eventually(lambda: world.sdk.runs.list(thread)[0]["status"] == "interrupted" or not world.is_aegra)
        world.engine.context.stopping.wait(1)  # for the server to tell the run
    eventually(lambda: world.engine.dispatch().is_idle and world.rows(thread)[0].setback and not world.waits(thread))
    assert world.effects(thread) == ["a=timeout"]
    world.status(thread)
    world.advance("1m")
    assert (world.effects(thread), world.story(thread)) == (["a=timeout", "after"], ["reject done"])
    assert world.status(thread) == "idle"


@pytest.mark.on_server(AGENT_SERVER)
@pytest.mark.parametrize("node", ["pay", "after"])
def test_what_a_rolled_back_run_has_done_is_not_done_again_until_an_operator_says_so(world, node):
    world.configure(policy(reject()), graph="paying")
    thread = world.pause()
    with world.fault(f"hang-{node}"):
        world.sdk.runs.cancel(thread, start_timeout(world, thread, node), action="rollback")
        world.engine.context.stopping.wait(1)  # for the server to tell the run
    eventually(lambda: world.engine.dispatch().is_idle and len(world.sdk.runs.list(thread)) == 1)
    done = world.effects(thread)
    world.advance("1m")
    assert (world.effects(thread), done[-1], world.attention()) == (done, node, {"unfinished": 1})
    assert "would run again what the rollback has erased" in world.cli("release", thread).out
    assert world.cli("retry", thread).code == 0
    world.run()
    assert (world.effects(thread), world.story(thread)[-1]) == ([*done, "pay", "after"], "reject done")


@costly
def test_a_subgraph_that_has_finished_is_not_taken_for_a_rollback(world):
    world.configure(policy(reject()), graph={"served": "fanning", "secret": SECRET, "repeatable": ["model"]})
    thread = world.pause(graph="fanning")
    with world.fault("raise-model"):
        world.advance("1h")
    world.status(thread)
    world.advance("1m")
    assert (world.story(thread), world.effects(thread).count("model")) == (["reject failed", "reject done"], 2)


@pytest.mark.on_server(AEGRA)
def test_another_run_without_a_config_does_not_trouble_a_timeout(world):
    world.configure(policy(reject(), match={"metadata.folder": {"exists": True}}), graph="single")
    thread = world.pause()
    with world.fault("hang-after"):
        start_timeout(world, thread, "after")
        world.sdk.runs.create(thread, "single", input={"log": []})
    world.engine.drain()
    assert (world.story(thread)[0], world.engine.context.troubles) == ("reject done", 0)


@costly
def test_a_run_that_makes_no_progress_is_cancelled_and_a_person_can_then_answer(world):
    world.configure(policy(reject()), graph={"served": "never_ends", "secret": SECRET, "timeout": "4s"})
    thread = world.pause(graph="never_ends")
    start_timeout(world, thread, "began")
    assert world.decisions(thread)
    eventually(lambda: world.engine.dispatch() and not world.decisions(thread))
    assert (world.attention(), list(world.ids(thread))) == ({"stuck": 1}, ["a"])
