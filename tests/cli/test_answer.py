"""`answer`, `extend`, `reassign` and `hold`."""

from datetime import timedelta

import pytest

from tests import agents
from tests.people.office import said
from tests.world import policy, reject, remind

REMIND = remind("0s", notify="out", to="assignee")


@pytest.fixture(autouse=True)
def actor(monkeypatch):
    monkeypatch.setenv("SWEEPER_ACTOR", "operator")


def test_answer_needs_no_daemon_and_exits_with_1_the_second_time(office, world):
    thread = office.configure().ask()
    typed = ("--input", "amount=900.50", "--input", "why=a=b")
    done = world.cli("answer", thread, "--choice", "change", *typed, "--comment", "by phone")
    assert (done.code, "the agent has taken" in done.out) == (0, True)
    assert world.state(thread)["log"] == [{"amount": 900.5, "why": "a=b"}]
    given = next(entry for entry in world.cli("audit", "--json").json if entry["outcome"] == "answered")
    assert given.items() >= {"actor": "operator", "via": "command", "choice": "change", "comment": "by phone"}.items()
    late = world.cli("answer", thread, "--value", "false")
    assert (late.code, 'operator chose "Change", and the agent has taken that answer. That was on 20' in late.err) == (
        1,
        True,
    )


@pytest.mark.slow
def test_answer_leaves_the_run_to_a_daemon_that_takes_it(office, world):
    office.for_graph("gated", REMIND, scan={"every": "1h"})
    thread = world.pause()
    world.daemon().ready()
    assert (world.process("answer", thread, "--value", '"yes"').code, world.effects(thread)) == (0, ["a=yes", "pay"])


def test_a_value_needs_no_policy_but_must_fit_the_question(world):
    world.use(agents.with_schema)
    world.configure(graph="with_schema")
    thread = world.pause()
    assert [world.cli("answer", thread, "--value", value).code for value in ("{}", '{"approved": true}')] == [2, 0]
    assert world.state(thread)["note"] is True


def test_answer_fails_with_the_cause_if_the_node_does_not_take_it(office, world):
    office.for_graph("gated")
    thread = world.pause()
    with world.fault("raise-a=yes"):
        failed = world.cli("answer", thread, "--choice", "approve")
    assert (failed.code, "ValueError" in failed.err, "secret" in failed.err) == (1, True, False)


def test_bad_commands_change_nothing(office, world, monkeypatch):
    thread = office.configure().ask()
    own = office.ask(by="operator")
    for arguments, code, cause in (
        (["answer", thread], 2, "exactly one of"),
        (["answer", thread, "--choice", "approve", "--value", "1"], 2, "exactly one of"),
        (["answer", thread, "--choice", "pay"], 2, "approve, reject, change"),
        (["answer", thread, "--choice", "change", "--input", "amount"], 2, "NAME=VALUE"),
        (["answer", thread, "--value", "yes"], 2, "not JSON"),
        (["answer", thread, "--value", "NaN"], 2, "not JSON"),
        (["answer", thread, "--value", "null"], 2, "null"),
        (["answer", thread, "--choice", "approve", "--interrupt", "other"], 1, "no such question"),
        (["answer", "mistyped", "--choice", "approve"], 1, "there is no thread"),
        (["answer", own, "--choice", "approve"], 1, "of their own"),
        (["extend", thread, "--by", "5", "--reason", "r"], 2, "--by"),
        (["extend", thread, "--by", "0s", "--reason", "r"], 2, "longer than 0s"),
        (["reassign", thread, "--to", "clerk", "--reason", "r"], 2, "made this request"),
        (["reassign", thread, "--to", " ", "--reason", "r"], 2, "the id of a person"),
    ):
        ran = world.cli(*arguments)
        assert (ran.code, cause in ran.err) == (code, True), arguments
    assert (world.story(), world.tables.count("decisions")) == ([], 0)


def test_of_several_questions_one_must_be_named(office, world):
    office.for_graph("siblings")
    ids = world.ids(thread := world.pause())
    unclear = world.cli("answer", thread, "--choice", "approve")
    assert (unclear.code, all(name in unclear.err for name in ids.values())) == (2, True)
    assert world.cli("answer", thread, "--choice", "approve", "--interrupt", ids["b"]).code == 0
    assert (world.effects(thread), list(world.ids(thread))) == (["b=yes"], ["a"])


def test_an_answer_that_comes_after_a_timeout_does_not_go_to_the_next_question(office, world):
    office.for_graph("two_stages", reject())
    thread = world.pause()
    world.advance("1h")
    late, question = world.cli("answer", thread, "--choice", "approve"), world.ids(thread)["finance"]
    assert (late.code, f"--wait {question}-0" in late.err, world.effects(thread)) == (1, True, ["manager=timeout"])
    assert world.cli("answer", thread, "--choice", "approve", "--interrupt", question).code == 0


def test_extend_moves_one_final_step_and_reminders_go_on(office, world):
    office.for_graph("two_stages", remind("1h", every="1h", notify="out", to="assignee"), reject("90m"))
    thread = world.pause()
    world.run()
    (before,) = world.rows(thread)
    for _ in range(2):
        assert world.cli("extend", thread, "--by", "1h", "--reason", "travelling").code == 0
    assert world.rows(thread)[0].deadline == before.deadline + timedelta(hours=2)
    world.restart()
    for _ in range(3):
        world.advance("1h")
    assert world.story() == [*["extend done"] * 2, *["remind sent"] * 3]
    assert "travelling" in world.audit()[0].detail
    world.advance("30m")
    world.advance("90m")
    assert world.effects(thread) == ["manager=timeout", "finance=timeout", "pay"]
    assert world.cli("extend", thread, "--by", "1h", "--reason", "late").code == 1


def test_a_wait_that_is_past_its_deadline_gets_its_extension_from_now(office, world):
    office.for_graph("single", reject())
    thread = world.pause()
    world.run()
    world.move_clock("5h")
    world.cli("extend", thread, "--by", "1h", "--reason", "r")
    world.advance("59m")
    assert world.effects(thread) == []
    world.advance("1m")
    assert world.effects(thread) == ["a=timeout", "after"]


def test_reassign_tells_the_new_assignee_at_once_and_the_clock_runs_on(office, world, hook):
    thread = office.configure().ask()
    world.run()
    (before,) = world.rows(thread)
    assert world.cli("reassign", thread, "--to", "auditor", "--reason", "ill").code == 0
    world.run()
    assert (office.told[1:], world.rows(thread)[0].deadline) == ([("remind", "auditor")], before.deadline)
    assert "Approve" in said(office.open(office.link("auditor")))
    world.advance("1d")
    assert ("escalate", "auditor") in office.told
    assert ("escalate", "lead") not in office.told
    assert "from lead to auditor: ill" in world.cli("explain", thread).out


@pytest.mark.parametrize("graph", ["two_stages", "form"])
@pytest.mark.slow_after_first
def test_a_question_that_is_asked_during_a_hold_gets_its_notices_and_its_whole_time(world, hook, graph):
    world.use(getattr(agents, graph))
    world.configure(
        policy(remind("1h", notify="out"), reject("2h")), graph=graph, receivers={"out": {"webhook": hook.url}}
    )
    thread = world.pause()
    assert world.cli("hold", thread, "--for", "5h", "--reason", "the manager is away").code == 0
    world.advance("90m")
    assert hook.kinds == []
    world.answer(thread)
    world.advance("1h")
    assert hook.kinds == ["remind"]
    world.advance("4h")
    assert "reject done" not in world.story()
    world.advance("31m")
    assert world.story()[-1] == "reject done"


def test_the_question_is_read_again_after_the_operator_has_confirmed(world, monkeypatch):
    world.use(agents.form)
    world.configure(policy(), graph="form")
    world.answer(thread := world.pause())
    world.run()
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("sweeper.cli.answer.confirm", lambda *_, **__: world.answer(thread, "q2"))
    ran = world.cli("answer", thread, "--value", "false")
    assert (ran.code, "Nothing was changed" in ran.err, world.decisions(thread)) == (1, True, ())
