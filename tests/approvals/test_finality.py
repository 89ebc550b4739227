"""Once a person's decision is confirmed, nothing replaces it or drops it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.types import Command

from sweeper import AlreadyDecided, GuardUnavailable
from sweeper.agent.superseding import Superseding
from sweeper.approvals import answering
from sweeper.base.errors import NotReady, Refused
from sweeper.decisions import transitions
from sweeper.engine.tracking import track
from sweeper.planning.attempt_rules import next_group
from sweeper.postgres import Executor
from sweeper.runners.workers import Pool
from sweeper.web import deciding
from tests import agents
from tests.approvals.test_decisions import REMIND, asked
from tests.people.office import said, signed_in
from tests.servers import eventually
from tests.world import policy, reject

CALLS = {
    "new input": lambda graph, on: graph.invoke({"log": ["chat"]}, on),
    "an edit": lambda graph, on: graph.update_state(on, {"amount": 9000}),
    "a goto": lambda graph, on: graph.invoke(Command(goto="pay"), on),
    "an update": lambda graph, on: graph.invoke(Command(update={"amount": 9000}), on),
    "a fork": lambda graph, on: graph.invoke(None, list(graph.get_state_history(on))[-1].config),
}


def assert_holds(world, thread):
    """No guarded call changes the thread, and no other answer gets in."""
    before, graph = world.stored(thread), world.guard(world.graph, wait=0)
    for call in CALLS.values():
        with pytest.raises((AlreadyDecided, GuardUnavailable), match="lead"):
            call(graph, world.on(thread))
    for resume in ("other", *({wait.interrupt_id: "other"} for wait in world.waits(thread))):
        with pytest.raises(AlreadyDecided, match="answered by lead"):
            graph.invoke(Command(resume=resume), world.on(thread))
    assert world.stored(thread) == before


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_no_guarded_call_drops_a_decision_that_waits_for_a_worker(office, world):
    thread = asked(office, "gated", guarded=True)
    office.post(office.link())
    assert_holds(world, thread)
    assert office.answers(thread) == ["a=yes", "pay"]


@pytest.mark.parametrize("name", ["new input", "an edit"])
@pytest.mark.slow_after_first
def test_a_call_queues_behind_the_decision_and_then_goes_ahead(office, world, monkeypatch, name):
    thread, is_queued = asked(office, "gated", guarded=True), threading.Event()
    office.post(office.link())
    monkeypatch.setattr(Superseding, "_require_progress", lambda *_: is_queued.set())
    with ThreadPoolExecutor() as pool:
        call = pool.submit(CALLS[name], world.graph, world.on(thread))
        assert is_queued.wait(30)
        world.run()
        call.result()
    assert (world.state(thread)["log"][:2], world.effects(thread)) == (["a=yes", "pay"], ["a=yes", "pay"])


def test_a_call_that_has_seen_the_decision_does_not_go_ahead_when_the_ledger_goes_away(office, world, monkeypatch):
    def away(*_):
        raise NotReady("cannot reach the database")

    thread = asked(office, "gated", guarded=True)
    office.post(office.link())
    with monkeypatch.context() as patch, pytest.raises(GuardUnavailable, match="so as not to drop"):
        patch.setattr(Superseding, "_require_progress", away)
        world.pause(thread=thread)
    assert office.answers(thread) == ["a=yes", "pay"]


@pytest.mark.parametrize("by", ["link", "guard"])
@pytest.mark.slow_after_first
def test_after_a_yes_on_which_the_node_raised_only_a_release_allows_a_no(office, world, by):
    thread = asked(office, "gated", guarded=True, resume={"max_attempts": 1})
    link = office.link()
    with world.fault("raise-a=yes"):
        if by == "link":
            office.post(link)
        else:
            with pytest.raises(ValueError, match="secret"):
                world.answer(thread, "a", actor="lead")
        world.advance("2h")
    assert world.cli("release", thread).code == 0
    world.advance("2h")
    assert (office.post(link, "reject").status_code, world.effects(thread)) == (409, ["a=yes"])
    assert_holds(world, thread)
    assert world.cli("release", thread, "--decision").code == 0
    world.pause(thread=thread) if by == "guard" else world.run()
    world.answer(thread, "a", "no")
    assert (world.effects(thread)[:2], world.story().count("answer withdrawn")) == (["a=yes", "a=no"], 1)


def test_the_rest_of_a_confirmed_run_is_not_dropped_and_retry_finishes_it(office, world):
    thread = asked(office, "gated", guarded=True, resume={"max_attempts": 1})
    assert world.cli("retry", thread).code == 1
    office.post(office.link())
    with world.fault("raise-pay"):
        world.run()
    assert_holds(world, thread)
    world.cli("release", thread)
    world.advance("2h")
    assert (world.effects(thread), world.attention()) == (["a=yes", "pay"], {"stuck": 1})
    assert world.cli("retry", thread).code == 0
    assert (office.answers(thread), world.attention()) == (["a=yes", "pay"], {})


def test_a_run_that_an_operator_has_cut_short_does_not_look_done(office, world, hook):
    thread = asked(office, "gated", guarded=True)
    office.post(link := office.link())
    with world.fault("raise-pay"):
        world.run()
    assert world.cli("release", thread, "--decision").code == 0
    world.run()
    assert [entry.outcome for entry in world.audit(thread) if entry.action == "answer"][-1] == "cut_short"
    assert "but an operator stopped the agent's run" in said(office.open(link))
    assert (office.told[-1], "has stopped" in hook.events[-1]["data"]["text"]) == (("untaken", "lead"), True)
    assert world.ledger.endings.of([thread])[0].choice == "approve"


def test_a_click_is_confirmed_at_once_when_the_daemon_stops(office, world, monkeypatch):
    monkeypatch.setattr(deciding, "OUTCOME_SECONDS", 600)
    asked(office, "gated", guarded=True)
    world.engine.stop()
    assert "That is recorded" in said(office.post(office.link()))


def test_a_no_stands_if_no_worker_can_start_and_runs_later(office, world, monkeypatch):
    def dies(_):
        raise Refused("wrong_graph", "importing the graph ended the worker process")

    thread = asked(office, "single", guarded=True)
    office.post(office.link(), "reject")
    with monkeypatch.context() as patch:
        patch.setattr(Pool, "_take", dies)
        world.advance("2h")
        assert (world.attention(), "That stands" in said(office.open(office.link()))) == ({"answer_failed": 1}, True)
        with pytest.raises(AlreadyDecided):
            world.answer(thread, "a")
    world.advance("1h")
    assert (world.effects(thread), world.attention()) == (["a=no", "after"], {})


def test_an_order_that_an_operator_has_given_up_does_not_run_from_a_replicas_memory(office, world):
    thread = asked(office, "gated")
    office.post(office.link())
    (decision,) = world.ledger.threads.record(thread).decisions
    world.cli("release", thread, "--decision")
    with world.engine._final_steps._runners.reserve([decision.order]) as runners:
        assert runners["g"].carry_out([decision.order]).outcome == "gone"
    world.run()
    assert (world.effects(thread), office.told[-1]) == ([], ("untaken", "lead"))


def test_a_decision_that_no_node_can_read_is_withdrawn_and_its_person_is_told(office, world):
    thread = asked(office, "priced", guarded=True)
    office.post(link := office.link())
    with world.fault("dearer"):
        world.advance("2h")
    assert (world.story()[1:], world.effects(thread)) == (["answer answered", "answer withdrawn", "notify sent"], [])
    assert (office.told[-1], "was not carried out" in said(office.open(link))) == (("untaken", "lead"), True)
    assert world.attention() == {"answer_failed": 1}
    world.cli("release", thread)
    world.advance("1h")
    assert world.effects(thread) == ["timeout to 100"]


def test_a_changed_question_does_not_withdraw_a_decision_that_an_earlier_run_may_have_acted_on(office, world):
    thread = asked(office, "priced", guarded=True)
    office.post(office.link())
    with world.fault("raise-yes to 100"):
        world.run()
    with world.fault("dearer"):
        world.advance("2h")
    assert world.effects(thread) == ["yes to 100"]
    assert_holds(world, thread)


def test_a_question_that_is_asked_again_before_the_run_does_not_get_the_approval(office, world):
    thread = asked(office, "priced")
    office.post(office.link())
    with world.fault("dearer"):
        world.graph.invoke(None, world.on(thread))
        world.run()
    assert (world.effects(thread), world.story()[2]) == ([], "answer withdrawn")


def test_an_answer_that_the_nodes_model_refuses_is_withdrawn_and_can_be_corrected(office, world):
    office.for_graph("with_validator", REMIND, reject())
    thread = world.pause()
    refused = world.cli("answer", thread, "--value", '{"amount": 13}')
    assert (refused.code, "Correct your answer" in refused.err) == (1, True)
    assert (world.cli("answer", thread, "--value", '{"amount": 12}').code, world.state(thread)["note"]) == (0, 12)


@pytest.mark.parametrize(
    ("choice", "rules", "steps"),
    [
        ({}, {}, [reject(never_run=["pay"])]),
        ({}, {"never_run": "pay"}, []),
        ({"never_run": ["pay"]}, {}, []),
    ],
    ids=["from the step", "from the policy", "its own"],
)
@pytest.mark.parametrize("name", ["reject", "deny"])
@pytest.mark.slow_after_first
def test_a_persons_no_has_the_protection_of_never_run(office, world, name, choice, rules, steps):
    world.use(agents.truthy, guarded=True)
    choices = {name: {"means": "reject", "answer": {"ok": False}, **choice}, "approve": {"answer": True}}
    office.configure(
        REMIND, *steps, graph="truthy", rules={"assignee": "lead", "requester": "clerk", "choices": choices, **rules}
    )
    declined, approved = world.pause(), world.pause()
    office.post(link := office.signed(declined, "lead"), name), office.post(office.signed(approved, "lead"))
    world.run()
    assert (world.effects(declined), world.effects(approved), world.attention()) == ([], ["pay"], {"tripped": 1})
    assert "so it was stopped" in said(office.open(link))
    assert_holds(world, declined)


def test_a_choice_has_to_say_what_it_means_and_a_value_is_no_timeout(office, world):
    yes = {"decisions": [{"type": "approve"}]}
    call = {"name": "wire", "args": {}}
    payload = {"action_requests": [call], "review_configs": [{"action_name": "wire", "allowed_decisions": ["approve"]}]}
    for choices, fault in (
        ({"accept": {}}, "add `means: approve`"),
        ({"reject": {"means": "approve"}}, "another name"),
    ):
        office.configure(rules={"choices": {name: {**choice, "answer": yes} for name, choice in choices.items()}})
        assert fault in world.cli("check").err
    office.configure(REMIND, rules={"choices": {"accept": {"means": "approve", "answer": yes}}, "requester": None})
    by_choice, by_value = world.ask(payload), world.ask(payload)
    assert world.cli("answer", by_choice, "--choice", "accept").code == 0
    assert world.cli("answer", by_value, "--value", '{"decisions": [{"type": "approve"}]}').code == 0
    assert world.state(by_choice)["log"] == world.state(by_value)["log"] == [yes]


@pytest.fixture
def outage(monkeypatch):
    """From the commit of a decision on, so many statements fail. The commit itself may or may not go through."""

    def begin(statements, *, is_committed=True, has_reply=True):
        queue, run, left = transitions.queue_answer, Executor.__call__, [0]

        def failing(*arguments):
            if (left.__setitem__(0, left[0] - 1) or left[0]) >= 0:
                raise NotReady("cannot reach the database")
            return run(*arguments)

        def queue_answer(*arguments):
            is_queued = is_committed and queue(*arguments)
            left[0] = statements
            if not has_reply:
                raise NotReady("cannot reach the database")
            return is_queued

        monkeypatch.setattr(transitions, "queue_answer", queue_answer)
        monkeypatch.setattr(Executor, "__call__", failing)
        return lambda: left.__setitem__(0, 0)

    return begin


@pytest.mark.parametrize("where", ["link", "mine"])
@pytest.mark.parametrize(("statements", "has_reply"), [(10**6, True), (2, False)])
@pytest.mark.slow_after_first
def test_a_commit_that_succeeded_is_confirmed_although_the_database_goes_away(
    office, world, outage, where, statements, has_reply
):
    office.with_sign_in()
    thread = office.ask()
    world.run()
    link, headers = office.link(), signed_in("lead@example.com")
    field = said(office.open(link, headers=headers)).partition('name="wait" value="')[2].partition('">')[0]
    end = outage(statements, has_reply=has_reply)
    reply = office.post(link if where == "link" else f"{office.url}/mine", headers=headers, wait=field)
    end()
    assert (reply.status_code, "That is recorded" in said(reply), office.answers(thread)) == (200, True, [{"ok": True}])


@pytest.mark.parametrize("is_committed", [True, False])
@pytest.mark.slow_after_first
def test_a_page_that_cannot_know_says_so_and_a_reload_tells(office, world, outage, monkeypatch, is_committed):
    monkeypatch.setattr(answering, "CONFIRM_SECONDS", 0.1)
    asked(office, "gated")
    end = outage(10**6, is_committed=is_committed, has_reply=False)
    reply = office.post(office.link())
    end()
    assert (reply.status_code, "not known whether" in said(reply), "reload" in said(reply)) == (503, True, True)
    assert ("That is recorded" in said(office.open(office.link()))) == is_committed


@pytest.mark.parametrize("seen", [True, False], ids=["seen by a scan", "not seen yet"])
@pytest.mark.slow_after_first
def test_nobody_decides_a_question_that_new_input_is_replacing(office, world, monkeypatch, seen):
    office.for_graph("single", REMIND, reject(), guarded=True)
    thread = world.pause()
    seen and world.run()
    link, graph = office.signed(thread, "lead"), world.guard(world.graph, wait=0)
    stream = graph.stream({"log": []}, world.on(thread, actor="customer"), stream_mode="values", durability="exit")
    next(stream)
    reply = office.post(link)
    assert (reply.status_code, "customer withdrew this request" in said(reply)) == (409, True)
    with pytest.raises(GuardUnavailable, match="another run"):
        graph.invoke(Command(resume="yes"), world.on(thread))
    world.advance("2h")  # that run is now taken for dead
    assert (world.effects(thread), world.attention(), office.post(link).status_code) == ([], {"stuck": 1}, 200)
    assert eventually(lambda: office.answers(thread)) == ["a=yes", "after"]
    stream.close()


def click(office, thread, node, choice):
    index = [wait.node for wait in office.world.waits(thread)].index(node)
    assert office.post(office.signed(thread, "lead", index), choice).status_code == 200


def test_an_answer_to_a_parallel_question_queues_behind_a_decision(office, world):
    thread = asked(office, "siblings")
    world.graph = world.guard(world.graph, wait=0)
    click(office, thread, "b", "reject")
    with pytest.raises(GuardUnavailable, match="so as not to drop the answer of lead"):
        world.answer(thread, "a")
    world.run()
    world.answer(thread, "a")
    assert world.effects(thread) == ["b=no", "a=yes"]


def test_decisions_on_parallel_questions_run_in_their_order(office, world):
    thread = asked(office, "siblings")
    nodes = [row.node for row in reversed(world.rows(thread))]
    for node in nodes:
        click(office, thread, node, "approve")
    ready = track(world.engine.context, [thread])[0].ready
    assert {next_group(items)[0].row.node for items in (ready, ready[::-1])} == {nodes[0]}
    world.run()
    assert world.effects(thread) == [f"{node}=yes" for node in nodes]


@pytest.mark.parametrize("by", ["guard", "link"])
@pytest.mark.parametrize(
    ("graph", "first", "second"), [("siblings", "a", "b"), ("form", "q1", "q2"), ("nested", "q1", "q2")]
)
@pytest.mark.slow_after_first
def test_an_edit_cannot_undo_an_answer_whose_step_has_not_ended(office, world, graph, first, second, by):
    thread = asked(office, graph, guarded=True)
    if by == "guard":
        world.answer(thread, first, "no", actor="lead")
    else:
        index = [wait.payload["q"] for wait in world.waits(thread)].index(first)
        office.post(office.signed(thread, "lead", index), "reject")
    world.run()
    before = world.stored(thread)
    with pytest.raises(GuardUnavailable, match="the answer of lead, which update_state would lose"):
        world.graph.update_state(world.on(thread), {"amount": 1})
    assert world.stored(thread) == before
    world.graph.invoke(Command(resume={world.ids(thread)[second]: "yes"}, update={"amount": 1}), world.on(thread))
    assert (world.state(thread)["amount"], first in world.ids(thread)) == (1, False)


def test_an_edit_cannot_undo_a_timeout_either(world):
    world.use(agents.siblings, guarded=True)
    world.configure(policy(reject(), match={"payload.q": "a"}), graph="siblings")
    thread = world.pause()
    world.advance("1h")
    with pytest.raises(GuardUnavailable, match="a timeout's answer, which update_state would lose"):
        world.graph.update_state(world.on(thread), {"amount": 1})


def test_an_edit_cannot_undo_an_answer_whose_run_died_between_its_output_and_its_checkpoint(office, world):
    thread = asked(office, "gated", guarded=True)
    head = world.graph.get_state(world.on(thread)).config["configurable"]["checkpoint_id"]
    world.answer(thread, "a", "no", actor="lead")
    world.sql("DELETE FROM checkpoints WHERE checkpoint_id > %s", head)
    world.run()
    with pytest.raises(GuardUnavailable, match="update_state would lose"):
        world.graph.update_state(world.on(thread), {"amount": 1})


@pytest.mark.parametrize("where", ["a later step", "the subgraph", "an older checkpoint"])
@pytest.mark.slow_after_first
def test_an_edit_that_undoes_no_answer_or_is_time_travel_goes_ahead(office, world, where):
    thread = asked(office, "two_stages" if where == "a later step" else "nested", guarded=True)
    world.answer(thread, value="no", actor="lead")
    config = world.on(thread)
    if where == "the subgraph":
        config = world.graph.get_state(config, subgraphs=True).tasks[0].state.config
    elif where == "an older checkpoint":
        config = list(world.graph.get_state_history(config))[-1].config
    before = world.stored(thread)
    world.graph.update_state(config, {"amount": 1})
    assert world.stored(thread) != before


def test_an_operator_gives_up_one_decision_at_a_time(office, world):
    thread = asked(office, "siblings")
    click(office, thread, "a", "approve"), click(office, thread, "b", "reject")
    assert "add --wait" in world.cli("release", thread, "--decision").err
    assert world.cli("release", thread, "--decision", "--interrupt", world.ids(thread)["a"]).code == 0
    world.run()
    assert (world.effects(thread), list(world.ids(thread))) == (["b=no"], ["a"])


def test_giving_up_a_no_whose_run_has_begun_does_not_let_the_forbidden_node_run(office, world):
    office.for_graph("preparing_to_pay", REMIND, reject(never_run=["pay"]), guarded=True, resume={"max_attempts": 1})
    thread = world.pause()
    world.run()
    office.post(office.link(), "reject")
    with world.fault("raise-prepare"):
        world.run()
    assert "never_run" in world.cli("release", thread, "--decision").out
    with pytest.raises(AlreadyDecided):
        world.graph.invoke(None, world.on(thread))
    assert world.effects(thread) == ["a=no", "prepare"]


def test_new_input_asks_the_ledger_about_an_open_question_even_just_after_an_outage(office, world):
    thread = asked(office, "single")
    world.graph = world.guard(world.graph, wait=0)
    office.post(office.link(), "reject")
    world.graph.session._skip_until["claiming"] = float("inf")
    with pytest.raises(GuardUnavailable, match="so as not to drop"):
        world.pause(thread=thread)
