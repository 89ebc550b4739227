import email
import email.policy

import pytest

from tests.notify.services import MailServer
from tests.servers import free_port
from tests.world import policy, remind

EXPIRE = {"after": "2h", "action": "expire", "min_notice": "1h"}


@pytest.fixture
def server():
    with MailServer() as started:
        yield started


@pytest.mark.parametrize(
    ("address", "recipient"),
    [
        ("person@example.com", "person@example.com"),
        ("head.o'ffice@example.com", "head.o'ffice@example.com"),
        ("x@example.com\r\nBcc: other@example.com", "team@example.com"),
        ("x@example.com&smtp=other.invalid", "team@example.com"),
        ("x@example.com,other@example.com", "team@example.com"),
    ],
)
@pytest.mark.slow_after_first
def test_mail_goes_to_the_person_and_to_nobody_else(world, server, address, recipient):
    step = remind(
        "0s", notify="mail", to="{{ payload.to }}", title="Order {{ payload.po }}", message="{{ payload.po }}"
    )
    world.configure(policy(step), receivers={"mail": {"url": server.address()}})
    world.ask({"to": address, "po": "<b>预算</b>\nBcc: other@example.com"})
    world.run()
    (envelope,) = server.inbox
    mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (envelope.rcpt_tos, mail["bcc"]) == ([recipient], None)
    assert mail["subject"] == "Order <b>预算</b> Bcc: other@example.com"
    assert "<b>" not in (mail.get_body(["html"]).get_content() if mail.get_body(["html"]) else "")


def send(world, url, **step):
    world.configure(policy(remind("0s", notify="mail", **step), EXPIRE), receivers={"mail": {"url": url}})
    world.ask({"type": "payment"})
    world.advance("10m")


@pytest.mark.parametrize("other", ["to=team@example.com,left@example.com", "to=team@example.com&cc=left@example.com"])
@pytest.mark.slow_after_first
def test_a_dead_address_is_reported_and_the_other_gets_one_copy(world, server, other):
    server.refusals["left@example.com"] = "550 5.1.1 no such user"
    send(world, server.address(other))
    assert (server.copies, world.attention()) == (["team@example.com"], {"notice_failed": 1})
    assert [(entry.outcome, entry.detail) for entry in world.audit()] == [
        ("sent", "to mail (team@example.com)"),
        ("failed", "to mail: the mail server refused left@example.com (550)"),
    ]
    world.advance("2h")
    assert world.story()[-1] == "expire done"


def test_an_address_that_is_put_off_gets_its_copy_later_and_nobody_gets_two(world, server):
    server.refusals["full@example.com"] = "452 4.2.2 mailbox full"
    send(world, server.address("to=team@example.com,full@example.com&cc=copy@example.com"))
    server.refusals.clear()
    world.advance("10m")
    assert server.copies == ["copy@example.com", "full@example.com", "team@example.com"]
    assert (world.story(), world.attention()) == (["remind sent"] * 2, {})


def test_a_dead_address_is_given_up_while_another_is_put_off(world, server):
    server.refusals |= {"left@example.com": "550 5.1.1 no such user", "full@example.com": "452 4.2.2 mailbox full"}
    send(world, server.address("to=left@example.com,full@example.com"))
    server.refusals.clear()
    world.advance("10m")
    assert (server.copies, world.story()) == (["full@example.com"], ["remind failed", "remind sent"])


def test_a_slow_server_is_given_one_mail_at_a_time(world, server, monkeypatch):
    monkeypatch.setattr("sweeper.notify.exchanges.START_WITHIN", 0)
    send(world, server.address("to=a@example.com,b@example.com"))
    assert (server.copies, world.story()) == (["a@example.com", "b@example.com"], ["remind sent"] * 2)


def test_a_fault_of_the_session_is_named_and_tried_again(world, server):
    server.refusals["sweeper@example.com"] = "530 5.7.0 authentication required"
    send(world, server.address())
    assert (world.story(), "refused the sender (530)" in world.ledger.reports.retries()[0].detail) == ([], True)
    urls = {
        "could not start TLS (SMTPNotSupportedError)": server.address().replace("insecure", "starttls"),
        "could not be reached (ConnectionRefusedError)": f"mailto://127.0.0.1:{free_port()}?from=a@example.com",
    }
    for fault, url in urls.items():
        world.configure(policy(), receivers={"mail": {"url": url}})
        assert fault in world.cli("doctor", "--send", "mail").out


@pytest.mark.parametrize(("usual", "step"), [("team", {"to": "left@example.com"}), ("left", {})])
@pytest.mark.slow_after_first
def test_a_copy_does_not_stand_in_for_the_person_who_was_addressed(world, server, usual, step):
    server.refusals["left@example.com"] = "550 5.1.1 no such user"
    send(world, server.address(f"to={usual}@example.com&cc=archive@example.com"), **step)
    world.advance("2h")
    assert (server.copies, world.attention()) == (["archive@example.com"], {"notice_failed": 1, "not_notified": 1})


@pytest.mark.parametrize(
    ("to", "why"), [("{{ payload.aprover }}", "lacks"), ("{{ payload.deputy }}", "null"), ("{{ ' ' }}", "empty")]
)
@pytest.mark.slow_after_first
def test_a_to_that_cannot_be_filled_in_is_warned_of(world, server, logged, to, why):
    world.configure(policy(remind("1h", notify="mail", to=to)), receivers={"mail": {"url": server.address()}})
    world.ask({"approver": "lead@example.com", "deputy": None})
    world.advance("1h")
    (warning,) = (line["detail"] for line in logged() if line["event"] == "template")
    assert (to in warning, why in warning, "usual recipients" in warning) == (True, True, True)
    assert world.audit()[0].detail == "to mail (team@example.com)"
    assert warning in world.cli("doctor").out


def test_a_to_that_is_no_address_is_warned_of(world, server, logged):
    send(world, server.address(), to="a@example.com, b@example.com")
    assert (server.copies, [line["event"] for line in logged()].count("unaddressed")) == (["team@example.com"], 1)
