"""Groups, lists and rotas: who is told, and who may decide."""

import pytest

from tests.people import lookups
from tests.people.office import away, said, signed_in
from tests.world import remind

REMIND = remind("0s", notify="out", to="assignee")


def told(office):
    return sorted(person for _, person in office.told if person)


@pytest.mark.parametrize(
    ("assignee", "people", "by", "expected"),
    [
        ("finance", {}, "clerk", ["auditor", "deputy", "lead"]),
        (["lead", "auditor"], {}, "clerk", ["auditor", "lead"]),
        ("{{ payload.team }}", {}, "clerk", ["deputy", "director"]),
        ("all", {"all": {"members": ["finance", "all", "lead"]}}, "clerk", ["auditor", "deputy", "lead"]),
        ("finance", {"lead": {"left": True}}, "clerk", ["auditor", "deputy"]),
        ("finance", {"finance": {"members": [], "manager": "director"}}, "clerk", ["director"]),
        ("finance", {}, "LEAD@example.com", ["auditor", "deputy"]),
        ("finance", {"lead": {"away": away("clerk")}}, "clerk", ["auditor", "deputy"]),
        ("finance", {"lead": {"away": away("clerk")}}, "lead", ["auditor", "deputy"]),
        ("lead", {}, "lead", ["director"]),
        ("lead", {}, "lead@example.com", ["director"]),
        ("lead", {"lead": {"away": away("clerk")}}, "clerk", ["director"]),
    ],
)
@pytest.mark.slow_after_first
def test_each_who_may_decide_is_told_once_with_a_link_of_their_own(team, office, world, assignee, people, by, expected):
    thread = team.configure(REMIND, rules={"assignee": assignee}, people=people).ask(by=by, team=["deputy", "director"])
    world.run()
    assert (told(office), world.attention()) == (expected, {})
    listed = [
        name
        for name in ("auditor", "clerk", "deputy", "director")
        if team.get(f"/api/waits?assignee={name}").json()["total"]
    ]
    assert listed == [name for name in expected if name != "lead"]
    assert [team.says(thread, name) for name in (by, "clerk", "finance")] == [403] * 3
    assert office.submit(office.link(expected[-1])).status_code == 200


def test_a_wait_that_only_its_requester_could_decide_needs_attention_until_they_have_a_manager(team, office, world):
    thread = team.configure(remind("1d"), rules={"assignee": "director"}).ask(by="director")
    assert (world.attention(), "is the requester" in world.rows(thread)[0].detail) == ({"unaddressed": 1}, True)
    team.configure(remind("1d"), rules={"assignee": "director"}, people={"director": {"manager": "auditor"}})
    world.run()
    assert (world.attention(), team.says(thread, "auditor")) == ({}, "under_way")


def test_a_team_that_is_too_small_for_its_policy_needs_attention(team, world):
    thread = team.configure(REMIND, rules={"needs": 3}).ask(by="lead")
    assert world.rows(thread)[0].detail == "it needs 3 approvals, and only 2 of its assignees may give one"


def test_a_stand_in_is_told_for_whom_they_decide(team, office, world, hook):
    thread = team.configure(REMIND, rules={"assignee": "lead"}, people={"lead": {"away": away("deputy")}}).ask()
    assert (hook.events[0]["data"]["on_behalf_of"], "You stand in for lead." in hook.events[0]["data"]["text"]) == (
        "lead",
        True,
    )
    assert "You stand in for lead" in said(office.open(office.link("deputy")))
    office.submit(office.link("deputy"))
    assert [(entry.actor, entry.on_behalf_of) for entry in world.audit(thread) if entry.via] == [("deputy", "lead")]


@pytest.mark.parametrize(
    ("change", "newcomers"),
    [
        ({"people": {"lead": {"away": away("director")}}}, ["director"]),
        ({"people": {"finance": {"members": ["lead", "director"]}}}, ["director"]),
        ({"people": {"finance": {"members": ["lead"]}}}, []),
        ({"rules": {"assignee": ["lead", "director"]}}, ["director"]),
        ({"rules": {"help": "Only the wording has changed."}}, []),
    ],
)
@pytest.mark.parametrize("after", ["0s", "1d"])
@pytest.mark.slow_after_first
def test_whoever_newly_becomes_responsible_is_told_at_once_and_once(
    team, office, world, hook, change, newcomers, after
):
    team.configure(step := remind(after, notify="out", to="assignee")).ask()
    hook.requests.clear()
    team.configure(step, **change)
    world.run(), world.run()
    assert told(office) == newcomers


def test_the_manager_of_somebody_who_has_left_is_told_at_once(team, office, world):
    team.configure(REMIND, rules={"assignee": "lead"}).ask()
    team.configure(REMIND, rules={"assignee": "lead"}, people={"lead": {"left": True}})
    world.run()
    assert office.told == [("remind", "lead"), ("remind", "director")]


def test_a_rota_hands_its_waits_over(team, office, world, monkeypatch):
    office.configure(REMIND, rules={"assignee": "on-call"})
    world.settings["people"] = {"import": "tests.people.lookups:with_rota"}
    world.write_configuration()
    office.ask(), world.run()
    monkeypatch.setattr(lookups, "rota", ["deputy"])
    monkeypatch.setattr(lookups, "is_down", True)
    world.run()
    monkeypatch.setattr(lookups, "is_down", False)
    monkeypatch.setattr("sweeper.people.directory.FAILURE_SECONDS", 0)
    world.run(), world.run()
    assert office.told == [("remind", "lead"), ("remind", "deputy")]
    assert [office.post(office.link(name)).status_code for name in ("lead", "deputy")] == [403, 200]


def test_members_see_a_groups_waits_and_a_group_can_be_the_operators(team, office):
    http = {"user_header": "X-Forwarded-Email", "operators": ["board"]}
    team.configure(REMIND, http=http, people={"board": {"members": ["director"]}}).ask()
    assert "1200" in said(office.open(f"{office.url}/mine", headers=signed_in("auditor@example.com")))
    reports = [
        office.open(f"{office.url}/api/report", headers=signed_in(name)) for name in ("director", "board", "lead")
    ]
    assert [reply.status_code for reply in reports] == [200, 403, 403]
