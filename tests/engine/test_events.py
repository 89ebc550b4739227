"""`tell`: each event once, in a sequence, and `ended` for every way in which a wait can end."""

import pytest
from standardwebhooks import Webhook

from tests import agents
from tests.world import policy, reject, remind

ALL = ["opened", "changed", "decided", "failed", "ended"]
TELL = [{"when": ALL, "notify": "out"}]


def events(hook, *names):
    told = [event for event in hook.events if "sequence" in event["data"]]
    return [(event["type"].removeprefix("sweeper."), *(event["data"][name] for name in names)) for event in told]


def configure(world, hook, *steps, graph="single", guarded=False, tell=TELL, **rules):
    world.use(getattr(agents, graph), guarded=guarded)
    world.configure(
        policy(*steps, **rules), graph=graph, tell=tell, receivers={"out": {"webhook": hook.url, "secret": "s"}}
    )


def test_the_whole_life_of_a_wait(team, world, hook):
    thread = team.configure(reject("1d"), rules={"needs": 2}, tell=TELL).ask()
    team.post("/api/extend", thread_id=thread, by="1h", reason="r", person="on-call")
    team.post("/api/reassign", thread_id=thread, to=["lead", "director"], reason="r")
    world.run()
    world.cli("hold", thread, "--for", "1h", "--reason", "r"), world.run()
    team.answer(thread, "lead"), team.answer(thread, "director"), world.run(), world.run()
    assert events(hook, "sequence", "actor", "choice", "ending") == [
        ("opened", 1, None, None, None),
        ("changed", 2, "on-call", None, None),
        ("changed", 3, "app", None, None),
        ("changed", 4, None, None, None),
        ("changed", 5, "lead", "approve", None),
        ("decided", 6, "director", "approve", None),
        ("ended", 7, "director", "approve", "answered"),
    ]
    last = hook.events[-1]["data"]
    assert (last["approvers"], last["fields"], last["run_id"]) == (
        ["lead", "director"],
        {"payload.amount": 1200},
        world.decisions(thread)[0].run_id,
    )
    assert "never-shown" not in str(hook.events)


ENDINGS = {
    "rejected": (reject(), lambda world, thread: world.move_clock("1h"), True),
    "expired": ({"after": "1h", "action": "expire"}, lambda world, thread: world.move_clock("1h"), True),
    "answered": (remind(), lambda world, thread: world.answer(thread), None),
    "superseded": (remind(), lambda world, thread: world.pause(thread=thread), False),
    "deleted": (remind(), lambda world, thread: world.saver.delete_thread(thread), False),
}


@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.slow_after_first
def test_every_ending_is_told_once(world, hook, ending, guarded):
    step, end, is_decided = ENDINGS[ending]
    configure(world, hook, step, guarded=guarded)
    wait_id = world.waits(thread := world.pause())[0].key.wait_id
    world.run(), end(world, thread), world.run(), world.run()
    decided = [("decided", None)] * (guarded if is_decided is None else is_decided)
    assert [e[:2] for e in events(hook, "ending", "wait_id") if e[2] == wait_id] == [
        ("opened", None),
        *decided,
        ("ended", ending),
    ]
    assert all(Webhook(b"s").verify(request.body, request.headers) for request in hook.requests)


def test_a_guarded_answer_that_no_scan_saw_and_a_wait_without_a_policy_are_told_too(world, hook):
    configure(world, hook, remind(), guarded=True, match={"type": "another"})
    world.run()
    world.answer(world.pause(), actor="lead"), world.run()
    assert events(hook, "actor", "policy") == [
        ("opened", None, None),
        ("decided", "lead", None),
        ("ended", "lead", None),
    ]


def test_an_erased_thread_still_ends_and_names_nothing_but_its_id(team, world, hook):
    thread = team.configure(remind("1d"), tell=TELL, people={"lead": {"language": "zh"}}).ask()
    assert world.cli("forget", thread, "--checkpoints").code == 0
    assert world.tables.holding("amount: 1200") == set()
    world.run()
    assert events(hook, "ending", "fields", "requester")[-1] == ("ended", "deleted", {}, None)
    assert world.tables.holding(f"{thread},", "1200", "clerk") <= {"policy_texts"}


def test_a_run_that_needs_somebody_is_told_and_so_is_the_decision_being_given_up(office, world, hook):
    office.for_graph("single", remind("0s", notify="out", to="assignee"), tell=TELL, resume={"max_attempts": 1})
    thread = world.pause()
    world.run()
    with world.fault("raise-a=yes"):
        office.submit(office.link()), world.run(), world.advance("1m")
    world.cli("release", thread, "--decision"), world.run()
    assert events(hook) == [("opened",), ("decided",), ("failed",), ("changed",)]


def test_a_timeout_that_is_taken_back_was_never_decided(world, hook):
    configure(world, hook, reject("0s"))
    world.pause()
    with world.fault("raise-a=timeout"):
        world.run()
    assert events(hook) == [("opened",)]


def test_templates_still_have_their_values_when_the_question_is_gone(team, world, hook):
    tell = {
        "when": "ended",
        "notify": "out",
        "to": "requester",
        "message": "{{ payload.po.id }} {{ ending }} by {{ actor }}",
    }
    thread = team.configure(remind("1d"), rules={"tell": tell}).ask(po={"id": "PO-1", "iban": "never-shown"})
    assert not world.tables.holding("never-shown")
    team.answer(thread, "lead"), world.run()
    assert events(hook, "to", "text")[0][1:] == (
        "clerk@example.com",
        f"PO-1 answered by lead\nDetails: {team.office.url}/thread?id={thread}",
    )


def test_events_outlast_a_dead_receiver_and_their_wait(world, hook, turns):
    configure(world, hook, remind("1d"))
    hook.reply = lambda *_: 503
    thread = world.pause()
    world.run(), world.answer(thread), world.run()
    hook.reply = lambda *_: 200
    turns(3, "20s")
    assert sorted(events(hook, "sequence"), key=lambda event: event[1]) == [("opened", 1), ("ended", 2)]


def test_an_event_does_not_count_as_telling_a_person(world, hook):
    world.use(agents.single)
    receivers = {"out": {"webhook": hook.url}, "dead": {"webhook": "http://127.0.0.1:1/"}}
    world.configure(
        policy(remind("0s", notify="dead"), reject(min_notice="0s")), graph="single", tell=TELL, receivers=receivers
    )
    thread = world.pause()
    world.advance("2h")
    assert (events(hook), world.rows(thread)[0].cause) == ([("opened",)], "not_notified")


def test_waits_that_are_older_than_the_tell_get_only_news(world, hook):
    configure(world, hook, remind("1d"), tell=[])
    thread = world.pause()
    world.run()
    configure(world, hook, remind("1d"))
    world.run(), world.answer(thread), world.run()
    assert events(hook) == [("ended",)]


def test_a_wait_still_ends_for_a_receiver_whose_policy_has_gone(world, hook):
    world.use(agents.single, guarded=True)
    world.configure(policy(remind(), tell=TELL), receivers=(receivers := {"out": {"webhook": hook.url}}))
    thread = world.pause()
    world.run(), world.configure(policy(remind(), name="another"), receivers=receivers), world.run()
    world.answer(thread), world.run()
    assert events(hook) == [("opened",), ("ended",)]
