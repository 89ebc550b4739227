"""Nobody may get in who does not belong."""

import json
import re
import socket
import string
from datetime import timedelta
from unittest import mock

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from itsdangerous import base64_decode, base64_encode

from sweeper.base.errors import NotEntitled
from sweeper.base.model import Key
from sweeper.people.links import LIFETIME, personal_link, read_link
from sweeper.planning import assess
from sweeper.policy.schema import Http
from sweeper.web.forms import MOST_BYTES
from tests import agents
from tests.people import lookups
from tests.people.office import SECRET, TOKEN, YES, away, said, signed_in, staff
from tests.world import reject, remind

HTTP = Http(public_url="https://sla.example.com", link_secret=SECRET)


@pytest.fixture
def asked(office, world):
    thread = office.configure().ask()
    world.run()
    return thread


def is_untouched(world):
    return not world.tables.count("decisions")


def test_the_page_shows_the_request_and_a_click_decides_it(office, world, asked):
    page = said(office.open(link := office.link()))
    assert all(text in page for text in ("Payment", "amount", "1200", "by clerk", "be rejected", "Approve", "Change"))
    assert "never-shown" not in page
    recorded = office.post(link, "reject", comment="too dear")
    assert (recorded.status_code, "is being passed to the agent" in said(recorded)) == (200, True)
    assert office.answers(asked) == [{"ok": False, "reason": "too dear"}]
    assert re.search('lead chose "Reject", and the agent has taken.* UTC.*too dear', said(office.open(link)), re.S)
    given, done = world.audit(asked)[1:]
    assert (given.actor, given.via, given.choice, given.comment) == ("lead", "link", "reject", "too dear")
    assert (world.story(asked)[1:], done.actor) == (["answer answered", "answer done"], "lead")


def test_a_second_or_late_click_says_who_decided_and_when(office, world):
    first, second = office.configure().ask(), office.ask()
    world.advance("1d")
    assert office.post(office.link("director", first), comment="between us").status_code == 200
    world.advance("1d")
    for thread, text in ((first, 'director chose "Approve"'), (second, "rejected by timeout")):
        late = office.post(office.link("lead", thread), "reject")
        assert (late.status_code, text in said(late), "between us" in said(late)) == (409, True, False)
        assert re.search(f"Payment · .*{thread}.* · <time", said(late))
    assert office.answers(first) == [YES]


def test_a_mail_scanner_changes_nothing(office, world, asked):
    def everything():
        tables = ("threads", "waits", "claims", "decisions", "audit")
        return world.tables.content(*tables), world.stored(asked)

    before, link = everything(), office.link()
    for method, status in (("GET", 200), ("HEAD", 200), ("OPTIONS", 405), ("PUT", 405)):
        assert (
            office.serve().request(method, f"{link}?choice=approve", data={"choice": "approve"}).status_code == status
        )
    assert everything() == before


def test_an_altered_link_is_refused(office, world, asked):
    start, _, token = office.link().rpartition("/")
    content, signature = token.split(".")
    another = base64_encode(base64_decode(content).replace(b"lead", b"director")).decode()
    for forged in (
        f"{another}.{signature}",
        content,
        f"{content}.",
        token[:-1],
        token + "A",
        token + "=",
        "",
        "%00",
        "é",
    ):
        assert office.open(f"{start}/{forged}").status_code == office.post(f"{start}/{forged}").status_code == 403
    assert is_untouched(world)


@given(st.tuples(st.text(), st.text(), st.integers(0, 9)), st.text(), st.data())
@pytest.mark.slow
def test_a_link_says_what_it_was_made_for_and_no_character_can_change(key, person, data):
    now = data.draw(st.datetimes(timezones=st.timezones()).filter(lambda moment: 2000 < moment.year < 9000))
    token = personal_link(HTTP, Key(*key), person, now).rpartition("/")[2]
    link = read_link(HTTP, token)
    assert (link[:2], 0 <= (now + LIFETIME).timestamp() - link.expires_at.timestamp() < 1) == ((key, person), True)
    for at in (data.draw(st.integers(0, len(token) - 1)), len(token) - 1):
        for other in (string.ascii_letters + string.digits).replace(token[at], ""):
            with pytest.raises(NotEntitled):
                read_link(HTTP, token[:at] + other + token[at + 1 :])


def test_a_link_lasts_seven_days(office, world):
    office.configure(remind("0s", notify="out", to="assignee")).ask()
    world.advance("6d 23h")
    assert office.open(office.link()).status_code == 200
    world.move_clock("2h")
    assert (office.open(office.link()).status_code, office.post(office.link()).status_code) == (410, 410)
    assert is_untouched(world)


def test_the_first_secret_signs_and_all_verify(world):
    now, rotated = world.sql("SELECT now()")[0][0], Http(public_url=HTTP.public_url, link_secret=[SECRET[::-1], SECRET])
    old, new = (personal_link(http, Key("t", "i", 0), "lead", now).rpartition("/")[2] for http in (HTTP, rotated))
    assert read_link(rotated, old) == read_link(rotated, new)
    for http in (HTTP, Http()):
        with pytest.raises(NotEntitled):
            read_link(http, new)


@pytest.mark.parametrize("graph", ["two_stages", "form"])
@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.slow_after_first
def test_a_link_for_an_earlier_question_does_not_answer_the_next(office, world, graph, guarded):
    office.for_graph(graph, guarded=guarded)
    thread = world.pause()
    world.run()
    link = office.link()
    world.answer(thread, actor="auditor")
    late = office.post(link)
    assert (late.status_code, "auditor answered" in said(late)) == (409, guarded)
    world.run()
    assert list(world.ids(thread)) in (["finance"], ["q2"])
    wait = json.dumps([*world.waits(thread)[0].key, ""])
    assert office.post(link, wait=wait).status_code == 403


def test_a_reassignment_revokes_the_links_of_the_assignee_and_of_their_manager(office, world):
    thread = office.configure().ask()
    world.advance("1d")
    assert world.cli("reassign", thread, "--to", "auditor", "--reason", "conflict of interest").code == 0
    refused = office.open(office.link("lead"))
    assert (refused.status_code, "1200" in said(refused), office.post(office.link("lead")).status_code) == (
        403,
        False,
        403,
    )
    assert (is_untouched(world), office.post(office.link("director")).status_code) == (True, 403)


def test_a_manager_may_not_decide_before_an_escalation_nor_a_delegate_after_the_holiday(office, world):
    thread = office.configure(people=staff(lead={"away": away("deputy")})).ask()
    world.run()
    assert [office.open(office.signed(thread, who)).status_code for who in ("lead", "deputy", "director")] == [
        200,
        200,
        403,
    ]
    office.configure()
    assert (office.post(office.link("deputy")).status_code, is_untouched(world)) == (403, True)


@pytest.mark.parametrize(
    ("by", "changes", "person"),
    [
        ("lead", {}, "lead"),
        (" LEAD ", {}, "lead"),
        ("Lead@Example.com", {}, "lead"),
        ("clerk", {"clerk": {"email": "lead@example.com"}}, "lead"),
        ("clerk", {"lead": {"away": away("clerk")}}, "clerk"),
        ("director", {"lead": {"away": away()}}, "director"),
        ("director", {}, "director"),
    ],
)
@pytest.mark.slow_after_first
def test_the_requester_never_decides(office, world, by, changes, person):
    thread = office.with_sign_in(people=staff(**changes)).ask(by=by)
    world.advance("1d")
    assert not [
        event for event in office.hook.events if event["data"]["person"] == person and event["data"]["answer_url"]
    ]
    user = signed_in(f"{person}@example.com")
    assert office.post(office.signed(thread, person), headers=user).status_code == 403
    assert "Nothing needs your decision" in said(office.open(f"{office.url}/mine", headers=user))
    wait = json.dumps([*world.waits(thread)[0].key, ""])
    assert office.post(f"{office.url}/mine", headers=user, wait=wait).status_code == 403
    assert is_untouched(world)


def test_an_escalation_to_the_requester_gives_their_delegate_no_right(office, world):
    step = {"after": "0s", "action": "escalate", "notify": "out", "to": ["requester", "auditor"]}
    thread = office.configure(step, people=staff(clerk={"away": away("deputy")})).ask()
    world.run()
    assert (office.link("deputy"), office.open(office.signed(thread, "deputy")).status_code) == (None, 403)
    assert office.post(office.link("auditor")).status_code == 200


def test_nobody_decides_while_the_requester_is_unknown(office, world):
    office.configure()
    world.ask({"type": "payment", "approver": "lead"})
    world.run()
    assert (office.post(office.link()).status_code, world.attention()) == (403, {"unaddressed": 1})


def test_nobody_decides_while_people_cannot_be_looked_up(office, world, monkeypatch):
    office.configure().ask()
    world.settings["people"] = {"import": "tests.people.lookups:plain"}
    world.write_configuration()
    world.run()
    monkeypatch.setattr(lookups, "is_down", True)
    refused = office.post(office.link())
    assert (refused.status_code, "lookups.py" in refused.text, is_untouched(world)) == (503, False, True)


def test_a_link_needs_no_token_and_opens_nothing_else(office, world):
    office.configure(http={"token": TOKEN}).ask()
    world.run()
    page, token = office.open(office.link()), office.link().rpartition("/")[2]
    assert (page.status_code, "set-cookie" in page.headers, page.headers["referrer-policy"]) == (
        200,
        False,
        "no-referrer",
    )
    assert not re.search(r'(href|src|action)="(?!data:)', page.text)
    for path in ("/", "/api/waits", "/thread?id=t1"):
        assert office.open(office.url + path, headers={"authorization": f"Bearer {token}"}).status_code == 401
    assert office.open(f"{office.url}/mine", headers=signed_in("lead")).status_code == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"x-forwarded-email": "lead@example.com"}, 401),
        (signed_in("lead@example.com", authorization="Bearer guess"), 401),
        ({"authorization": f"Bearer {TOKEN}", "sec-fetch-site": "same-origin"}, 403),
        (signed_in(""), 403),
        (signed_in("deputy@example.com"), 403),
        (signed_in("lead@example.com, deputy@example.com"), 403),
        ([*signed_in("lead@example.com").items(), ("x-forwarded-email", "deputy@example.com")], 403),
        (signed_in("Lead@example.com"), 200),
        (signed_in("lead"), 200),
    ],
)
@pytest.mark.slow_after_first
def test_with_a_sign_in_a_link_works_only_for_the_person_that_it_names(office, world, headers, status):
    office.with_sign_in().ask()
    world.run()
    assert office.open(office.link(), headers=headers).status_code == status
    assert (office.post(office.link(), headers=headers).status_code, is_untouched(world)) == (status, status != 200)


@pytest.mark.parametrize(
    "headers",
    [
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {"origin": "https://elsewhere.example.com"},
        {"origin": "null"},
    ],
)
@pytest.mark.parametrize("public_url", [True, False])
@pytest.mark.slow_after_first
def test_a_post_from_another_site_is_refused(office, world, headers, public_url):
    thread = office.with_sign_in().ask()
    world.run()
    if not public_url:
        del world.settings["http"]["public_url"], world.settings["http"]["link_secret"]
        world.write_configuration()
    user = {name: value for name, value in signed_in("lead").items() if name != "sec-fetch-site"}
    wait = json.dumps([*world.waits(thread)[0].key, "stale"])
    for url, sent in ((office.link(), headers), (f"{office.url}/mine", headers), (f"{office.url}/mine", {})):
        assert office.post(url, headers=user | sent, wait=wait).status_code == 403
    assert office.post(f"{office.url}/mine", headers=user | {"origin": office.url}, wait=wait).status_code == 409


def test_markup_and_template_syntax_stay_text(office, world):
    text = '</textarea><script>alert(1)</script>{{ payload.iban }}{% for %}"\r\n=1+1\x1b[2J'
    thread = office.configure(http={"token": TOKEN}).ask(amount=text, type=text)
    world.run()
    refused = office.post(office.link(), "change", comment=text, **{"input.amount": text, "input.why": text})
    assert (refused.status_code, said(refused).count(text)) == (400, 4)  # nothing that was typed is lost
    taken = office.post(office.link(), "change", comment=text, **{"input.amount": "7", "input.why": text})
    assert office.answers(thread) == [{"amount": 7, "why": text.replace("\r", "")}]
    for page in (refused, taken, office.open(f"{office.url}/thread?id={thread}", headers=signed_in("lead"))):
        assert ("<script>alert" in page.text, "&lt;script&gt;" in page.text, "never-shown" in page.text) == (
            False,
            True,
            False,
        )
    assert "\x1b" not in world.cli("audit").out + world.cli("audit", "--csv").out + world.cli("explain", thread).out


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("", 400),
        ("choice=pay", 400),
        ("choice=approve&choice=reject", 400),
        ("choice=approve&input.amount=1", 400),
        ("choice=change&input.why=x", 400),
        ("choice=change&input.why=x&input.amount=1,200", 400),
        ("choice=change&input.why=x&input.amount=nan", 400),
        ("choice=approve&comment=%00", 400),
        ("choice=approve&comment=%ff", 400),
        ("choice=approve&wait=%5B", 400),
        ("choice=approve&comment=" + "x" * 2001, 400),
        ("choice=approve" + "&a=" * 30_000, 400),
        ("choice=approve&comment=" + "x" * MOST_BYTES, 413),
        (iter([b"choice=approve&comment=", b"x" * MOST_BYTES]), 413),
    ],
    ids=lambda value: value[:50] if isinstance(value, str) else None,
)
@pytest.mark.slow_after_first
def test_a_bad_form_decides_nothing(office, world, asked, body, status):
    headers = {"content-type": "application/x-www-form-urlencoded"}
    assert (office.serve().post(office.link(), content=body, headers=headers).status_code, is_untouched(world)) == (
        status,
        True,
    )


def test_a_huge_body_is_refused_before_it_is_sent(office, asked):
    assert office.serve().post(office.link(), json={"choice": "approve"}).status_code == 415
    url = httpx.URL(office.link())
    with socket.create_connection((url.host, url.port), 20) as connection:
        connection.sendall(f"POST {url.path} HTTP/1.1\r\nhost: x\r\ncontent-length: {10**10}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_request_that_changed_after_it_was_shown_is_not_decided(office, world):
    price = iter([100, 9000, 9000])
    world.use(agents.chain(gate=lambda _: {"log": [agents.interrupt({"amount": next(price)})]}))
    office.configure(remind("0s", notify="out", to="assignee"), reject(), rules={"assignee": "lead", "requester": None})
    thread = world.pause()
    world.run()
    (wait,) = set(re.findall('name="wait" value="(.*)">', said(office.open(office.link()))))
    world.graph.invoke(None, world.on(thread))
    refused = office.post(office.link(), wait=wait)
    assert (refused.status_code, "9000" in said(refused), is_untouched(world)) == (409, True, True)


def test_a_click_is_assessed_once_to_decide_once_to_run_and_once_to_record(office, world, asked, monkeypatch):
    field = said(office.open(link := office.link())).partition('name="wait" value="')[2].partition('">')[0]
    monkeypatch.setattr("sweeper.engine.engine.GATHER", timedelta(minutes=1))  # a slow run is assessed on the way too
    monkeypatch.setattr(assess, "_Assessor", assessor := mock.Mock(wraps=assess._Assessor))
    assert office.post(link, wait=field).status_code == 200
    world.engine.drain()
    assert (world.story(asked)[-1], assessor.call_count) == ("answer done", 3)
