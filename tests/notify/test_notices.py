import email
import email.policy
import json
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
import requests
from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

from sweeper.notify import services
from sweeper.notify.compose import Message
from tests import agents
from tests.servers import Receiver, eventually, free_port
from tests.world import policy, remind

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
        "thread_id",
        "interrupt_id",
        "interrupt_type",
        "policy",
        "since",
        "deadline",
        "to",
        "text",
        "fields",
    }
    assert (data["thread_id"], data["interrupt_type"], data["fields"]) == (thread, "payment", {"payload.po_id": "PO-7"})
    assert datetime.fromisoformat(data["deadline"]) - datetime.fromisoformat(data["since"]) == timedelta(days=1)
    first, second, *rest = data["text"].splitlines()
    assert first == "Reminder: payment on thread a b has waited 4h for an answer."
    assert second.startswith(("Without one it will expire in 19h 59m, on ", "Without one it will expire in 20h, on "))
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
    world.engine.sweep(force=True)
    claimed = world.ledger.outbox.claim("h", 1)
    world.advance("41s")
    world.ledger.outbox.retry(claimed, timedelta(), "it woke up, and is fenced")
    world.run()
    assert hook.kinds == ["remind"]


@pytest.mark.parametrize("form", ["seconds", "date"])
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


@pytest.mark.parametrize(("status", "after"), [(404, "1s"), (503, "73h")])
def test_giving_up_is_visible(world, hook, status, after):
    hook.reply = lambda *_: status
    world.configure(policy(remind("0s", notify="h")), **to(hook))
    world.ask(PAYLOAD)
    world.advance(after)
    assert (world.story(), world.attention()) == (["remind failed"], {"notice_failed": 1})
    assert str(status) in world.audit()[0].detail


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
        assert dead.requests == []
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
        world.engine.sweep(force=True)
        world.engine.dispatch()
    assert hook.requests == []
    world.advance("1m")
    (event,) = hook.events
    assert (event["type"], event["data"]["count"], len(event["data"]["notices"])) == ("sweeper.digest", 200, 200)
    assert event["data"]["text"].endswith("and 180 more.")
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


@pytest.mark.parametrize(
    ("address", "recipient"),
    [
        ("person@example.com", "person@example.com"),
        ("x@example.com\r\nBcc: other@example.com", "team@example.com"),
        ("x@example.com&smtp=other.invalid", "team@example.com"),
        ("x@example.com,other@example.com", "team@example.com"),
    ],
)
def test_mail_goes_to_the_person_and_to_nobody_else(world, address, recipient):
    inbox = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            inbox.append(envelope)
            return "250 OK"

    smtp = Controller(Handler(), hostname="127.0.0.1", port=free_port())
    smtp.start()
    world.callback(smtp.stop)
    url = f"mailto://127.0.0.1:{smtp.port}?from=sweeper@example.com&to=team@example.com&mode=insecure"
    step = remind(
        "0s", notify="mail", to="{{ payload.to }}", title="Order {{ payload.po }}", message="{{ payload.po }}"
    )
    world.configure(policy(step), receivers={"mail": {"url": url}})
    world.ask({"to": address, "po": "<b>预算</b>\nBcc: other@example.com"})
    world.run()
    (envelope,) = inbox
    mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (envelope.rcpt_tos, mail["bcc"]) == ([recipient], None)
    assert mail["subject"] == "Order <b>预算</b> Bcc: other@example.com"
    assert "<b>" not in (mail.get_body(["html"]).get_content() if mail.get_body(["html"]) else "")


SERVICES = {
    "slack": "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
    "teams": "workflows://teams.invalid/abc123/signature",
    "dingtalk": "dingtalk://12345678",
    "feishu": "feishu://abc123",
    "wecom": "wecombot://abc123",
    "pagerduty": "pagerduty://integration@apikey",
}


@pytest.mark.parametrize("name", SERVICES)
def test_text_stays_text_in_chat(hook, monkeypatch, name):
    """Each plugin's request is turned to the local server, whatever host it has in mind."""
    real = requests.sessions.Session.request
    monkeypatch.setattr(
        requests.sessions.Session, "request", lambda self, method, url, **kw: real(self, method, hook.url, **kw)
    )
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    hook.reply = lambda *_: (
        202 if name in ("teams", "pagerduty") else 200,
        {},
        b"ok" if name == "slack" else b'{"errcode": 0}',
    )
    text = 'PO-7 <!channel> <at user_id="all"></at> <http://x.invalid|click> @everyone'
    message = Message("id", "remind", datetime.now(UTC), "<!here>", {"to": "someone", "text": text})
    assert services.send(SERVICES[name], message) is None
    sent = json.dumps(hook.events, ensure_ascii=False)
    assert ("For someone" in sent, "@everyone" in sent) == (True, False)
    assert "<" not in sent or name in ("dingtalk", "pagerduty")  # those two give brackets no meaning
    for status, permanent in ((404, True), (500, False)):
        hook.reply = lambda *_, status=status: status
        assert services.send(SERVICES[name], message).permanent is permanent


def test_a_service_that_is_down_is_said_to_be():
    message = Message("id", "remind", datetime.now(UTC), "title", {"to": None, "text": "text"})
    failure = services.send(f"json://127.0.0.1:{free_port()}/hunter2", message)
    assert (failure.detail, failure.permanent) == ("the receiver (JSON) could not be reached", False)
