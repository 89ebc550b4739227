"""`sweeper release`, which gives up a decision only when it is told to."""

import threading

import pytest
from langgraph.types import Command

from sweeper import AlreadyDecided
from tests import agents
from tests.agent.approvers import BARE, BY_ID, assert_refuses_no, die_after_answering, say
from tests.servers import eventually
from tests.world import policy, reject


@pytest.mark.parametrize("label", [BY_ID, BARE])
@pytest.mark.slow
def test_after_a_release_another_answer_is_taken(world, asked, label):
    thread, question = asked
    die_after_answering(world, thread, label)
    assert "can get another answer" in world.cli("release", thread, "--decision").out
    assert say(world, thread, {question: "no"})["log"] == ["a=no", "after"]
    assert world.story() == ["answer answered", "answer withdrawn", "release done", "answer answered"]


def test_a_stored_answer_without_an_id_stands_and_is_never_replayed_in_place_of_another(world, asked):
    thread, question = asked
    first = world.graph.stream(Command(resume="yes"), world.on(thread, actor="lead"), stream_mode="values")
    next(first)
    first.close()
    assert_refuses_no(world, thread, question)
    world.cli("release", thread, "--decision")
    second = world.graph.stream(Command(resume={question: "no"}), world.on(thread), stream_mode="values")
    next(second)
    world.cut_lock()  # as if the second approver's process had died
    assert world.graph.invoke(None, world.on(thread))["log"] == []
    second.close()


@pytest.mark.slow
def test_after_a_release_the_timeout_waits_its_whole_time_again(world, asked):
    thread, _ = asked
    die_after_answering(world, thread, BY_ID)
    world.advance("2h")
    world.cli("release", thread, "--decision")
    world.advance("59m")
    assert (world.effects(thread), world.attention()) == (["a=yes"], {})
    world.advance("1m")
    assert world.effects(thread) == ["a=yes", "a=timeout", "after"]


def test_an_answer_that_langgraph_has_stored_is_not_replayed_after_its_release(world, asked):
    thread, question = asked
    with world.fault("raise-a=yes"), pytest.raises(ValueError, match="secret"):
        say(world, thread, {question: "yes"}, "lead")
    assert "takes only new input" in world.cli("release", thread, "--decision").out
    for given in (Command(resume={question: "no"}), Command(resume="no"), None):
        with pytest.raises(AlreadyDecided, match="would use it again"):
            world.graph.invoke(given, world.on(thread))
    world.pause(thread=thread)
    world.answer(thread, value="no")
    assert world.effects(thread) == ["a=yes", "a=no", "after"]


def test_a_bare_answer_that_was_stored_and_then_released_reaches_no_node(world, asked):
    thread, _ = asked
    stream = world.graph.stream(Command(resume="yes"), world.on(thread), stream_mode="values")
    next(stream), stream.close()
    world.cli("release", thread, "--decision")
    world.graph.invoke(None, world.on(thread))
    assert (world.effects(thread), list(world.ids(thread))) == ([], ["a"])


def test_a_decision_is_not_given_up_under_its_run(world, asked):
    thread, _ = asked
    running = threading.Thread(target=world.answer, args=(thread, "a"))
    with world.fault("hang-a=yes"):
        running.start()
        eventually(lambda: world.effects(thread))
        refused = world.cli("release", thread, "--decision")
    running.join()
    assert (refused.code, "a run has the thread" in refused.err, world.story()) == (1, True, ["answer answered"])
    assert world.cli("release", thread, "--decision").code == 1


def test_ending_a_hold_does_only_that_and_no_plain_release_lets_a_late_yes_through(world):
    world.use(agents.two_stages, guarded=True)
    world.configure(policy(reject()), graph="two_stages", safety={"max_chain": 1})
    thread = world.pause()
    world.advance("1h")
    world.cli("hold", thread, "--for", "1d", "--reason", "a dispute")
    assert world.cli("release", thread).out == f"The hold on {thread} has ended\n"
    world.run()
    assert world.attention() == {"max_chain": 1}
    assert "even a late one" in world.cli("release", thread).out
    with pytest.raises(AlreadyDecided):
        world.answer(thread)
    assert world.cli("release", thread, "--decision").code == 1
    assert "From now on the guard lets through" in world.cli("release", thread, "--late-answers").out
    world.answer(thread)
    assert world.effects(thread) == ["manager=timeout", "finance=yes", "pay"]


def test_a_hold_can_be_ended_after_the_thread_has_asked_its_next_question(world):
    world.use(agents.two_stages, guarded=True)
    world.configure(policy(reject()), graph="two_stages")
    thread = world.pause()
    world.cli("hold", thread, "--for", "30d", "--reason", "a dispute")
    world.answer(thread, "manager")
    world.run()
    assert "has ended" in world.cli("release", thread).out
    world.advance("2h")
    assert "finance=timeout" in world.effects(thread)


def test_the_advice_after_a_dead_answer_without_an_id_leads_to_a_timeout(world, asked):
    thread, _ = asked
    stream = world.graph.stream(Command(resume="yes"), world.on(thread), stream_mode="values")
    next(stream), stream.close()
    assert "invoke(None) has asked it again" in world.cli("release", thread, "--decision").out
    world.graph.invoke(None, world.on(thread))
    world.run()
    world.advance("2h")
    assert world.effects(thread) == ["a=timeout", "after"]


def test_an_expiry_whose_question_is_gone_cannot_be_given_up(world):
    world.use(agents.single, guarded=True)
    world.configure(policy({"after": "1h", "action": "expire", "close": False}))
    thread = world.pause()
    world.advance("2h")
    world.answer(world.pause(thread=thread), "a")
    assert world.cli("release", thread, "--decision").code == 1
