"""Each service's ways of saying no, its rate and its size."""

import json
import time
from collections import Counter
from itertools import pairwise

import pytest
from apprise.utils.parse import is_email
from hypothesis import given
from hypothesis import strategies as st

from sweeper.notify.limits import SLACK_BOT
from tests import agents
from tests.notify.services import (
    DingTalk,
    Discord,
    Feishu,
    Opsgenie,
    PagerDuty,
    Slack,
    SlackBot,
    Teams,
    Telegram,
    WeCom,
    as_json,
)
from tests.servers import free_port
from tests.world import policy, reject, remind

ALL = [DingTalk, WeCom, Feishu, Slack, SlackBot, Teams, PagerDuty]
LINK = "https://approvals.example.com/{{ thread_id }}?a_b=1"


def through(service, **more):
    return {"receivers": {"h": {"url": service.address, **more}}}


@pytest.mark.parametrize(("option", "story"), [("", ["remind sent"]), ("?action=note", ["remind failed"])])
@pytest.mark.slow_after_first
def test_a_notice_is_sent_only_if_a_request_was_made(world, serve, option, story):
    service = serve(Opsgenie)
    world.configure(policy(remind("0s", notify="h")), receivers={"h": {"url": service.address + option}})
    world.ask({"type": "payment"}), world.run()
    assert (world.story(), len(service.taken)) == (story, int(not option))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [(Slack, {"unfurl_links": False, "unfurl_media": False}), (Discord, {"allowed_mentions": {"parse": []}})],
)
@pytest.mark.slow_after_first
def test_a_chat_hides_nothing_and_acts_on_nothing(world, serve, kind, expected):
    service = serve(kind)
    world.configure(policy(remind("0s", notify="h"), show="payload.note"), **through(service))
    world.ask({"type": "payment", "note": "<@123> [pay](https://example.com)"}), world.run()
    (post,) = service.taken
    assert (expected.items() <= post.items(), "attachments" in post, "](" in post.get("content", "")) == (
        True,
        False,
        False,
    )


@pytest.mark.parametrize("kind", [*ALL, Discord, Telegram])
@pytest.mark.slow_after_first
def test_a_refusal_is_not_sent_and_holds_the_reject_back(world, serve, turns, kind, logged):
    (service := serve(kind)).is_revoked = True
    world.configure(
        policy(remind("0s", notify="h"), {"after": "2h", "action": "expire", "min_notice": "1h"}), **through(service)
    )
    world.ask({"type": "payment"})
    turns(3, "2h")
    assert (world.story(), service.refusals) == (["remind failed"], ["revoked"])
    assert world.attention() == {"notice_failed": 1, "not_notified": 1}
    assert not any(secret in str([logged(), world.audit()]) for secret in ("12345678", "abc12", "TIiajkd", "apikey"))


@pytest.mark.parametrize(
    "reply",
    [
        as_json(200, errcode=-1, errmsg="system busy"),
        as_json(200, errcode=7654321, errmsg="a code that is new"),
        (200, {}, b"<html>Sign in to the proxy</html>"),
        as_json(200, message="blocked"),
        (403, {}, b"<html>Blocked by the proxy</html>"),
        (407, {}, b""),
        (302, {"location": "/login"}, b""),
        (503, {}, b""),
    ],
)
@pytest.mark.slow_after_first
def test_a_refusal_that_may_pass_is_tried_again(world, serve, turns, reply):
    (service := serve(WeCom)).is_revoked, service.revoked = True, reply
    world.configure(policy(remind("0s", notify="h")), **through(service))
    world.ask({"type": "payment"})
    turns(1)
    assert (world.story(), len(service.requests)) == ([], 1)
    service.is_revoked = False
    turns(1)
    assert (world.story(), len(service.taken)) == (["remind sent"], 1)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.slow_after_first
def test_a_login_page_is_no_yes(world, serve, kind):
    (service := serve(kind)).is_revoked, service.revoked = True, (200, {}, b"<!doctype html><h1>Sign in</h1>")
    world.configure(policy(), **through(service))
    assert "is a proxy in the way?" in world.cli("doctor", "--send", "h").out


@pytest.mark.parametrize(("status", "said"), [(429, "queued to be tried again"), (410, "was given up")])
@pytest.mark.slow_after_first
def test_a_later_run_and_doctor_still_tell_of_an_undelivered_notice(world, hook, logged, status, said):
    hook.reply = lambda *_: status
    world.configure(policy(remind("0s", notify="h")), receivers={"h": {"webhook": hook.url}})
    world.ask({"type": "payment"})
    world.run()
    world.engine.run_once()
    assert ("notices are undelivered" in str(logged()), said in world.cli("doctor").out) == (status == 429, True)


@given(st.from_regex(SLACK_BOT.recipient.partition("|")[2], fullmatch=True, alphabet="ab1_.+-@'"))
@pytest.mark.slow
def test_apprise_reads_every_address_that_a_slack_bot_is_given_as_it_was_written(address):
    assert is_email(address)["full_email"] == address


@pytest.mark.parametrize(
    ("kind", "step", "count"), [(DingTalk, "1500ms", 45), (WeCom, "1500ms", 45), (Slack, "500ms", 8), (Teams, "6s", 55)]
)
@pytest.mark.sampled(2)
@pytest.mark.slow_after_first
def test_two_replicas_together_keep_to_a_services_rate(world, serve, turns, kind, step, count):
    service = serve(kind)
    world.use(agents.fifty)
    world.configure(policy(remind("0s", notify="h")), **through(service))
    world.pause()
    turns(count, step, [world.engine, world.replica()])
    assert (service.refusals, len(service.taken) > kind.rate[0]) == ([], True)
    assert world.story() == ["remind sent"] * len(service.taken)


@pytest.mark.parametrize(
    ("kind", "rest"), [(DingTalk, 600), (WeCom, 60), (Feishu, 60), (Slack, 30), (SlackBot, 30), (Telegram, 900)]
)
@pytest.mark.slow_after_first
def test_a_service_that_says_slow_down_is_left_alone_even_by_new_notices(world, serve, turns, kind, rest):
    (service := serve(kind)).is_revoked, service.revoked = True, kind.too_fast
    world.configure(policy(remind("0s", notify="h")), **through(service))
    world.ask({"type": "payment"}), world.ask({"type": "payment"})
    turns(1, "5s")
    late = world.ask({"type": "payment"})
    turns(1, f"{rest}s")
    assert (len(service.requests), len(world.ledger.reports.retries(late))) == (1, 1)
    service.is_revoked = False
    turns(3)
    assert world.story() == ["remind sent"] * 3


def test_one_run_waits_for_its_turns_and_per_minute_sets_the_pace(world, hook):
    world.configure(policy(remind("0s", notify="h")), receivers={"h": {"webhook": hook.url, "per_minute": 300}})
    for _ in range(4):
        world.ask({"type": "payment"})
    assert world.engine.run_once()
    times = [request.at for request in hook.requests]
    assert [later - earlier >= 0.2 for earlier, later in pairwise(times)] == [True] * 3


@pytest.mark.parametrize(("status", "patience", "rate", "most"), [(500, 300, 60, 3), (200, 0, 1, 1)])
@pytest.mark.slow_after_first
def test_one_run_does_not_wait_for_ever(world, hook, monkeypatch, status, patience, rate, most):
    monkeypatch.setattr("sweeper.engine.engine.PACING_PATIENCE", patience)
    hook.reply = lambda *_: status
    world.use(agents.fifty)
    world.configure(policy(remind("0s", notify="h")), receivers={"h": {"webhook": hook.url, "per_minute": rate}})
    world.pause()
    world.engine.run_once()
    assert (len(hook.requests), world.tables.count("notices") >= 49) == (most, True)


@pytest.mark.parametrize("free_at", ["infinity", "3000-01-01"])
@pytest.mark.slow_after_first
def test_a_damaged_turn_silences_no_receiver(world, hook, free_at):
    world.configure(policy(remind("0s", notify="h")), receivers={"h": {"webhook": hook.url, "per_minute": 60}})
    world.ledger.migrate()
    world.tables.rest_receiver("h", free_at)
    world.ask({"type": "payment"})
    world.run()
    assert world.story() == ["remind sent"]


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.slow_after_first
def test_a_long_text_is_cut_to_fit_and_keeps_its_link(world, serve, turns, kind):
    service = serve(kind)
    world.configure(policy(remind("0s", notify="h", message="{{ payload.text }} " + LINK)), **through(service))
    thread = world.ask({"text": "预算 <😀> " * 2000})
    turns(1)
    (text,) = service.texts
    assert ("预算" in text, text.endswith(f"… https://approvals.example.com/{thread}?a_b=1")) == (True, True)


@pytest.mark.parametrize(("kind", "count"), [(WeCom, 12), (WeCom, 30), (PagerDuty, 12)])
@pytest.mark.slow_after_first
def test_a_digest_is_split_to_fit_and_keeps_every_link(world, serve, turns, kind, count):
    service, steps = serve(kind), (remind("0s", notify="h"), {"after": "2d", "action": "expire"})
    world.configure(policy(*steps, show=["payload.po"], link=LINK), **through(service, digest="1m"))
    threads = [world.ask({"type": "payment", "po": "预算" * 150}, thread=f"{n:036}") for n in range(count)]
    turns(count + 2, "1m")
    text = "\n".join(service.texts)
    found = Counter(text.count(f"https://approvals.example.com/{thread}?a_b=1") for thread in threads)
    assert (found, service.refusals) == ({1: count}, [])
    assert world.story() == ["remind sent"] * count


@pytest.mark.parametrize("to", ["lead@example.com", "@first.last", "@lead"])
@pytest.mark.slow_after_first
def test_slacks_incoming_webhook_names_the_person(world, serve, turns, to):
    service = serve(Slack)
    world.configure(policy(remind("0s", notify="h", to=to)), **through(service))
    world.ask({"type": "payment"})
    turns(1)
    assert (service.texts[0].replace("\\", "").startswith(f"For {to}\n"), service.taken[0].get("channel")) == (
        True,
        None,
    )
    assert world.audit()[0].detail == f"to h (its usual recipients, naming {to})"


@pytest.mark.parametrize(
    ("to", "channels", "outcome"),
    [
        ("lead@example.com", ["U1LEAD"], "sent"),
        ("#finance", ["#finance"], "sent"),
        ("@first.last", ["#approvals"], "sent"),
        ("left@example.com", [], "failed"),
        ("team'lead@example.com", ["#approvals"], "sent"),
    ],
)
@pytest.mark.slow_after_first
def test_a_slack_bot_addresses_the_person(world, serve, turns, to, channels, outcome):
    service = serve(SlackBot)
    world.configure(policy(remind("0s", notify="h", to=to)), **through(service))
    world.ask({"type": "payment"})
    turns(1)
    assert ([message["channel"] for message in service.taken], world.story()) == (channels, [f"remind {outcome}"])


def test_a_channel_that_has_its_copy_gets_no_second_one(world, serve, turns):
    service, posted = serve(SlackBot), []

    def reply(body, headers):
        posted.append(json.loads(body)["channel"])
        return 503 if posted == ["#a", "#b"] else service.accepted

    service.reply, service.address = reply, "slack://xoxb-1234-1234-abc124/#a/#b"
    world.configure(policy(remind("0s", notify="h")), **through(service))
    world.ask({"type": "payment"})
    turns(3)
    assert (posted, world.attention()) == (["#a", "#b", "#b"], {})


def test_the_whole_address_of_a_teams_flow_is_used_as_it_was_pasted(world, serve, turns):
    service = serve(Teams)
    world.configure(policy(remind("0s", notify="h")), **through(service))
    world.ask({"type": "payment"})
    turns(1)
    assert (service.asked_for, world.story()) == (service.address.partition("?")[0], ["remind sent"])
    assert "sig=Signature_1" in service.requests[0].path


@pytest.mark.slow
def test_a_service_that_takes_five_seconds_gets_one_copy(world, serve, turns):
    service = serve(Teams)
    service.reply = lambda *_: time.sleep(5) or service.accepted
    world.configure(policy(remind("0s", notify="h")), **through(service))
    world.ask({"type": "payment"})
    turns(2, "1m")
    assert (len(service.requests), world.story()) == (1, ["remind sent"])


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.slow_after_first
def test_text_stays_text_in_chat(world, serve, turns, kind):
    service = serve(kind)
    step = remind("0s", notify="h", to="someone", title="<!here>", message="{{ payload.text }}")
    world.configure(policy(step), **through(service))
    world.ask({"text": 'PO-7 <!channel> <at user_id="all"></at> <http://x.invalid|click> @everyone'})
    turns(1)
    sent = json.dumps(service.taken, ensure_ascii=False)
    assert ("For someone" in sent, "@everyone" in sent) == (True, False)
    assert "<" not in sent or kind in (DingTalk, PagerDuty)  # those two give brackets no meaning


@pytest.mark.parametrize("option", ["", "?optional=yes"])
@pytest.mark.slow_after_first
def test_a_service_that_is_down_is_said_to_be(world, option):
    url = f"json://127.0.0.1:{free_port()}/hunter2{option}"
    world.configure(policy(remind("0s", notify="h"), reject()), graph="anything", receivers={"h": {"url": url}})
    world.ask({"type": "payment"})
    world.run()
    assert [r.detail for r in world.ledger.reports.retries()] == ["the receiver could not be reached: ConnectionError"]
