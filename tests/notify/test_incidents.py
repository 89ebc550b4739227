"""A pager has one incident for each wait, which is resolved however the wait ends."""

from datetime import timedelta

import pytest

from tests import agents
from tests.notify.services import PagerDuty
from tests.world import policy, reject, remind

PAGES = remind("0s", notify="pager"), {"after": "1h", "action": "escalate", "notify": "pager"}


@pytest.fixture
def pager(serve, world):
    world.use(agents.single)
    return serve(PagerDuty)


def configure(world, *steps, url=PagerDuty.address):
    world.configure(policy(*steps), graph="single", receivers={"pager": {"url": url}})


@pytest.mark.parametrize(
    "final",
    [
        reject("2h"),
        reject("2h", notify="pager"),
        {"after": "2h", "action": "expire"},
        {"after": "2h", "action": "expire", "close": True, "notify": "pager"},
    ],
)
@pytest.mark.slow_after_first
def test_a_timeout_resolves_it(world, pager, turns, final):
    configure(world, *PAGES, final)
    world.pause(), world.pause()
    turns(9, "20m")
    assert pager.incidents == [["trigger", "trigger", "resolve"]] * 2
    assert {event["payload"]["severity"] for event in pager.taken if "payload" in event} == {"info", "warning"}
    assert (len(pager.taken), world.tables.count("incidents")) == (6, 0)


@pytest.mark.parametrize("ending", ["answer", "guarded answer", "new input", "deletion", "while no daemon ran"])
@pytest.mark.slow_after_first
def test_any_other_ending_resolves_it(world, pager, turns, ending):
    world.use(agents.single, guarded=ending == "guarded answer")
    configure(world, PAGES[0])
    thread = world.pause()
    turns(2)
    assert pager.incidents == [["trigger"]]
    if ending == "while no daemon ran":  # or one of release 1.0, which closes the wait and knows of no incident
        world.saver.delete_thread(thread)
        world.tables.empty("waits")
    elif ending == "deletion":
        world.saver.delete_thread(thread)
    else:
        world.pause(thread=thread) if ending == "new input" else world.answer(thread)
    turns(3)
    assert pager.incidents[0] == ["trigger", "resolve"]
    audited = "notify sent" if ending in ("new input", "deletion") else "resolve sent"  # a withdrawal resolves it too
    assert (len(pager.incidents), world.story().count(audited)) == (1 + (ending == "new input"), 1)


def test_a_timeout_that_only_the_pager_is_told_of_leaves_no_incident_open(world, pager, turns):
    configure(world, reject("0s", notify="pager"))
    world.pause()
    turns(3)
    assert (pager.incidents, pager.taken[0]["payload"]["severity"]) == ([["trigger", "resolve"]], "info")


def test_an_incident_whose_acceptance_was_never_heard_is_resolved(world, pager, turns, monkeypatch):
    monkeypatch.setattr("sweeper.engine.notices.backoff", lambda _: timedelta(minutes=1))
    configure(world, *PAGES)
    thread, pager.accepted = world.pause(), 504
    turns(1)
    world.answer(thread)
    pager.accepted = PagerDuty.accepted
    turns(3, "1m")
    assert (pager.incidents, world.story()[1:]) == ([["trigger", "resolve"]], ["remind dropped", "resolve sent"])


def test_a_resolution_is_retried_and_is_seen_when_it_is_given_up(world, pager, turns):
    configure(world, *PAGES)
    thread = world.pause()
    turns(1)
    world.answer(thread)
    pager.is_revoked, pager.revoked = True, 500
    turns(2, "10m")
    assert world.attention() == {"notice_retrying": 1}
    pager.revoked = PagerDuty.revoked
    turns(3, "10m")
    assert (world.attention(), world.story()[-2:]) == ({"notice_failed": 1}, ["answer answered", "resolve failed"])


def test_a_receiver_that_is_no_longer_a_pager_is_not_sent_the_resolution(world, pager, turns, hook):
    configure(world, *PAGES)
    thread = world.pause()
    turns(1)
    world.configure(policy(*PAGES), receivers={"pager": {"webhook": hook.url}})
    world.answer(thread)
    turns(1), turns(1)
    assert (hook.requests, "by hand" in world.audit()[-1].detail) == ([], True)


def test_a_url_with_its_own_key_keeps_it(world, pager, turns):
    configure(world, *PAGES, url=PagerDuty.address + "?dedup=approvals")
    thread, _ = world.pause(), world.pause()
    turns(2)
    world.answer(thread)
    turns(2)
    assert [(event["event_action"], event["dedup_key"]) for event in pager.taken] == [("trigger", "approvals")] * 2


def test_doctor_resolves_its_test(world, pager):
    configure(world, *PAGES)
    assert (world.cli("doctor", "--send", "pager").code, pager.incidents) == (0, [["trigger", "resolve"]])
