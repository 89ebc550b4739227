"""Nobody reads or decides what is not theirs, going by the people and the policy of that moment."""

import json

import pytest
from itsdangerous import base64_encode
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from prometheus_client import CollectorRegistry

from sweeper.approvals import own
from sweeper.people import links
from sweeper.web import BacklogView
from sweeper.web.routes import application
from tests import agents
from tests.approvals.test_decisions import REMIND, asked
from tests.people import lookups
from tests.people.office import STEPS, TOKEN, away, said, signed_in, staff
from tests.world import policy

OPEN_TO_ALL = {"/metrics", "/healthz", "/readyz"}
SIGN_IN = {"token": TOKEN, "user_header": "X-Forwarded-Email", "operators": ["auditor"]}
ESCALATE = {"after": "0s", "action": "escalate", "notify": "out"}


def paths(office, only=None):
    """Of every route that the server has, so that a new one cannot forget who may see what."""
    context = office.world.engine.context
    routes = application(BacklogView(context.config, lambda: None, lambda: True, context), CollectorRegistry()).routes
    return {route.path.replace("{token:path}", "no-link") for route in routes if only in (None, *route.methods)}


def pages(office, headers=None):
    office.serve()
    queries = ("", "?id=open-order", "?id=ended-order", "?q=order", "?q=7", "?only=attention", "?by=assignee")
    return {
        p + q: office.open(office.url + p + q, headers=headers)
        for p in paths(office, "GET") - OPEN_TO_ALL
        for q in queries
    }


@pytest.fixture
def busy(office, world):
    """The clerk has asked for two payments. One waits for the lead, and the deputy has decided the other."""
    office.configure(http=SIGN_IN)
    office.ask(thread="open-order", amount=7001), office.ask("deputy", thread="ended-order", amount=7002)
    world.run()
    assert office.submit(office.link("deputy"), headers=signed_in("deputy")).status_code == 200
    world.run()
    return office


def amounts(replies):
    return {
        amount
        for amount in ("7001", "7002")
        if any(f">{amount}<" in r.text or f":{amount}" in r.text for r in replies.values())
    }


@pytest.mark.parametrize("http", [{}, {"token": TOKEN}, SIGN_IN], ids=["behind a proxy", "token", "sign-in"])
@pytest.mark.slow_after_first
def test_without_the_token_only_links_probes_and_metrics_answer(office, world, http):
    office.configure(http=http).ask(thread="open-order")
    world.run()
    replies = pages(office, {"x-forwarded-email": "lead"})
    assert {path: r.status_code for path, r in replies.items() if r.status_code not in (401, 403, 404)} == {}
    assert {office.open(office.url + path).status_code for path in OPEN_TO_ALL} == {200}


@pytest.mark.parametrize(
    ("user", "seen"),
    [
        ("intern", set()),
        ("director", set()),
        ("LEAD@example.com", {"7001"}),
        ("deputy", {"7002"}),
        ("clerk@example.com", {"7001", "7002"}),
        ("auditor@example.com", {"7001", "7002"}),
    ],
)
@pytest.mark.slow_after_first
def test_every_route_shows_a_signed_in_person_only_their_own_waits(busy, user, seen):
    replies = pages(busy, signed_in(user))
    assert amounts(replies) == seen
    assert {reply.status_code for reply in replies.values()} <= {200, 403}
    assert replies["/api/backlog"].json()["waiting"] == replies["/api/waits"].json()["total"] == ("7001" in seen)
    assert replies["/api/thread?id=open-order"].json()["is_known"] == ("7001" in seen)
    assert len(replies["/api/waits?q=order"].json()["ended"]) == ("7002" in seen)
    assert (replies["/api/report"].status_code == 200) == user.startswith("auditor")
    assert seen or not any("open-order" in reply.text for path, reply in replies.items() if "id=" not in path)


def test_the_token_alone_sees_all_and_an_empty_name_nothing(busy):
    assert amounts(pages(busy, {"authorization": f"Bearer {TOKEN}"})) == {"7001", "7002"}
    assert amounts(pages(busy, signed_in(""))) == set()


def test_somebody_who_has_left_sees_nothing_and_their_manager_has_their_waits(busy, world):
    busy.configure(http=SIGN_IN, people=staff(lead={"left": True}, auditor={"left": True}))
    assert [amounts(pages(busy, signed_in(user))) for user in ("lead", "auditor", "director")] == [
        set(),
        set(),
        {"7001"},
    ]
    busy.configure(http=SIGN_IN, people=staff(lead={"left": True}, deputy={"left": True}))
    assert amounts(pages(busy, signed_in("deputy"))) == set()
    assert "7001" in said(busy.open(f"{busy.url}/mine", headers=signed_in("director")))


def test_a_thread_shows_a_person_none_of_its_other_waits(office, world):
    world.use(agents.siblings)
    office.configure(REMIND, http=SIGN_IN, graph="siblings", rules={"assignee": "{{ payload.q }}", "requester": None})
    thread = world.pause()
    world.run()
    story = office.open(f"{office.url}/api/thread?id={thread}", headers=signed_in("a")).json()
    assert {item["interrupt_id"] for item in (*story["waits"], *story["history"])} == {world.ids(thread)["a"]}


ADDRESSED = {"lead@example.com": {"name": "the lead"}}
LOST_RIGHTS = {  # the step, who gets it, the people before and after, the assignee afterwards, and the reason
    "removed": (REMIND, "lead", staff(), {"director": {}}, "lead", "no longer among the people"),
    "removed by address": (REMIND, "lead@example.com", ADDRESSED, {"director": {}}, None, "no longer among the people"),
    "removed, named by address": (REMIND, "lead@example.com", staff(), {"director": {}}, None, "no longer among"),
    "left, in capitals": (
        REMIND,
        "Lead@example.com",
        ADDRESSED,
        {"lead@example.com": {"left": True}},
        None,
        "has left",
    ),
    "left": (REMIND, "lead", staff(), staff(lead={"left": True}), "lead", "has left"),
    "left, by address": (REMIND, "lead@example.com", staff(), staff(lead={"left": True}), None, "has left"),
    "another assignee": ({**ESCALATE, "to": "manager"}, "director", staff(), staff(), "clerk", "not yours"),
    "another manager": (
        {**ESCALATE, "to": "manager"},
        "director",
        staff(),
        staff(lead={"manager": "deputy"}),
        "lead",
        "not yours",
    ),
    "come back": (
        {**ESCALATE, "to": "assignee"},
        "deputy",
        staff(lead={"away": away("deputy")}),
        staff(),
        "lead",
        "not yours",
    ),
    "named, and back": (
        {**ESCALATE, "to": "auditor"},
        "deputy",
        staff(auditor={"away": away("deputy")}),
        staff(),
        "lead",
        "not yours",
    ),
}


@pytest.mark.parametrize("case", LOST_RIGHTS)
@pytest.mark.slow_after_first
def test_a_link_ends_with_its_persons_right(office, world, case):
    step, person, before, after, assignee, reason = LOST_RIGHTS[case]
    office.configure(step, people=before, rules={"assignee": "lead" if assignee else person, "requester": None})
    thread = office.ask()
    world.run()
    link = office.link(person)
    assert office.open(link).status_code == 200
    office.configure(step, people=after, rules={"assignee": assignee or person, "requester": None})
    for reply in (office.open(link), office.post(link)):
        assert (reply.status_code, reason in said(reply), "1200" in said(reply)) == (403, True, False)
    assert office.answers(thread) == []


@pytest.mark.parametrize(("before", "after"), [("auditor", "deputy"), ("manager", "assignee")])
@pytest.mark.slow_after_first
def test_a_link_ends_when_the_policy_no_longer_escalates_to_its_person(office, world, before, after):
    office.configure({**ESCALATE, "to": before}).ask()
    world.run()
    link = office.hook.events[0]["data"]["answer_url"]
    assert office.open(link).status_code == 200
    office.configure({**ESCALATE, "to": after})
    assert office.post(link).status_code == 403


def test_a_link_of_an_earlier_release_ends_with_its_entry_too(office, world):
    thread = office.configure().ask()
    content = json.dumps([*world.waits(thread)[0].key, "lead", 2**32])
    link = f"{office.url}/answer/{links._signer(world.config.http).sign(base64_encode(content)).decode()}"
    assert office.open(link).status_code == 200
    office.configure(people={"director": {}})
    assert office.post(link).status_code == 403


def test_reminders_of_somebody_who_has_left_go_to_their_manager(office, world):
    thread = office.configure(people=staff(lead={"left": True, "away": away("deputy")})).ask()
    world.run()
    assert (office.told, office.post(office.link("director")).status_code) == ([("remind", "director")], 200)
    assert office.answers(thread) == [{"ok": True}]


def test_an_address_that_has_passed_to_a_successor_is_theirs(office, world):
    people = {"new": {"email": "cfo@example.com"}, "old": {"email": "cfo@example.com", "left": True, "manager": "new"}}
    office.configure(people=people).ask("cfo@example.com")
    world.run()
    assert office.post(office.link("cfo@example.com")).status_code == 200


def test_a_queued_notice_is_not_sent_to_somebody_who_has_left_since(office, world, hook):
    hook.reply = lambda *_: 503
    office.configure().ask()
    world.run()
    office.configure(people=staff(lead={"left": True}))
    world.advance("5m")
    assert (str(hook.requests).count("lead@example.com"), world.story()) == (1, ["remind dropped"])


def test_a_list_does_not_wait_for_the_lookups_of_another(office, world):
    office.configure(http=SIGN_IN)
    world.settings["people"] = {"import": "tests.people.lookups:plain"}
    world.write_configuration()
    office.ask(), office.ask("deputy")
    world.run()
    with own._ONE_AT_A_TIME:
        page = said(office.open(f"{office.url}/mine", headers=signed_in("lead")))
    assert ("1200" in page, "may be missing" in page) == (True, True)


def test_a_form_that_names_no_wait_does_not_approve_a_question_that_has_changed(office, world):
    thread = asked(office, "priced")
    with world.fault("dearer"):
        world.graph.invoke(None, world.on(thread))
        assert "has changed since it was shown" in said(office.post(office.link()))
        world.run()
        assert world.effects(thread) == []


def test_mine_finds_its_waits_among_those_of_many_looked_up_people(office, world, monkeypatch):
    monkeypatch.setattr(lookups, "is_down", False)
    office.configure(*STEPS[1:], http=SIGN_IN)
    world.settings["people"] = {"import": "tests.people.lookups:plain"}
    world.write_configuration()
    threads = [office.ask(f"approver-{number}", thread=f"order-{number:02}") for number in range(40)]
    world.run()
    mine = said(office.open(f"{office.url}/mine", headers=signed_in("approver-39@hr.example.com")))
    assert [thread for thread in threads if thread in mine] == ["order-39"]


@pytest.mark.parametrize(
    ("http", "where"),
    [({"link_secret": "x"}, "link_secret"), ({"token": "short", "user_header": "X-User"}, "token")],
)
@pytest.mark.slow_after_first
def test_a_short_secret_is_refused_with_a_command_that_makes_one(office, world, http, where):
    office.configure(http=http)
    refusal = world.cli("check").err
    assert (f"http.{where}" in refusal, "`openssl rand -hex 32`" in refusal) == (True, True)


@pytest.mark.parametrize(
    ("receiver", "code"),
    [
        ({"url": "dingtalk://abcdefgh12345678"}, 2),
        ({"url": "wecombot://abcdefgh"}, 2),
        ({"url": "feishu://abcdefgh"}, 2),
        ({"url": "https://hooks.slack.com/services/T000/B000/XXXX"}, 2),
        ({"webhook": "https://a.environment.api.powerplatform.com/hook"}, 2),
        ({"url": "slack://xoxb-1234-5678/#team"}, 0),
        ({"url": "json://127.0.0.1/"}, 0),
    ],
)
@pytest.mark.slow_after_first
def test_a_group_chat_cannot_be_personal(world, receiver, code):
    world.configure(policy(), receivers={"chat": {**receiver, "personal": True}})
    ran = world.cli("check")
    assert (ran.code, "everybody in this group" in ran.err) == (code, bool(code))


@pytest.mark.every_store("serde")
@pytest.mark.slow_after_first
def test_what_a_person_types_is_stored_only_through_the_agents_serializer(office, world, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 32)
    world.saver = world.open_saver(serde=EncryptedSerializer.from_pycryptodome_aes())
    thread, secret = office.configure(http={"token": TOKEN}).ask(), "ACCT-55512345"
    world.run()
    typed = {"input.amount": "5", "input.why": secret, "comment": f"see {secret}"}
    assert said(office.post(link := office.link(), "change", **typed)).count(secret) == 2
    for _ in ("queued", "taken"):
        assert not world.tables.holding(secret)
        assert office.answers(thread) == [{"amount": 5, "why": secret}]
    story = office.open(f"{office.url}/thread?id={thread}", headers=signed_in("lead"))
    assert (story.status_code, secret in story.text + office.open(link).text) == (200, False)
    given = next(row for row in world.cli("audit", "--json").json if row["via"])
    assert (given["answer"]["why"], given["fields"]["input.why"], given["comment"]) == (secret, secret, f"see {secret}")
    monkeypatch.delenv("LANGGRAPH_AES_KEY")
    ran = world.cli("audit", "--json")
    assert (secret in ran.out, "encrypted and left out" in ran.err) == (False, True)


def test_an_encrypted_answer_is_run_again_after_its_worker_has_died(office, world, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 32)
    world.saver = world.open_saver(serde=EncryptedSerializer.from_pycryptodome_aes())
    thread = asked(office, "gated")
    office.post(office.link())
    for fault in ("crash-a=yes", "crash-pay"):
        with world.fault(fault):
            world.run()
        world.move_clock("1m")
    assert (office.answers(thread), world.story()[-1]) == (["a=yes", "pay"], "answer done")
