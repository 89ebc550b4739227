"""The guard is no way round `needs` or `distinct`, and `on_input` says what new input does to an open question."""

import threading

import pytest
from langgraph.types import Command

from sweeper import GuardUnavailable, NeedsApprovers, StillWaiting, guard
from sweeper.base.errors import NotReady
from sweeper.postgres import Executor
from tests import agents
from tests.people.office import said
from tests.world import policy, remind

LARGE = {"needs": 2, "match": {"payload.amount": {"gte": 1000}}}


def ask(world, amount, wait=0):
    world.graph = world.guard(agents.anything.compile(checkpointer=world.saver), wait=wait)
    return world.pause({"payload": {"type": "payment", "amount": amount, "by": "clerk"}})


def calls(world, thread):
    graph, on = world.graph, world.on(thread)
    return {
        "by id": lambda: graph.invoke(Command(resume={world.waits(thread)[0].interrupt_id: "yes"}), on),
        "bare": lambda: graph.invoke(Command(resume="yes"), on),
        "goto": lambda: graph.invoke(Command(goto="gate"), on),
        "update": lambda: graph.invoke(Command(update={"log": ["yes"]}), on),
        "edit": lambda: graph.update_state(on, {"log": ["yes"]}, as_node="gate"),
    }


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_no_call_answers_or_goes_round_such_a_wait_before_or_after_the_daemon_has_seen_it(team, world):
    team.configure(rules=LARGE)
    assert world.cli("migrate").code == 0
    before = world.stored(thread := ask(world, 5000))
    for error, text in ((GuardUnavailable, "is one running"), (NeedsApprovers, "POST /api/answer")):
        for call in calls(world, thread).values():
            with pytest.raises(error, match=text):
                call()
        world.run()
    assert (world.stored(thread), world.decisions(thread)) == (before, ())
    assert world.graph.invoke(None, world.on(thread))["__interrupt__"]


@pytest.mark.parametrize("how", ["bare", "edit"])
@pytest.mark.slow_after_first
def test_an_answer_to_another_policys_wait_queues_until_the_daemon_has_matched_it(team, office, world, how):
    team.configure(rules=LARGE).ask()
    thread = ask(world, 5, wait=30)
    (caller := threading.Thread(target=calls(world, thread)[how])).start()
    caller.join(0.3)
    assert caller.is_alive()
    with office.working():
        caller.join()
    assert world.state(thread)["log"] == ["yes"]


def test_without_such_a_policy_nothing_waits_for_a_daemon(team, world):
    team.configure(rules=LARGE).ask()
    team.configure()
    calls(world, thread := ask(world, 5000))["bare"]()
    assert world.state(thread)["log"] == ["yes"]


@pytest.mark.parametrize("what", ["the policies", "the payload"])
@pytest.mark.slow_after_first
def test_a_match_is_not_trusted_after_a_change_of(team, world, what):
    team.configure(rules=LARGE)
    thread = ask(world, 5)
    world.run()
    if what == "the policies":
        team.configure(rules={"needs": 2})
    else:
        agents.anything.compile(checkpointer=world.saver).invoke(
            Command(update={"payload": {"amount": 5000}}), world.on(thread)
        )
    with pytest.raises(GuardUnavailable):
        calls(world, thread)["bare"]()


def test_a_wait_that_the_daemon_cannot_match_may_need_approvers(team, world):
    team.configure(rules=LARGE)
    thread = ask(world, "5,000")
    world.run()
    with pytest.raises(NeedsApprovers, match="cannot tell"):
        calls(world, thread)["by id"]()


def test_nor_can_it_be_answered_at_an_older_checkpoint(team, world):
    team.configure(rules=LARGE)
    thread = ask(world, 5000)
    asked_at = world.graph.get_state(world.on(thread)).config
    world.pause({"payload": {"amount": 1}}, thread), world.run()
    with pytest.raises(NeedsApprovers):
        world.graph.invoke(Command(resume="yes"), asked_at)


def test_an_old_copy_of_the_file_does_not_switch_the_guard_off(team, world):
    team.configure(rules=LARGE)
    thread = ask(world, 5000)
    world.run(), world.restart()
    team.configure()
    assert [world.cli(*command).code for command in (["migrate"], ["pause"])] == [0, 0]
    with pytest.raises(NeedsApprovers):
        calls(world, thread)["bare"]()


def away(monkeypatch):
    def fail(*_):
        raise NotReady("away")

    monkeypatch.setattr(Executor, "__call__", fail)


def test_no_edit_goes_round_it_while_the_ledger_is_away(team, world, monkeypatch):
    team.configure(rules=LARGE).ask()
    thread = ask(world, 5000)
    away(monkeypatch)
    with pytest.raises(GuardUnavailable, match="may need approvers"):
        calls(world, thread)["edit"]()


@pytest.mark.parametrize("ledger", ["has seen it", "has not", "is away"])
@pytest.mark.slow_after_first
def test_refused_input_leaves_the_question_open(world, monkeypatch, ledger):
    world.configure(policy(remind()))
    world.graph = world.guard(agents.single.compile(checkpointer=world.saver), on_input="refuse")
    before = world.stored(thread := world.pause())
    with monkeypatch.context() as patch, pytest.raises(StillWaiting) as refusal:
        world.run() if ledger == "has seen it" else away(patch) if ledger == "is away" else None
        world.pause(thread=thread)
    assert (refusal.value.open_ids, world.stored(thread)) == ((world.ids(thread)["a"],), before)
    world.answer(thread)
    assert world.pause(thread=thread) and world.effects(thread) == ["a=yes", "after"]


def test_on_input_has_two_values(world):
    with pytest.raises(ValueError, match="supersede"):
        guard(world.use(agents.single), world.dsn, on_input="ignore")


def test_those_who_were_asked_are_told_that_new_input_has_withdrawn_the_request(office, world, hook):
    escalate = {"after": "1h", "action": "escalate", "notify": "out", "to": ["assignee", "manager"]}
    office.for_graph("single", remind("0s", notify="out", to="assignee"), escalate, guarded=True)
    thread = world.pause()
    world.advance("1h")
    link = office.link()
    world.pause(thread=thread, actor="the user"), world.run()
    assert sorted(person for kind, person in office.told if kind == "withdrawn") == ["director", "lead"]
    assert "new input" in said(office.open(link))


@pytest.mark.parametrize("is_seen", [True, False])
@pytest.mark.slow_after_first
def test_a_question_that_new_input_has_replaced_is_audited_once(world, is_seen):
    world.configure(policy(remind()))
    world.use(agents.single, guarded=True)
    thread = world.pause()
    is_seen and world.run()
    world.pause(thread=thread, actor="the user"), world.run()
    assert [(e.action, e.outcome, e.actor) for e in world.audit(thread)] == [("close", "superseded", "the user")]
