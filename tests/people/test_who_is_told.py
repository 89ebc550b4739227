import email
import email.policy
import json
import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from sweeper.base.errors import ConfigError, LookupFailed
from sweeper.people import directory
from sweeper.policy.governing import Parties, parties_of
from sweeper.policy.rules import Policy
from tests.notify.services import DingTalk, MailServer, Slack, SlackBot
from tests.people import lookups
from tests.people.office import away, staff
from tests.servers import Receiver, eventually
from tests.world import policy, remind


def problems(world):
    return " ".join(alarm.detail for alarm in world.ledger.reports.alarms() if alarm.reason == "unaddressed")


def test_each_step_reaches_its_people_and_only_deciders_get_a_link(office, world, hook):
    office.configure().ask()
    world.advance("1d")
    world.advance("1d")
    assert sorted(office.told) == [
        ("escalate", "director"),
        ("escalate", "lead"),
        ("reject", "clerk"),
        ("remind", "lead"),
    ]
    for data in (event["data"] for event in hook.events):
        link = data["answer_url"] or f"{office.url}/thread?id=t1"
        assert (data["to"], data["text"].endswith(link)) == (f"{data['person']}@example.com", True)
        assert (data["answer_url"] is None) == (data["person"] == "clerk")
    assert world.attention() == {}


@pytest.mark.parametrize(
    ("changes", "reached"),
    [
        ({"lead": {"away": away("deputy")}}, "deputy"),
        ({"lead": {"away": away()}}, "director"),
        ({"lead": {"away": away("deputy")}, "deputy": {"away": away("auditor")}}, "auditor"),
        ({"lead": {"away": [*away(), *away("deputy")]}}, "deputy"),
        ({"lead": {"away": [{"from": "2001-01-01", "until": "2001-01-09", "delegate": "deputy"}]}}, "lead"),
    ],
)
@pytest.mark.slow_after_first
def test_a_reminder_reaches_whoever_stands_in_and_they_may_decide(office, world, changes, reached):
    thread = office.configure(people=staff(**changes)).ask()
    world.run()
    assert (office.told, world.attention()) == ([("remind", reached)], {})
    assert office.post(office.link(reached)).status_code == 200
    assert world.audit(thread)[-1].actor == reached


@pytest.mark.parametrize(("days", "reached"), [((0, 0), "deputy"), ((-3, -1), "lead"), ((1, 3), "lead")])
@pytest.mark.parametrize("zone", ["Etc/GMT-14", "Etc/GMT+12"])
@pytest.mark.slow_after_first
def test_the_first_and_last_days_count_in_the_zone_of_the_calendar(office, world, zone, days, reached):
    today = (datetime.now(UTC) - timedelta(hours=int(zone[7:]))).date()
    absence = {"from": str(today + timedelta(days[0])), "until": str(today + timedelta(days[1])), "delegate": "deputy"}
    calendars = {"c": {"timezone": zone, "days": "mon-sun"}}
    step = remind("0s", notify="out", to="assignee")
    office.configure(step, people=staff(lead={"away": absence}), rules={"calendar": "c"}, calendars=calendars).ask()
    world.run()
    assert office.told == [("remind", reached)]


@pytest.mark.parametrize(
    ("changes", "to", "why"),
    [
        ({"lead": {"away": away("deputy")}, "deputy": {"away": away("lead")}}, "assignee", "cycle: lead, deputy"),
        ({"lead": {"away": away("lead")}}, "assignee", "cycle"),
        ({"lead": {"away": away(), "manager": None}}, "assignee", "neither a delegate nor a manager"),
        ({"lead": {"manager": None}}, "manager", "no manager of lead"),
    ],
)
@pytest.mark.slow_after_first
def test_a_notice_for_nobody_goes_to_the_usual_recipients(office, world, hook, changes, to, why):
    office.configure(remind("0s", notify="out", to=to), people=staff(**changes)).ask()
    world.run()
    (data,) = (event["data"] for event in hook.events)
    assert (data["to"], data["person"], data["answer_url"]) == (None, None, None)
    assert re.match("For (the manager of )?lead\n", data["text"])
    assert (world.attention(), why in problems(world)) == ({"unaddressed": 1}, True)


@pytest.mark.parametrize(
    ("function", "why"),
    [("raises", "raised ConnectionError"), ("exits", "SystemExit"), ("hangs", "longer than"), ("garbles", "`mail`")],
)
@pytest.mark.slow_after_first
def test_a_lookup_that_fails_loses_no_notice(office, world, logged, function, why):
    office.configure().ask()
    limit = "200ms" if function == "hangs" else "1m"
    world.settings["people"] = {"import": f"tests.people.lookups:{function}", "timeout": limit}
    world.write_configuration()
    world.run()
    assert (office.told, why in problems(world)) == ([("remind", None)], True)
    assert "secret" not in problems(world) + json.dumps(logged())
    assert world.cli("doctor").code == 1


@pytest.mark.parametrize("function", ["plain", "awaited"])
@pytest.mark.slow_after_first
def test_a_function_can_give_the_people(office, world, hook, function):
    office.configure().ask()
    world.settings["people"] = {"import": f"tests.people.lookups:{function}"}
    world.write_configuration()
    world.run()
    assert hook.events[0]["data"]["to"] == "lead@hr.example.com"
    assert office.post(office.link()).status_code == 200


def test_calls_that_hang_keep_only_so_many_threads(office, world, monkeypatch):
    monkeypatch.setattr(directory, "MOST_CALLS", 1)
    office.configure()
    world.settings["people"] = {"import": "tests.people.lookups:hangs", "timeout": "50ms"}
    world.write_configuration()
    people = directory.Directory(world.config)
    for why in ("longer than", "still hanging"):
        with pytest.raises(LookupFailed, match=why):
            people.find("lead", time.monotonic())


def test_a_function_that_cannot_be_imported_stops_the_start(office, world):
    office.configure()
    world.settings["people"] = {"import": f"{lookups.__name__}:is_down"}
    world.write_configuration()
    with pytest.raises(ConfigError, match="not a function"):
        world.replica()


@pytest.mark.parametrize(("approver", "attention"), [("stranger", {"unaddressed": 1}), ("new@example.com", {})])
@pytest.mark.slow_after_first
def test_an_unknown_id_is_its_own_address(office, world, hook, approver, attention):
    office.configure().ask(approver)
    world.run()
    assert (hook.events[0]["data"]["to"], world.attention()) == (approver, attention)


@pytest.mark.parametrize("approver", [None, "", ["lead", True], "lead\nbcc: x", "x" * 300, True])
@pytest.mark.slow_after_first
def test_a_wait_without_one_assignee_is_flagged_and_still_times_out(office, world, approver):
    thread = office.configure().ask(approver)
    world.run()
    assert (office.told, world.attention()) == ([("remind", None)], {"unaddressed": 1})
    world.advance("2d")
    assert "reject done" in world.story(thread)


def test_a_payload_cannot_name_a_role(office, world):
    office.configure(remind("0s", notify="out", to="{{ payload.cc }}")).ask(cc="manager")
    world.run()
    assert (office.told, office.link("manager")) == ([("remind", "manager")], None)


def test_without_an_assignee_to_means_what_it_did(world, hook):
    step = remind("0s", notify="out", to=["manager", "{{ payload.who }}"])
    world.configure(policy(step), receivers={"out": {"webhook": hook.url}})
    world.ask({"who": "a@example.com"})
    world.run()
    notices = sorted((event["data"] for event in hook.events), key=lambda data: data["to"])
    assert [(n["to"], n["person"], n["answer_url"]) for n in notices] == [
        ("a@example.com", None, None),
        ("manager", None, None),
    ]
    assert "http" not in notices[0]["text"]


def texts(mail):
    messages = (email.message_from_bytes(envelope.content, policy=email.policy.default) for envelope in mail.inbox)
    return [message.get_body(("plain",)).get_content() for message in messages]


def test_a_link_in_a_mail_decides(office, world):
    mail = world.enter_context(MailServer())
    thread = office.configure(receiver={"url": mail.address()}).ask()
    world.run()
    (link,) = re.findall(r"http\S+", texts(mail)[0])
    assert (mail.copies, office.post(link).status_code) == (["lead@example.com"], 200)
    assert office.answers(thread) == [{"ok": True}]


@pytest.mark.parametrize(
    ("recipients", "approver", "copies"),
    [
        ("to=team@example.com&cc=archive@example.com", "lead", ["archive@example.com", "lead@example.com"]),
        ("to=team@example.com&bcc=archive@example.com", "lead", ["archive@example.com", "lead@example.com"]),
        ("to=team@example.com", "stranger", ["team@example.com"]),
        ("to=team@example.com", "a@example.com, b@example.com", ["team@example.com"]),
    ],
)
@pytest.mark.slow_after_first
def test_a_mail_that_others_get_has_no_link_even_if_called_personal(office, world, recipients, approver, copies):
    mail = world.enter_context(MailServer())
    office.configure(receiver={"url": mail.address(recipients), "personal": True}).ask(approver)
    world.run()
    assert (mail.copies, re.findall(r"http\S+", texts(mail)[0])) == (copies, [f"{office.url}/thread?id=t1"])
    assert bool(world.attention()) == (approver != "lead")


@pytest.mark.parametrize(
    ("kind", "entry", "is_private"),
    [
        (SlackBot, {"slack": "U1LEAD"}, True),
        (SlackBot, {}, True),
        (SlackBot, {"slack": "#leads"}, False),
        (Slack, {"slack": "U1LEAD"}, False),
        (DingTalk, {"phone": "13800000000"}, False),
    ],
)
@pytest.mark.slow_after_first
def test_in_chat_only_a_direct_message_has_a_link(office, world, serve, turns, kind, entry, is_private):
    service = serve(kind)
    office.configure(people=staff(lead=entry), receiver={"url": kind.address}).ask()
    turns(2)
    (text,) = service.texts
    assert ("/answer/" in text, "/thread?id=t1" in text) == (is_private, not is_private)
    assert "U1LEAD" in service.taken[0].get("channel", "") or not is_private


def test_a_webhook_has_no_link_unless_it_is_personal(office, world, hook):
    office.configure(receiver={"webhook": hook.url}).ask()
    world.run()
    assert (office.told, b"/answer/" in hook.requests[0].body) == ([("remind", "lead")], False)


def test_a_digest_holds_the_links_of_one_person(office, world, hook):
    shared = {"email": "desk@example.com"}
    office.configure(
        people=staff(lead=shared, deputy=shared), receiver={"webhook": hook.url, "personal": True, "digest": "1h"}
    )
    for approver in ("lead", "lead", "deputy", "deputy", "deputy"):
        office.ask(approver, by=None)
    world.advance("1h")
    digests = {event["data"]["person"]: event["data"] for event in hook.events}
    assert {person: data["text"].count("/answer/") for person, data in digests.items()} == {"lead": 2, "deputy": 3}
    assert all(item["data"]["person"] == person for person, data in digests.items() for item in data["notices"])
    assert len({request.headers["webhook-id"] for request in hook.requests}) == 2


def test_a_link_is_never_stored_or_logged(office, world, hook, logged, turns):
    service, replies = world.enter_context(Receiver()), iter([500, 200])
    hook.reply = lambda *_: next(replies)
    office.configure(remind("0s", notify="out", to="assignee"), remind("1m", to="assignee")).ask()
    world.settings["receivers"]["service"] = {"url": service.url.replace("http:", "json:"), "personal": True}
    world.settings["policies"][0]["steps"][0]["notify"] = ["out", "service"]
    world.write_configuration()
    for _ in range(3):
        turns(2, "40s")
        assert not world.tables.holding("/answer/")
    link = office.link()
    assert (office.open(link).status_code, office.post(link, "nonsense").status_code) == (200, 400)
    assert "/answer/" in json.dumps(service.events)
    assert "notice" in [line["event"] for line in logged()]
    assert link.rpartition(".")[2] not in json.dumps(logged())


@pytest.mark.slow
def test_the_people_file_reloads_and_a_broken_one_is_not_used(office, world):
    office.configure(scan={"every": "200ms"})
    daemon = world.daemon().ready()
    office.write_people({"lead": {"mangaer": "director"}})
    (line,) = eventually(lambda: daemon.logged("keeping the old configuration"))
    assert re.search(r'people.yaml:1: lead.mangaer: unknown key; did you mean "manager"', line["error"])
    office.write_people(staff(lead={"away": away("deputy")}))
    eventually(lambda: daemon.logged("reloaded"))
    office.ask()
    assert eventually(lambda: office.told) == [("remind", "deputy")]


def test_list_shows_and_filters_assignees(office, world):
    office.configure()
    threads = [office.ask(approver) for approver in ("lead", "deputy", None)]
    assert [item["assignee"] for item in world.cli("list", "--json").json] == ["lead", "deputy", None]
    assert world.cli("reassign", threads[0], "--to", "auditor", "--reason", "ill").code == 0
    assert [item["thread_id"] for item in world.cli("list", "--json", "--assignee", "auditor").json] == threads[:1]
    assert re.search(r"ASSIGNEE.*\n.* deputy ", world.cli("list", "--assignee", "dep*").out)
    assert "null or empty" in world.cli("doctor").out


def test_a_null_is_never_part_of_an_id():
    rules = Policy.model_construct(
        assignee=["{{ payload.tenant }}-approvers"], requester="{{ payload.user }}@example.com"
    )
    assert parties_of(rules, {"payload": {"tenant": "a", "user": "b"}}) == Parties(("a-approvers",), "b@example.com")
    parties = parties_of(rules, {"payload": {"tenant": None, "user": None}})
    assert (parties.assignees, parties.is_requester_unknown) == ((), True)


def test_somebody_who_is_named_in_several_ways_is_one_person(office, world):
    people = staff() | {"finance": {"members": ["lead", "Lead", "lead@example.com"]}}
    office.configure(people=people, rules={"needs": 2}).ask("finance")
    world.run()
    assert (office.told, sum(world.attention().values())) == ([("remind", "lead")], 1)
    threads = [office.ask(name) for name in ("deputy", "Deputy@example.com")]
    for name in ("deputy", "deputy@example.com"):
        assert [item["thread_id"] for item in world.cli("list", "--json", "--assignee", name).json] == threads


def test_an_address_that_two_people_share_names_neither(office, world):
    office.configure(people=staff(deputy={"email": "lead@example.com"}))
    assert world.engine.context.directory.find("lead@example.com", None) is None


def test_a_phone_or_a_language_that_cannot_be_meant_gets_a_warning(office, world):
    office.configure(
        people=staff(lead={"phone": "1.38001E+10", "language": "Chinese"}, clerk={"phone": "+44 (0)20 79"})
    )
    ran = world.cli("check")
    assert [field in ran.out + ran.err for field in ("lead.phone", "lead.language", "clerk.")] == [True, True, False]
    assert world.config.listed_people["clerk"].phone == "+442079"
