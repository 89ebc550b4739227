"""A person's answer is a decision like any other."""

import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from langgraph.types import Command

from sweeper import AlreadyDecided
from sweeper.approvals.access import Visitor
from sweeper.approvals.answering import Submission, answer
from sweeper.approvals.question import read
from sweeper.base.errors import NotOpen
from sweeper.base.model import Key, Order
from sweeper.runners import route
from sweeper.runners.choice import Runners
from tests.people.office import said
from tests.runners.test_http import SECRET, ours
from tests.servers import Receiver, eventually
from tests.world import reject, remind

REMIND = remind("0s", notify="out", to="assignee")


def asked(office, name, *steps, **options):
    office.for_graph(name, REMIND, *(steps or [reject()]), **options)
    thread = office.world.pause()
    office.world.run()
    return thread


def test_an_answer_that_no_replica_has_run_yet_excludes_all_others(office, world):
    thread = asked(office, "two_stages", guarded=True)
    question = world.ids(thread)["manager"]
    assert (office.post(office.link()).status_code, world.effects(thread)) == (200, [])
    world.restart()
    with pytest.raises(AlreadyDecided) as late:
        world.answer(thread, "manager", "no")
    assert (late.value.actor, late.value.interrupt_id) == ("lead", question)
    world.move_clock("2h")
    world.run()
    assert (world.effects(thread), list(world.ids(thread))) == (["manager=yes"], ["finance"])
    with pytest.raises(AlreadyDecided):
        world.graph.invoke(Command(resume={question: "no"}), world.on(thread))
    world.answer(thread, "finance")
    assert world.effects(thread) == ["manager=yes", "finance=yes", "pay"]


@pytest.mark.parametrize(("where", "again"), [("a=yes", ["a=yes", "a=yes"]), ("pay", ["a=yes", "pay"])])
@pytest.mark.slow_after_first
def test_a_crash_is_finished_with_the_same_answer_even_past_the_deadline(office, world, where, again):
    thread = asked(office, "gated")
    office.post(office.link())
    with world.fault(f"crash-{where}"):
        world.run()
    assert office.post(office.link(), "reject").status_code == 409
    world.advance("2h")
    assert (world.effects(thread), world.story()[-1]) == ([*again, "pay"], "answer done")


def test_an_answer_whose_node_raises_is_tried_again_in_place_of_the_timeout(office, world):
    thread = asked(office, "gated")
    before = world.stored(thread)
    with world.fault("raise-a=yes"):
        office.post(office.link())
        world.run()
        assert (world.stored(thread), world.attention()) == (before, {"answer_failed": 1})
        page = said(office.open(office.link()))
        assert ("has not gone through" in page, "secret" in page) == (True, False)
    world.advance("2h")
    assert world.effects(thread) == ["a=yes", "a=yes", "pay"]
    assert (world.story()[1:], world.attention()) == (["answer answered", "answer failed", "answer done"], {})


def test_the_run_is_provisional(office, world):
    thread = asked(office, "changeable")
    before = world.stored(thread)
    with world.fault("skip"):
        office.post(link := office.link(), "reject")
        world.advance("2h")
    assert (world.effects(thread), world.stored(thread)) == (["skipped"], before)
    assert (world.attention(), office.post(link).status_code) == ({"answer_failed": 1}, 409)


@pytest.mark.parametrize(("choice", "at_once"), [("approve", []), ("reject", ["no to 9000"])])
@pytest.mark.slow_after_first
def test_an_approval_is_only_for_the_values_that_were_shown(office, world, choice, at_once):
    same, changed = asked(office, "priced"), world.pause()
    office.post(office.signed(same, "lead"))
    world.run()
    with world.fault("dearer"):
        office.post(link := office.signed(changed, "lead"), choice)
        world.run()
        assert (world.effects(same), world.effects(changed)) == (["yes to 100"], at_once)
        if not at_once:
            assert "another payload.q than was shown" in world.rows(changed)[0].detail
            world.graph.invoke(None, world.on(changed))
            assert ("9000" in said(office.open(link)), office.submit(link).status_code) == (True, 200)
            world.run()
            assert world.effects(changed) == ["yes to 9000"]


def test_the_page_says_so_if_the_run_fails_after_the_question(office, world):
    asked(office, "gated", resume={"max_attempts": 1})
    office.post(office.link())
    with world.fault("raise-pay"):
        world.run()
    assert "not gone through yet. An operator has to look" in said(office.open(office.link()))


def test_no_answer_is_queued_while_a_run_has_the_thread(office, world, monkeypatch):
    monkeypatch.setattr("sweeper.approvals.question.PATIENCE", timedelta())
    thread = asked(office, "siblings")
    with world.ledger.decisions.lock(thread):
        assert office.post(office.link()).status_code == 503
    assert office.answers(thread) == []


def test_a_timeout_that_was_on_its_way_lets_a_queued_answer_go_first(office, world):
    thread = asked(office, "siblings")
    office.post(office.signed(thread, "lead", 0))
    order = Order(*world.waits(thread)[1].key, means="reject", policy="p", graph="g", answer="late")
    context = world.engine.context
    runners = Runners(context.config, context.ledger, context.source, context.http)
    with closing(runners), runners.reserve([order]) as reserved:
        result = reserved["g"].carry_out([order])
    assert (result.outcome, world.effects(thread)) == ("busy", [])


def test_nothing_that_holds_timeouts_back_holds_a_person_up(office, world):
    safety = {"max_timeouts_per_minute": 1, "max_chain": 1, "grace": "1d"}
    office.for_graph("two_stages", REMIND, reject("1h", never_run=["pay"]), safety=safety)
    thread = world.pause()
    world.run()
    assert world.cli("pause").code == world.cli("hold", thread, "--for", "1d", "--reason", "audit").code == 0
    world.tables.halt("p")
    for _ in range(2):
        assert office.post(office.signed(thread, "lead")).status_code == 200
        world.run()
    assert world.effects(thread) == ["manager=yes", "finance=yes", "pay"]


def test_a_persons_answer_starts_no_chain_and_a_rivals_bare_answer_does_not_take_the_next_question(office, world):
    thread = asked(office, "form", guarded=True, safety={"max_chain": 1})
    office.post(office.link())
    world.run()
    with pytest.raises(AlreadyDecided, match="answered by lead"):
        world.answer(thread)
    world.advance("1h")
    assert (world.story().count("reject done"), list(world.ids(thread))) == (1, ["q3"])


def test_parallel_questions_get_their_own_answers(office, world):
    thread = asked(office, "siblings")
    labels = [wait.payload["q"] for wait in world.waits(thread)]
    office.post(office.signed(thread, "lead", labels.index("a")))
    world.advance("1h")
    assert sorted(world.effects(thread)) == ["a=yes", "b=timeout"]


def test_an_unguarded_answer_that_came_first_is_not_followed_by_ours(office, world):
    thread = asked(office, "two_stages")
    office.post(link := office.link())
    world.answer(thread, value="no")
    world.run()
    assert (world.effects(thread), "was not carried out" in said(office.open(link))) == (["manager=no"], True)
    assert world.story().count("answer done") == 0


@pytest.mark.parametrize("receiver", ["ours", "own"])
@pytest.mark.slow_after_first
def test_an_answer_goes_to_the_graphs_url(office, world, monkeypatch, receiver):
    def own(body, headers):
        data = json.loads(body)["data"]
        world.graph.invoke(Command(resume={data["interrupt_id"]: data["answer"]}), world.on(data["thread_id"]))
        return 200

    monkeypatch.setattr(route, "PATIENCE", 0.1)
    service = world.enter_context(Receiver(lambda *_: 200))
    graph = {"url": service.url, "secret": SECRET}
    thread = asked(office, "gated", reject(never_run=["pay"]), graph=graph, guarded=receiver == "ours")
    office.post(office.link())
    world.run()
    assert (world.story()[-1], "has taken" in said(office.open(office.link()))) == ("answer failed", False)
    service.reply = ours(world) if receiver == "ours" else own
    world.advance("2h")
    assert (world.effects(thread), world.story()[-1]) == (["a=yes", "pay"], "answer done")
    assert service.events[-1]["data"].items() >= {"person": "lead", "choice": "approve", "never_run": []}.items()


def test_a_dry_run_decides_nothing(office, world):
    thread = asked(office, "single")
    world.daemon("--dry-run").ready()
    assert office.client.post(office.link(), data={"choice": "approve"}).status_code == 503
    assert office.answers(thread) == []


@pytest.mark.slow
def test_the_daemon_runs_an_answer_at_once_and_the_page_says_so(office, world):
    office.for_graph("gated", REMIND, scan={"every": "1h"})
    thread = world.pause()
    world.daemon().ready()
    eventually(lambda: office.told)
    assert office.client.post(office.link(), data={"choice": "approve"}).status_code == 200
    eventually(lambda: "has taken that answer" in said(office.client.get(office.link())))
    assert world.effects(thread) == ["a=yes", "pay"]


@pytest.mark.parametrize("trials", [20, pytest.param(500, marks=pytest.mark.exhaustive)])
@pytest.mark.slow
def test_two_people_and_a_timeout_give_one_outcome(office, world, trials):
    """One person answers through the sweeper. The other does too in half of the trials, and else through the guard."""
    office.for_graph("single", reject("0s"), guarded=True, safety={"max_timeouts_per_minute": 100_000})
    engine, other, chance = world.engine, world.replica().context, random.Random(1)
    winners, leads = Counter(), {"yes": 0.0, "no": 0.0, "timeout": 0.0}

    def give(word, key, is_guarded):
        try:
            if word == "timeout":
                world.run()
            elif is_guarded:
                world.graph.invoke(Command(resume={key.interrupt_id: word}), world.on(key.thread_id))
            else:
                visitor = Visitor("link", "lead") if word == "yes" else Visitor("command", "auditor")
                answer(read(other, [key])[0], visitor, Submission("approve" if word == "yes" else "reject"))
        except (AlreadyDecided, NotOpen):
            return None
        return word

    with ThreadPoolExecutor(3) as pool:
        for trial in range(trials + 200):
            if trial >= trials and len(winners) == 3:
                break
            key, start = Key(*world.waits(world.pause())[0].key), threading.Barrier(3)
            delays = {word: lead - min(leads.values()) + chance.uniform(0, 0.01) for word, lead in leads.items()}

            def race(word, key=key, start=start, delays=delays, trial=trial):
                start.wait()
                time.sleep(delays[word])
                return give(word, key, is_guarded=word == "no" and trial % 2)

            (winner,) = set(pool.map(race, leads)) - {None, "timeout"} or {"timeout"}
            eventually(lambda key=key: engine.drain() or "after" in world.effects(key.thread_id))
            assert world.effects(key.thread_id) == [f"a={winner}", "after"]
            winners[winner] += 1
            leads[winner] += 0.01  # so that the race stays close on any machine
    world.advance("1m")
    assert (len(winners), world.attention(), len(world.effects("t1"))) == (3, {}, 2)
