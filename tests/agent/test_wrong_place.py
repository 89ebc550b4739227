"""Answers that would go nowhere, or to a question that they were not meant for, and guards on the wrong ledger."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.types import Command
from psycopg.conninfo import make_conninfo

from sweeper import AlreadyDecided, GuardUnavailable, UnknownQuestion, guard, handle_resume
from sweeper.agent import resuming
from sweeper.agent.session import GuardedCall
from sweeper.base import signing
from sweeper.base.model import Order
from sweeper.decisions.resume_message import encode
from tests import agents
from tests.agent.approvers import say
from tests.servers import eventually
from tests.world import SqliteWorld, open_saver


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_an_id_that_the_thread_never_had_is_an_error_that_names_the_open_questions(world, asked):
    thread, question = asked
    with pytest.raises(UnknownQuestion, match=f"not waiting for question 0{{32}}.*with {question}") as raised:
        say(world, thread, {"0" * 32: "yes"})
    assert (raised.value.open_ids, world.story(), isinstance(raised.value, GuardUnavailable)) == ((question,), [], True)
    with pytest.raises(UnknownQuestion, match="no question is open"):
        say(world, "mistyped", "yes")


@pytest.mark.parametrize("by_id", [True, False])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (agents.gated, agents.chain(approval=agents.asks("a"), pay=agents.does("pay"))),
        (agents.before_rename, agents.after_rename),
        (agents.sent_before_rename, agents.sent_after_rename),
        (agents.undiscoverable, agents.undiscoverable_renamed),
    ],
    ids=["at the top", "in a subgraph", "after a Send", "in a hidden graph"],
)
@pytest.mark.slow_after_first
def test_an_answer_to_a_renamed_node_is_an_error_and_the_old_graph_can_still_take_another(world, before, after, by_id):
    world.use(before, guarded=True)
    question = world.ids(thread := world.pause())["a"]
    world.use(after, guarded=True)
    with pytest.raises(UnknownQuestion, match=f'question {question} .* is open in "gate"'):
        say(world, thread, {question: "yes"} if by_id else "yes")
    assert (world.effects(thread), world.story()) == ([], ["answer answered", "answer withdrawn"])
    world.use(before, guarded=True)
    assert say(world, thread, {question: "no"})["log"] == ["a=no", "pay"]


def test_a_node_that_skips_its_question_is_no_success(world):
    world.use(agents.changeable, guarded=True)
    thread = world.pause()
    with world.fault("skip"), pytest.raises(UnknownQuestion, match='"gate" did not come to its question'):
        world.answer(thread, "a", "no")
    assert world.story() == ["answer answered", "answer withdrawn"]


@pytest.mark.parametrize("by_id", [True, False])
@pytest.mark.slow_after_first
def test_an_unguarded_answer_that_has_failed_is_not_replayed_in_place_of_another(world, by_id):
    world.use(agents.single)
    question = world.ids(thread := world.pause())["a"]
    with world.fault("raise-a=yes"), pytest.raises(ValueError, match="secret"):
        world.answer(thread, "a")
    world.use(agents.single, guarded=True)
    with pytest.raises(UnknownQuestion, match="stored another answer"):
        say(world, thread, {question: "no"} if by_id else "no")
    assert say(world, thread, {question: "yes"} if by_id else "yes")["log"] == ["a=yes", "after"]


@pytest.fixture
def queued(monkeypatch):
    """Is set when a call has found the thread busy."""
    event, tries = threading.Event(), GuardedCall.tries

    def noting(call):
        for number, seconds in enumerate(tries(call)):
            number and event.set()
            yield seconds

    monkeypatch.setattr(GuardedCall, "tries", noting)
    return event


@pytest.mark.parametrize(
    ("name", "first", "options"),
    [("two_stages", "manager=yes", {}), ("two_stages", "manager=yes", {"interrupt_before": ["finance"]})],
    ids=["the next question", "a breakpoint"],
)
@pytest.mark.slow_after_first
def test_a_second_click_does_not_answer_what_comes_next(world, queued, name, first, options):
    world.use(getattr(agents, name), guarded=True, **options)
    thread = world.pause()
    with ThreadPoolExecutor() as pool, world.fault(f"hang-{first}"):
        clicks = [pool.submit(world.answer, thread)]
        eventually(lambda: world.effects(thread))
        clicks.append(pool.submit(world.answer, thread))
        assert queued.wait(30)
    assert (clicks[0].exception(), type(clicks[1].exception())) == (None, AlreadyDecided)
    assert (world.effects(thread), world.story()) == ([first], ["answer answered"])


def test_a_second_click_that_was_slow_to_reach_the_lock_does_not_answer_the_next_question(world, monkeypatch):
    world.use(agents.two_stages, guarded=True)
    thread, enter = world.pause(), resuming.Answering.enter

    def overtaken(*arguments):
        monkeypatch.undo()
        world.answer(thread)
        return enter(*arguments)

    monkeypatch.setattr(resuming.Answering, "enter", overtaken)
    with pytest.raises(AlreadyDecided, match="arrived before that run had ended") as raised:
        world.answer(thread)
    assert (world.effects(thread), raised.value.open_ids) == (["manager=yes"], (world.ids(thread)["finance"],))


def test_an_answer_that_queued_behind_new_input_does_not_go_to_the_new_question(world, asked, queued):
    thread, _ = asked
    stream = world.graph.stream(
        {"log": []}, world.on(thread, actor="customer"), stream_mode="values", durability="exit"
    )
    next(stream)
    with ThreadPoolExecutor() as pool:
        late = pool.submit(world.answer, thread)
        assert queued.wait(30)
        list(stream)
    assert ("replaced with new input by customer" in str(late.exception()), world.effects(thread)) == (True, [])


def test_an_answer_does_not_go_to_a_question_that_was_asked_between_its_check_and_its_run(world, asked, monkeypatch):
    thread, _ = asked
    admit, plain = resuming.admit, agents.single.compile(checkpointer=world.saver)
    monkeypatch.setattr(resuming, "admit", lambda *given: (admit(*given), plain.invoke({}, world.on(thread)))[0])
    with pytest.raises(UnknownQuestion, match="has moved on"):
        world.answer(thread)
    assert (world.effects(thread), world.story()) == ([], ["answer answered", "answer withdrawn"])


def test_an_answer_that_releases_a_breakpoint_is_not_given_to_the_question_behind_it(world):
    world.use(agents.single, guarded=True, interrupt_before=["gate"])
    world.answer(thread := world.pause())
    assert (world.effects(thread), list(world.ids(thread))) == ([], ["a"])


@pytest.mark.parametrize("schema", ["sweeper", "mistyped"])
@pytest.mark.slow_after_first
def test_it_makes_no_ledger_and_refuses_answers_until_there_is_one(world, logged, schema):
    world.graph = guard(world.use(agents.single), world.dsn, schema=schema)
    world.configure(database={"ledger_schema": schema})
    world.pause(thread=(thread := world.pause()))
    with pytest.raises(GuardUnavailable, match=f"no ledger in schema '{schema}'.*sweeper migrate"):
        world.answer(thread)
    assert "no ledger" in logged()[0]["event"]
    assert world.sql("SELECT 1 FROM pg_namespace WHERE nspname = %s", schema) == []
    assert ("was created" in world.cli("migrate").out, "already has" in world.cli("migrate").out) == (True, True)
    assert world.answer(thread)["log"] == ["a=yes", "after"]


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_it_leaves_the_ledger_of_other_checkpoint_tables_alone(world, asked, tmp_path_factory):
    def ledger():
        return world.tables.content("threads", "decisions", "claims", "audit")

    thread, _ = asked
    world.run()
    before = ledger()
    if isinstance(world, SqliteWorld):
        saver = world.enter_context(SqliteWorld(world.dsn, tmp_path_factory.mktemp("tenant"))).saver
    else:
        world.sql("CREATE SCHEMA tenant")
        (saver := open_saver(world, make_conninfo(world.dsn, options="-c search_path=tenant"))).setup()
    graph = guard(agents.single.compile(checkpointer=saver), world.dsn)
    for name in (thread, "its own"):
        (question,) = graph.invoke({}, world.on(name))["__interrupt__"]
        with pytest.raises(GuardUnavailable, match="belongs to the checkpoint tables in"):
            graph.invoke(Command(resume="yes"), world.on(name))
    body = encode(Order("its own", question.id, 0, "reject", "p", answer="no"))
    status, reply = handle_resume(graph, body, signing.headers("id", body, "s"), secret="s", ledger_dsn=world.dsn)
    assert (status, "belongs to" in reply["detail"], ledger(), world.effects("its own")) == (422, True, before, [])


def test_a_guard_that_is_running_refuses_answers_once_a_later_release_has_migrated(world, asked):
    thread, _ = asked
    world.tables.migrate_to_a_later_format()
    with pytest.raises(GuardUnavailable, match="upgrade langgraph-sla-sweeper in this process"):
        world.answer(thread, "a")
    assert world.effects(world.pause(thread=thread)) == []


def test_an_answer_without_an_id_is_no_success_on_a_thread_whose_run_died_before_it_asked(world):
    world.use(agents.single, guarded=True)
    agents.single.compile(checkpointer=world.saver).invoke({"log": []}, world.on("t"), interrupt_before=["gate"])
    with pytest.raises(UnknownQuestion, match=r"invoke\(None\) runs it on"):
        world.answer("t")
    world.graph.invoke(None, world.on("t"))
    assert (world.effects("t"), list(world.ids("t"))) == ([], ["a"])
