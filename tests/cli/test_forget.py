import pytest
from langgraph.types import Command

from sweeper import AlreadyDecided
from sweeper.approvals.question import read
from sweeper.base.model import Key
from tests import agents
from tests.ledger.test_report import counts
from tests.notify.services import PagerDuty
from tests.world import policy, reject, remind

ADDRESS, THREAD = "customer@example.com", "order-of-a-customer"


def tables_that_know(world, *texts):
    return world.tables.holding(*texts or (ADDRESS, THREAD))


@pytest.fixture
def waiting(world, hook, serve, turns):
    """A thread that has left something in every table that an open wait can."""
    serve(PagerDuty)
    hook.reply = lambda *_: 500
    steps = remind("0s", notify=["pager", "down"], to="assignee"), reject("1h", notify="down")
    world.configure(
        policy(*steps, show="payload.email", assignee="{{ payload.email }}"),
        graph="anything",
        receivers={"pager": {"url": PagerDuty.address}, "down": {"webhook": hook.url}},
        retention={"threads": "finished", "after": "1d"},
    )
    world.ask({"type": "refund", "email": ADDRESS}, THREAD)
    world.ask({"type": "refund", "email": "another@example.com"}, "another")
    turns(5, "1s")


@pytest.mark.slow
def test_nothing_is_left_but_the_counts(world, waiting, hook):
    seen = tables_that_know(world)
    world.advance("1h")
    world.move_clock("2d")
    world.cli("prune")
    seen |= tables_that_know(world)
    with_an_id = "SELECT table_name FROM information_schema.columns WHERE (table_schema, column_name) = (%s, %s)"
    assert seen == {name for (name,) in world.sql(with_an_id, "sweeper", "thread_id")} - {"claims"}
    before, ran = world.cli("report", "--json").json, world.cli("forget", THREAD, "mistyped")
    assert (ran.code, "mistyped was not erased" in ran.err, "never will be" in ran.err) == (1, True, True)
    world.run()
    assert (tables_that_know(world), world.cli("report", "--json").json) == (set(), before)
    assert ({"audit", "trash"} <= tables_that_know(world, "another"), "forget done" in world.story()) == (True, True)


def test_a_thread_that_waits_is_refused_unless_its_checkpoints_go_too(world, waiting):
    before = tables_that_know(world)
    refused = world.cli("forget", THREAD)
    assert (refused.code, "--checkpoints" in refused.err, tables_that_know(world)) == (1, True, before)
    with world.ledger.decisions.lock(THREAD):
        assert "a run has it" in world.cli("forget", THREAD, "--checkpoints").err
    assert "resolve by hand" in world.cli("forget", THREAD, "--checkpoints").err
    world.run()
    assert (tables_that_know(world), world.stored(THREAD), counts(world)) == (set(), [[], [], []], {"p": {"other": 1}})


def test_a_decision_that_still_holds_its_thread_back_is_not_forgotten(world):
    world.use(agents.truthy, guarded=True)
    world.configure(policy({"after": "1h", "action": "expire"}), graph="truthy")
    thread = world.pause()
    world.advance("1h")
    assert world.cli("forget", thread).code == 1
    with pytest.raises(AlreadyDecided):
        world.answer(thread)


@pytest.mark.parametrize("erase", ["forget", "audit.retention"])
@pytest.mark.slow_after_first
def test_erasing_a_timeout_does_not_let_a_late_yes_through(world, erase):
    world.use(agents.two_stages, guarded=True, interrupt_before=["finance"])
    graph = {"import": "tests.agents:two_stages", "interrupt_before": "finance"}
    world.configure(policy(reject(answer=ADDRESS)), graph=graph, audit={"retention": "1d"})
    world.pause(thread=THREAD)
    world.advance("1h")
    world.move_clock("8d")
    assert world.cli("forget", THREAD).code == 0 if erase == "forget" else world.engine.prune() is None
    for late in (Command(resume="yes"), Command(goto="pay")):
        with pytest.raises(AlreadyDecided, match="rejected by the sweeper"):
            world.graph.invoke(late, world.on(THREAD))
    assert tables_that_know(world) == {"policy_texts"}  # because the file itself has that answer
    world.pause(thread=THREAD)
    world.answer(THREAD)
    assert world.effects(THREAD) == [f"manager={ADDRESS}", "manager=yes"]
    world.cli("forget", THREAD, "--checkpoints")
    assert (world.tables.count("decisions"), world.cli("forget", THREAD).code) == (0, 1)


def test_the_claims_of_new_input_are_erased_too(world):
    world.use(agents.single, guarded=True)
    world.configure()
    world.pause(thread=THREAD), world.pause(thread=THREAD, actor=ADDRESS), world.answer(THREAD, actor=ADDRESS)
    assert "claims" in tables_that_know(world)
    assert (world.cli("forget", THREAD).code, tables_that_know(world)) == (0, set())


def test_an_assessment_from_before_does_not_write_the_thread_back(world, waiting):
    world.ledger.threads.touch([THREAD])
    world.move_clock("1h")
    (question,) = read(world.engine.context, [Key(THREAD, "", 0)])
    world.cli("forget", THREAD, "--checkpoints")
    assert (world.ledger.threads.commit([question.assessment.change], {}), tables_that_know(world)) == (set(), set())


def test_closing_records_become_anonymous_with_the_audit(world):
    world.configure(policy(reject(), show="payload.email"), graph="anything", audit={"retention": "1d"})
    world.ask({"email": ADDRESS}, THREAD)
    world.advance("1h")
    world.move_clock("8d")
    world.engine.prune()
    assert (tables_that_know(world), counts(world)) == (set(), {"p": {"timed_out": 1}})


def test_what_a_person_chose_is_erased_with_the_thread(office, world):
    office.configure()
    thread = office.ask()
    world.run()
    office.post(office.link(), "reject")
    world.run()
    assert [ending.choice for ending in world.ledger.endings.of([thread])] == ["reject"]
    assert world.cli("forget", thread).code == 0
    assert world.sql("SELECT choice, searched FROM sweeper.endings") == [(None, None)]
