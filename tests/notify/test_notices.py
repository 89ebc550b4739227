import json
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from standardwebhooks import Webhook

from sweeper.ledger.outbox import AttemptResult
from tests import agents
from tests.servers import Receiver, eventually, free_port
from tests.world import policy, reject, remind

SECRET = "whsec_" + "c2VjcmV0" * 4
PAYLOAD = {"type": "payment", "po_id": "PO-7", "iban": "never-shown"}
EXPIRE = {"after": "1d", "action": "expire"}


def to(hook, **more):
    return {"receivers": {"h": {"webhook": hook.url, **more}}}


def test_a_signed_webhook_with_a_text_that_an_approver_can_act_on(world, hook, logged):
    steps = remind("4h", notify="h"), {**EXPIRE, "notify": "h", "to": "{{ state.note }}"}
    link = "https://approvals.example/{{ thread_id | urlencode }}"
    world.configure(policy(*steps, show=["payload.po_id", "payload.absent"], link=link), **to(hook, secret=SECRET))
    thread = world.ask(PAYLOAD, thread="a b", note="initiator@example.com")
    world.advance("4h")
    world.advance("20h")
    reminder, expiry = (Webhook(SECRET).verify(request.body, request.headers) for request in hook.requests)
    data = reminder["data"]
    assert (reminder["type"], expiry["type"], expiry["data"]["to"]) == (
        "sweeper.remind",
        "sweeper.expire",
        "initiator@example.com",
    )
    assert set(data) == {
        "language",
        "thread_id",
        "interrupt_id",
        "wait_id",
        "interrupt_type",
        "policy",
        "since",
        "deadline",
        "to",
        "person",
        "answer_url",
        "text",
        "fields",
    }
    assert (data["thread_id"], data["interrupt_type"], data["fields"]) == (thread, "payment", {"payload.po_id": "PO-7"})
    assert datetime.fromisoformat(data["deadline"]) - datetime.fromisoformat(data["since"]) == timedelta(days=1)
    first, second, *rest = data["text"].splitlines()
    assert first == "Reminder: payment on thread a b has waited 4h for an answer."
    assert second.startswith(
        ("If nobody answers, it will expire in 19h 59m, on ", "If nobody answers, it will expire in 20h, on ")
    )
    assert rest == ["po_id: PO-7", "https://approvals.example/a%20b"]
    assert "never-shown" not in str([hook.requests, logged(), world.audit()])


def test_a_failed_delivery_is_retried_under_the_same_id_across_a_restart(world, hook, logged):
    hook.reply = lambda *_: 500
    world.configure(policy(remind("0s", notify="h")), **to(hook))
    world.ask(PAYLOAD)
    assert world.engine.run_once() is False
    world.restart()
    hook.reply = lambda *_: 200
    world.advance("2s")
    world.restart()
    world.advance("1d")
    assert (hook.kinds, world.story()) == (["remind"], ["remind sent"])
    assert len({(request.headers["webhook-id"], request.body) for request in hook.requests}) == 1
    assert hook.url not in str(logged())


def test_a_notice_that_a_dead_replica_had_claimed_is_not_lost(world, hook):
    world.configure(policy(remind("0s", notify="h")), **to(hook))
    world.ask(PAYLOAD)
    world.engine.scan(force=True)
    claimed = world.ledger.outbox.claim("h", 1)
    world.advance("41s")
    world.ledger.outbox.end_attempt(claimed, AttemptResult(failure="it woke up, and is fenced", retry_in=timedelta()))
    world.run()
    assert hook.kinds == ["remind"]


@pytest.mark.parametrize("form", ["seconds", "date"])
@pytest.mark.slow_after_first
def test_retry_after_is_honoured_for_the_whole_receiver(world, hook, form):
    value = "600" if form == "seconds" else format_datetime(datetime.now(UTC) + timedelta(seconds=600), usegmt=True)
    hook.reply = lambda *_: (429, {"Retry-After": value}, b"")
    world.configure(policy(remind("0s", notify="h")), **to(hook))
    world.ask(PAYLOAD), world.ask(PAYLOAD)
    world.advance("9m")
    assert len(hook.requests) == 1
    hook.reply = lambda *_: 200
    world.advance("61s")
    assert hook.kinds == ["remind"] * 2


@pytest.mark.parametrize(("status", "after"), [(410, "1s"), (503, "73h")])
@pytest.mark.slow_after_first
def test_giving_up_is_visible(world, hook, status, after):
    hook.reply = lambda *_: status
    world.configure(policy(remind("0s", notify="h")), **to(hook))
    world.ask(PAYLOAD)
    world.advance(after)
    assert (world.story(), world.attention()) == (["remind failed"], {"notice_failed": 1})
    assert str(status) in world.audit()[0].detail


@pytest.mark.parametrize("status", [400, 401, 404])
@pytest.mark.slow_after_first
def test_a_refusal_during_a_deploy_is_tried_again(world, hook, status):
    hook.reply = lambda *_: 200 if hook.requests else status
    world.configure(policy(remind("0s", notify="h")), **to(hook))
    world.ask(PAYLOAD)
    world.advance("2s")
    assert world.story() == ["remind sent"]


@pytest.mark.parametrize(("deadline", "calm", "alarming"), [("1d", "4m", "2m"), ("4m", "1m", "70s")])
@pytest.mark.slow_after_first
def test_a_failing_receiver_is_shown_at_once_and_needs_attention_well_before_the_deadline(
    world, hook, deadline, calm, alarming
):
    hook.reply = lambda *_: 500
    steps = remind("0s", notify="h"), {"after": deadline, "action": "expire"}
    world.configure(policy(*steps), **to(hook))
    thread = world.ask(PAYLOAD)
    world.advance(calm)
    assert world.attention() == {}
    assert all("the receiver answered 500" in world.cli(*words).out for words in (["explain", thread], ["doctor"]))
    world.advance(alarming)
    assert world.attention() == {"notice_retrying": 1}
    world.saver.delete_thread(thread)
    world.run()
    assert (world.attention(), world.ledger.reports.retries()) == ({}, [])
    world.advance("10m")
    assert world.audit()[-1].detail == "to h: the wait had ended; before that, the receiver answered 500"


@pytest.mark.slow
def test_the_page_shows_what_is_being_retried(world, hook):
    hook.reply = lambda *_: 500
    world.configure(policy(remind("0s", notify="h")), **to(hook), http={"listen": "127.0.0.1:0"})
    thread = world.ask(PAYLOAD)
    daemon = world.daemon().ready()
    (retrying,) = eventually(lambda: daemon.get(f"/api/thread?id={thread}").json()["retrying"])
    assert (retrying["receiver"], retrying["count"], retrying["detail"]) == ("h", 1, "the receiver answered 500")
    assert all("answered 500" in daemon.get(path).text for path in ("/", f"/thread?id={thread}", "/api/backlog"))


def test_a_notice_that_is_stuck_in_a_long_queue_needs_attention(world, hook, turns):
    steps = remind("0s", notify="h"), {"after": "10m", "action": "expire"}
    world.configure(policy(*steps), **to(hook, per_minute=1))
    for _ in range(3):
        world.ask(PAYLOAD)
    turns(1, "6m")
    assert world.attention() == {"notice_retrying": 2}


@pytest.mark.parametrize(
    ("payload", "title"),
    [
        (PAYLOAD, "Reminder: payment"),
        ("Go on?", "Reminder: gate (untyped)"),
        (
            {"action_requests": [{"name": "send_wire", "args": {"iban": "never-shown"}}], "review_configs": []},
            "Reminder: send_wire (tool_approval)",
        ),
    ],
)
@pytest.mark.slow_after_first
def test_the_default_title_says_what_is_being_asked(world, hook, payload, title):
    world.configure(policy(remind("0s", notify="h")), receivers={"h": {"url": hook.url.replace("http", "json")}})
    world.ask(payload)
    world.run()
    assert (hook.events[0]["title"], "never-shown" in str(hook.events)) == (title, False)
    assert ("tool: send_wire" in hook.events[0]["message"]) == ("send_wire" in title)


def test_doctor_sends_one_signed_test_to_one_receiver_with_no_database(world, hook):
    receivers = {"h": {"webhook": hook.url, "secret": SECRET}, "other": {"webhook": hook.url}}
    world.configure(receivers=receivers, database={"dsn": f"host=127.0.0.1 port={free_port()}"})
    assert world.cli("doctor", "--send", "h").code == 0
    (request,) = hook.requests
    assert Webhook(SECRET).verify(request.body, request.headers)["type"] == "sweeper.test"
    hook.reply = lambda *_: 401
    refused, unknown = world.cli("doctor", "--send", "h"), world.cli("doctor", "--send", "hh")
    assert (refused.code, "answered 401" in refused.out) == (1, True)
    assert (unknown.code, "h, other" in unknown.out) == (2, True)


@pytest.mark.slow
def test_a_quiet_run_prints_only_trouble(world, hook):
    (world.folder / "noisy.py").write_text("print('loading')\nfrom tests.agents import anything")
    graph = {"import": "noisy.py:anything"}
    world.configure(policy(reject("0s", notify="h")), graph=graph, **to(hook))
    world.ask(PAYLOAD)
    assert (world.process("run", "--once", "--quiet"), world.story()) == ((0, "", ""), ["reject done", "notify sent"])
    hook.reply = lambda *_: 500
    world.ask(PAYLOAD)
    ran = world.process("run", "--once", "--quiet")
    assert (ran.code, [json.loads(line)["level"] for line in ran.err.splitlines()]) == (1, ["warning"] * 2)


def test_a_dead_receiver_delays_no_other(world, hook):
    gate = threading.Event()
    with Receiver(lambda *_: 200 if gate.wait(60) else 500) as dead:
        receivers = {"a-dead": {"webhook": dead.url}, "h": {"webhook": hook.url}}
        world.configure(policy(remind("0s", notify=list(receivers))), receivers=receivers)
        for _ in range(30):
            world.ask(PAYLOAD)
        running = threading.Thread(target=world.run)
        running.start()
        eventually(lambda: len(hook.events) == 30)
        gate.set()
        running.join()
        assert len(dead.events) == 30


def test_a_reminder_for_a_wait_that_was_since_answered_is_dropped(world, hook):
    hook.reply = lambda *_: 500
    world.use(agents.single)
    world.configure(policy(remind("0s", notify="h")), **to(hook))
    thread = world.pause()
    world.run()
    world.answer(thread)
    hook.reply = lambda *_: 200
    world.move_clock("1m")
    world.engine.drain()  # before any scan has seen the answer
    assert (hook.events, world.story()) == ([], ["remind dropped"])


def test_a_digest_folds_two_hundred_waits_into_one_message(world, hook):
    hook.reply = lambda *_: 500 if not hook.requests else 200
    world.use(agents.fifty)
    world.configure(policy(remind("0s", notify="h")), **to(hook, digest="1m"))
    for _ in range(4):
        world.pause()
        world.engine.scan(force=True)
        world.engine.dispatch()
    assert hook.requests == []
    world.advance("1m")
    (event,) = hook.events
    assert (event["type"], event["data"]["count"], len(event["data"]["notices"])) == ("sweeper.digest", 200, 200)
    assert event["data"]["text"].count("\n- ") == 200
    assert len({request.headers["webhook-id"] for request in hook.requests}) == 1
    assert world.story() == ["remind sent"] * 200


def test_an_edit_never_resends_what_was_sent(world):
    world.configure(policy(remind("4h")))
    world.ask(PAYLOAD)
    world.advance("4h")
    for edited in (policy(remind("5h", message="new")), policy(remind("1h"), remind("4h"), name="renamed")):
        world.configure(edited)
        world.advance("2h")
    assert world.story() == ["remind sent"]
