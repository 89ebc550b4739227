"""A timeout answers only its own question, and never approves. Each case is one that the usual recipe gets wrong."""

import threading

import pytest
from langgraph.types import Command

from tests import agents
from tests.servers import eventually
from tests.world import NO, policy, reject, remind


def use(world, name, guarded=False):
    found = getattr(agents, name)
    if hasattr(found, "compile"):
        return world.use(found, guarded=guarded)
    world.graph = found.copy({"checkpointer": world.saver})
    world.graph = world.guard(world.graph) if guarded else world.graph
    return world.graph


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_an_overdue_question_is_rejected_and_no_sooner(world):
    world.use(agents.single)
    world.configure(policy(reject("1h", preset="timeout")), graph="single")
    thread = world.pause()
    world.advance("59m")
    assert world.effects(thread) == []
    world.advance("1m")
    assert world.effects(thread) == ["a=timeout", "after"]
    (entry,) = world.audit()
    assert (entry.action, entry.outcome, entry.actor, entry.policy) == ("reject", "done", "sweeper", "p")
    assert entry.answer == {"type": "approval", "ok": False, "timeout": True}
    assert 3600 <= entry.waited_seconds < 3700


@pytest.mark.parametrize("name", ["form", "nested", "tasks", "nested_siblings"])
@pytest.mark.parametrize("then", ["nothing", "a guarded answer"])
@pytest.mark.every_store
@pytest.mark.sampled(3)
@pytest.mark.slow_after_first
def test_a_stored_bare_yes_is_not_handed_to_a_later_question(world, name, then):
    use(world, name, guarded=then != "nothing")
    thread = world.pause()
    world.answer(thread, value="yes")
    if then == "nothing":
        world.configure(policy(reject(), match={"payload.q": "q2"}), graph=name)
        world.advance("1h")
        assert world.story(thread) == ["reject done"]
    else:
        world.answer(thread, "q2", "no")
    assert list(world.ids(thread)) == ["q3"]
    assert "q3=yes" not in world.effects(thread)


@pytest.mark.parametrize(
    ("name", "compile_with", "section", "other_policies"),
    [
        ("gated", {"interrupt_before": ["pay"]}, {"interrupt_before": ["pay"]}, []),
        ("gated", {"interrupt_after": ["gate"]}, {"interrupt_after": ["gate"]}, []),
        ("gated", {"interrupt_before": ["pay"]}, {}, [policy(name="b", match={"type": "breakpoint", "node": "pay"})]),
        ("gated_inside", {}, {"interrupt_before": ["pay"]}, []),
    ],
)
@pytest.mark.slow_after_first
def test_a_timeout_stops_at_the_agents_breakpoints(world, name, compile_with, section, other_policies):
    world.use(getattr(agents, name), **compile_with)
    world.configure(*other_policies, policy(reject()), graph={"import": f"tests.agents:{name}", **section})
    thread = world.pause()
    world.advance("1h")
    world.advance("1h")
    assert world.story(thread) == ["reject done"]
    assert "pay" not in world.effects(thread)
    world.graph.invoke(None, world.on(thread))
    assert world.effects(thread)[-1] == "pay"


@pytest.mark.parametrize("name", ["beside_a_breakpoint", "beside_a_breakpoint_after"])
@pytest.mark.slow_after_first
def test_a_timeout_does_not_release_a_breakpoint_in_a_parallel_subgraph(world, name):
    use(world, name)
    world.configure(policy(reject()), graph=name)
    thread = world.pause()
    world.advance("1h")
    assert world.effects(thread) == ["prep", "a=timeout"]


@pytest.mark.parametrize(
    ("agent", "ours", "why"),
    [
        ("before_rename", "after_rename", "which the graph lacks"),
        ("sent_before_rename", "sent_after_rename", "does not have the nodes"),
        ("single", "two_stages", "which the graph lacks"),
        ("single", "other_schema", 'holds "log"'),
        ("no_checkpointer", "no_checkpointer", "checkpointer=False"),
    ],
)
@pytest.mark.slow_after_first
def test_a_graph_that_does_not_fit_is_refused_before_anything_runs(world, agent, ours, why):
    use(world, agent)
    world.configure(policy(reject()), graph=ours)
    thread = world.pause()
    world.advance("1h")
    world.advance("1h")
    (entry,) = world.audit()
    assert entry.outcome == "refused"
    assert why in entry.detail
    assert world.attention() == {"wrong_graph": 1}
    assert world.effects(thread) == []
    world.answer(thread, value="yes")
    assert "a=yes" in world.effects(thread)


def test_a_subgraph_with_its_own_checkpointer_times_out(world):
    world.use(agents.own_checkpointer)
    world.configure(policy(reject()), graph="own_checkpointer")
    thread = world.pause()
    world.advance("1h")
    assert world.effects(thread) == ["a=timeout", "after"]


def test_false_is_an_answer(world):
    world.use(agents.truthy)
    world.configure(policy(reject(answer=False, never_run=["pay"])), graph="truthy")
    thread = world.pause()
    world.advance("1h")
    assert (world.state(thread)["note"], world.effects(thread), world.story()) == (False, [], ["reject done"])


@pytest.mark.slow
def test_an_unknown_never_run_node_is_an_error_at_start(world):
    world.configure(policy(reject(never_run=["pya"])), graph="truthy")
    ran = world.process("run", "--once")
    assert ran.code == 2
    assert "pya" in ran.err


def test_an_answer_must_fit_the_response_schema(world):
    world.use(agents.with_schema)
    world.configure(policy(reject(preset="timeout")), graph="with_schema")
    thread = world.pause()
    world.advance("1h")
    assert (world.story(), world.attention()) == (["reject refused"], {"bad_answer": 1})
    assert world.sql("SELECT count(*) FROM checkpoint_writes WHERE channel = '__error__'") == [(0,)]
    world.configure(policy(reject(answer={"approved": False})), graph="with_schema")
    world.run()
    assert (world.state(thread)["note"], world.attention()) == (False, {})


def test_a_missing_field_sends_the_notice_and_no_answer(world, hook):
    steps = remind("1m", notify="h", message="{{ payload.po_id }}"), reject(answer={"id": "{{ payload.po_id }}"})
    world.configure(policy(*steps), graph="anything", receivers={"h": {"webhook": hook.url}})
    old, new = world.ask({"type": "x"}), world.ask({"type": "x", "po_id": 7})
    world.advance("1h")
    assert world.state(new)["log"] == [{"id": 7}]
    assert sorted(world.story(old)) == ["reject refused", "remind sent"]
    assert "has waited 1h" in hook.events[0]["data"]["text"]
    assert world.attention() == {"bad_answer": 1}


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_a_persons_failed_approval_is_neither_repeated_nor_reversed(world):
    world.use(agents.siblings)
    world.configure(policy(reject()), graph="siblings")
    thread = world.pause()
    (world.folder / "raise-a=yes").touch()
    with pytest.raises(ValueError, match="secret"):
        world.answer(thread, "a")
    world.advance("1h")
    assert world.effects(thread) == ["a=yes"]
    assert world.attention() == {"stuck": 1, "task_failed": 1}


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_of_fifty_parallel_waits_only_the_overdue_are_answered_in_one_run(world):
    world.use(agents.fifty)
    world.configure(
        policy(reject("1h"), name="soon", match={"payload.q": {"lt": 30}}), policy(reject("9h")), graph="fifty"
    )
    thread = world.pause()
    world.advance("1h")
    assert sorted(world.ids(thread)) == list(range(30, 50))
    assert [decision.decided_at for decision in world.decisions(thread)] == [world.decisions(thread)[0].decided_at] * 30
    world.advance("8h")
    assert (world.state(thread)["log"], world.attention()) == (["timeout"] * 50, {})


def test_approve_with_an_update(world):
    world.use(agents.single)
    step = {"after": "1h", "action": "approve", "answer": "yes", "update": {"note": "{{ policy }} after {{ age }}"}}
    world.configure(policy(step), graph="single", safety={"allow_approve": True})
    thread = world.pause()
    world.advance("1h")
    assert world.state(thread) == {"log": ["a=yes", "after"], "note": "p after 1h"}


def test_updates_of_two_timeouts_in_one_step_do_not_break_the_thread(world):
    world.use(agents.form)
    world.configure(policy(reject(update={"note": "late", "log": ["!"]})), graph="form")
    thread = world.pause()
    for _ in range(3):
        world.advance("1h")
    assert world.state(thread) == {"note": "late", "log": ["!"] * 3 + ["q1=timeout", "q2=timeout", "q3=timeout"]}

    world.configure(policy(reject(update={"note": "{{ payload.q }}"})), graph="form")
    thread = world.pause()
    world.advance("1h")
    world.advance("1h")
    assert world.story(thread) == ["reject done", "reject refused"]
    assert world.state(thread)["note"] == "q1"


def test_max_chain_stops_a_graph_that_asks_for_ever(world):
    world.use(agents.endless)
    world.configure(policy(reject("0s")), graph="endless", safety={"max_chain": 2})
    thread = world.pause()
    world.advance("1h")
    assert (world.effects(thread), world.attention()) == (["a=timeout"] * 2, {"max_chain": 1})
    world.answer(thread, "a")
    world.run()
    assert world.effects(thread).count("a=timeout") == 4
    world.cli("release", thread)
    world.run()
    assert world.effects(thread).count("a=timeout") == 6


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_a_double_outcome_without_the_guard_is_reported(world, logged):
    world.use(agents.single)
    world.configure(policy(reject()), graph="single")
    thread = world.pause()
    question, before = world.ids(thread)["a"], world.saver.get_tuple(world.on(thread))
    world.advance("1h")
    assert world.attention() == {}
    # A person's run that loaded the thread just before the timeout ran.
    stale = [before]
    real = world.saver.get_tuple
    world.saver.get_tuple = lambda config: stale.pop() if stale else real(config)
    world.graph.invoke(Command(resume={question: "yes"}), world.on(thread))
    world.advance("1m")
    world.advance("1h")
    assert world.story(thread) == ["reject done", "reject double_outcome"]
    assert world.attention() == {"double_outcome": 1}
    assert [line["level"] for line in logged() if line.get("outcome") == "double_outcome"] == ["error"]


def test_a_branch_that_may_still_be_running_is_waited_for(world):
    builder = agents.parallel(a=agents.asks("a"), b=agents.does("slow"))
    world.use(builder)
    world.configure(policy(reject("0s")), graph="siblings")
    (world.folder / "hang-slow").touch()
    running = threading.Thread(target=world.pause, kwargs={"thread": "t"})
    running.start()
    eventually(lambda: world.ids("t"))
    world.run()
    (world.folder / "hang-slow").unlink()
    running.join()
    assert world.effects("t") == ["slow"]
    world.advance("1m")
    assert world.effects("t") == ["slow", "a=timeout"]
    assert world.audit("t")[0].answer == NO


def test_an_old_question_waits_for_a_branch_that_a_person_has_just_set_going(world):
    world.use(agents.long_branch)
    world.configure(policy(reject("0s"), match={"payload.q": "b"}), graph="long_branch")
    world.backdate(thread := world.pause(), "2h")
    (world.folder / "hang-step").touch()
    running = threading.Thread(target=world.answer, args=(thread, "a"))
    running.start()
    eventually(lambda: "step" in world.effects(thread))
    world.run()
    (world.folder / "hang-step").unlink()
    running.join()
    assert world.effects(thread) == ["a=yes", "step", "refund"]


def test_a_persons_approval_in_a_parallel_branch_is_no_trip(world):
    world.use(agents.either_pays, guarded=True)
    world.configure(policy(reject(never_run=["pay"])), graph="either_pays")
    world.answer(thread := world.pause(), "b")
    world.advance("1h")
    assert world.attention() == {"bad_answer": 1}
    world.answer(thread, "a", "no")
    assert world.effects(thread) == ["pay"]


@pytest.mark.parametrize(("name", "guarded"), [("single", True), ("nested", False)])
@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_a_question_that_an_edit_took_away_is_flagged_until_it_is_asked_again(world, name, guarded):
    use(world, name, guarded)
    world.configure(policy())
    thread = world.pause()
    world.run()
    world.graph.update_state(world.on(thread), {"note": "a remark"})
    world.advance("1h")
    assert world.attention() == {"detached": 1}
    world.graph.invoke(None, world.on(thread))
    world.run()
    assert (world.attention(), [row.state for row in world.rows(thread)]) == ({}, ["waiting"])


def test_a_question_whose_own_row_was_lost_is_left_alone_until_it_is_asked_again(world):
    world.use(agents.nested)
    world.configure(policy(reject(), match={"payload.q": "q1"}), graph="nested")
    thread = world.pause()
    world.sql("DELETE FROM checkpoint_writes WHERE checkpoint_ns <> '' AND channel = '__interrupt__'")
    world.advance("1h")
    assert (world.effects(thread), world.attention()) == ([], {"wrong_graph": 1})
    assert "invoke(None)" in world.audit()[0].detail
    world.graph.invoke(None, world.on(thread))
    world.advance("1m")
    assert (world.effects(thread), world.attention()) == (["q1=timeout"], {})
