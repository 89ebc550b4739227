"""`needs`, `distinct`, `authorize` and bounds: what it takes for answers to become a decision."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from tests import agents
from tests.people import lookups
from tests.people.office import CHOICES, away, said
from tests.world import reject, remind

REMIND = remind("0s", notify="out", to="assignee", every="1h")
TWO = {"needs": 2, "choices": {**CHOICES, "approve": {"answer": {"by": "{{ approvers }}"}}}}


def test_two_different_people_have_to_approve(team, office, world, hook):
    thread = team.configure(REMIND, rules=TWO | {"help": "Ask in #payments."}).ask()
    assert [team.says(thread, name) for name in ("lead", "lead", "Lead@example.com")] == ["counted"] * 3
    page = said(office.open(office.link("deputy")))
    assert ("lead" in page, "Ask in #payments." in page, office.answers(thread)) == (True, True, [])
    hook.requests.clear()
    world.advance("1h")
    assert sorted(person for _, person in office.told) == ["auditor", "deputy"]
    assert office.submit(office.link("deputy")).status_code == 200
    assert office.answers(thread) == [{"by": ["lead", "deputy"]}]
    assert [(e.actor, e.outcome) for e in world.audit(thread) if e.via] == [("lead", "counted"), ("deputy", "answered")]


def test_one_rejection_decides_and_until_then_the_timeout_stands(team, office, world):
    team.configure(reject("1h"), rules=TWO)
    rejected, ignored = team.ask(), team.ask()
    assert [team.says(rejected, "lead"), team.says(ignored, "lead")] == ["counted"] * 2
    assert team.says(rejected, "deputy", "reject") == "under_way"
    world.advance("1h")
    assert [office.answers(thread)[0]["ok"] for thread in (rejected, ignored)] == [False, False]


def test_only_equal_approvals_add_up_and_a_person_can_change_theirs(team, office):
    thread = team.configure(REMIND, rules=TWO).ask()
    assert team.says(thread, "lead", "change", input={"amount": 900, "why": "less"}) == "counted"
    assert "It is 1 of the 2 that are needed. It differs from that of lead," in team.answer(thread, "deputy").text
    assert team.says(thread, "auditor", "change", input={"amount": 901, "why": "less"}) == "counted"
    assert [(given["person"], given["input"].get("amount")) for given in team.wait(thread)["approvals"]] == [
        ("lead", 900),
        ("deputy", None),
        ("auditor", 901),
    ]
    assert team.says(thread, "lead", "change", input={"amount": 500, "why": "less"}) == "counted"
    assert team.says(thread, "deputy", "change", input={"amount": 900, "why": "less"}) == "counted"
    assert team.says(thread, "auditor", "change", input={"amount": "900.0", "why": "less"}) == "under_way"
    assert office.answers(thread) == [{"amount": 900, "why": "less"}]


@pytest.mark.parametrize("order", [("director", "lead"), ("lead", "director")])
@pytest.mark.slow_after_first
def test_a_stand_in_and_their_principal_count_once(team, order):
    thread = team.configure(REMIND, rules=TWO, people={"lead": {"away": away("director")}}).ask()
    assert [team.says(thread, name) for name in (*order, "deputy")] == ["counted", "counted", "under_way"]


def test_one_stand_in_for_two_members_counts_once(team):
    people = {name: {"away": away("director")} for name in ("lead", "deputy")}
    thread = team.configure(REMIND, rules=TWO, people=people).ask()
    assert [team.says(thread, "director") for _ in range(2)] == ["counted"] * 2


@pytest.mark.parametrize(
    "how", ["has left", "is removed", "turns out to be the requester", "turns out to be the second"]
)
@pytest.mark.slow_after_first
def test_an_approval_no_longer_counts_once_its_giver(team, office, world, how):
    thread = team.configure(REMIND, rules=TWO).ask()
    assert team.says(thread, "lead") == "counted"
    entry = {
        "has left": {"left": True},
        "is removed": {},
        "turns out to be the requester": {"email": "clerk@example.com"},
    }
    team.configure(REMIND, rules=TWO, people={"lead": entry.get(how, {"email": "deputy@example.com"})})
    if how == "is removed":
        office.write_people({"finance": {"members": ["deputy", "auditor"]}, "deputy": {}, "auditor": {}})
        world.write_configuration()
    assert [team.says(thread, name) for name in ("deputy", "auditor")] == ["counted", "under_way"]
    assert len(office.answers(thread)[0]["by"]) == 2


def test_an_approval_of_another_amount_does_not_count(team, world):
    thread = team.configure(REMIND, rules=TWO).ask()
    assert team.says(thread, "lead") == "counted"
    world.graph.invoke(
        agents.Command(update={"payload": {**world.waits(thread)[0].payload, "amount": 9}}), world.on(thread)
    )
    assert team.says(thread, "deputy") == 409
    world.run()
    assert team.says(thread, "deputy", digest=team.wait(thread)["digest"]) == "counted"


def test_after_a_decision_is_given_up_everybody_has_to_approve_again(team, world):
    thread = team.configure(REMIND, rules=TWO).ask()
    assert [team.says(thread, name) for name in ("lead", "deputy")] == ["counted", "under_way"]
    assert world.cli("release", thread, "--decision").code == 0
    assert team.says(thread, "deputy") == "counted"


def test_an_operator_counts_as_one_person_whatever_they_give(team, office, world, monkeypatch):
    thread = team.configure(REMIND, rules=TWO).ask()
    for name in ("on-call", "on-call", "lead"):
        assert office.answers(thread) == []
        monkeypatch.setenv("SWEEPER_ACTOR", name)
        assert world.cli("answer", thread, "--value", "true").code == 0
    assert office.answers(thread) == [True]


@pytest.mark.slow
def test_last_approvals_and_a_timeout_at_one_instant_give_one_decision(team, office, world):
    team.configure(reject("1h"), rules=TWO)
    threads = [office.ask() for _ in range(8)]
    world.run()
    ids = {thread: world.waits(thread)[0].key.wait_id for thread in threads}
    assert {team.says(thread, "lead") for thread in threads} == {"counted"}
    start = threading.Barrier(17)

    def approve(thread, name):
        start.wait()
        return team.says(thread, name, wait_id=ids[thread])

    with ThreadPoolExecutor(16) as people, office.working():
        said_to = {t: [people.submit(approve, t, name) for name in ("deputy", "auditor")] for t in threads}
        start.wait()
        world.move_clock("1h")
        accepted = {thread: [reply.result() != 409 for reply in replies] for thread, replies in said_to.items()}
    for thread in threads:
        (answer,) = office.answers(thread)
        assert sum(accepted[thread]) == ("by" in answer) == (len(world.decisions(thread)[0].approvers) == 2)


def test_typed_values_and_what_was_shown_are_stored_encrypted_if_the_agent_encrypts(team, office, world, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 16)
    world.saver = world.open_saver(serde=EncryptedSerializer.from_pycryptodome_aes())
    thread = team.configure(REMIND, rules=TWO | {"show": "payload.note"}).ask(note="x" * 1000 + "the-end")
    typed = {"amount": 1, "why": "a-secret-account"}
    assert team.says(thread, "lead", "change", input=typed) == "counted"
    assert not world.tables.holding("a-secret-account", "the-end")
    assert team.says(thread, "deputy", "change", input=typed) == "under_way"
    shown = [row["shown"]["payload.note"][-7:] for row in world.cli("audit", "--json").json if row["via"]]
    assert shown == ["the-end"] * 2


@pytest.fixture
def two_stages(team, world):
    world.use(agents.two_stages, guarded=True)
    rules = {"distinct": True, "requester": None, "choices": {"approve": {"answer": "yes"}, "reject": {"answer": "no"}}}
    team.configure(
        REMIND,
        rules=rules | {"match": {"payload.q": "finance"}},
        graph="two_stages",
        people={"lead": {"away": away("director")}},
    )
    world.settings["policies"].append(
        {**world.settings["policies"][0], "name": "first", "match": {"type": "*"}, "distinct": False}
    )
    world.write_configuration()
    thread = world.pause()
    world.run()
    return thread


@pytest.mark.parametrize("first", ["lead", "director", "the guard"])
@pytest.mark.slow_after_first
def test_nobody_approves_twice_in_one_run_under_distinct(team, world, two_stages, first):
    world.answer(two_stages, actor="lead@example.com") if first == "the guard" else team.answer(two_stages, first)
    world.run()
    assert [team.says(two_stages, name) for name in ("lead", "director", "deputy")] == [403, 403, "under_way"]


def test_after_new_input_they_may_approve_again_and_they_may_always_reject(team, world, two_stages):
    for first, second, choice in (("deputy", "deputy", "reject"), ("auditor", "deputy", "approve")):
        for name, chosen in ((first, "approve"), (second, choice)):
            assert team.says(two_stages, name, chosen) == "under_way"
            world.run()
        world.pause(thread=two_stages), world.run()


def test_an_earlier_answer_by_nobody_known_leaves_the_approval_to_an_operator(team, world, two_stages):
    world.answer(two_stages), world.run()
    assert "not known who approved" in team.answer(two_stages, "deputy").json()["error"]
    assert (
        world.cli("answer", two_stages, "--choice", "approve", "--wait", world.waits(two_stages)[0].key.wait_id).code
        == 0
    )


def test_one_person_cannot_approve_two_parallel_questions_under_distinct(team, world):
    world.use(agents.siblings)
    team.configure(REMIND, rules={"distinct": True, "needs": 2, "requester": None}, graph="siblings")
    thread = world.pause()
    world.run()
    assert [team.says(thread, "lead", wait_id=wait.key.wait_id) for wait in world.waits(thread)] == ["counted", 403]


@pytest.mark.parametrize(
    ("verdict", "status", "error"),
    [
        ("Your limit is 500.", 403, "Your limit is 500."),
        (False, 403, "not authorized"),
        (None, 503, "cannot be checked"),
        (1, 503, "cannot be checked"),
        (OSError("a secret"), 503, "cannot be checked"),
        (True, 200, ""),
    ],
)
@pytest.mark.slow_after_first
def test_only_a_yes_from_authorize_lets_an_answer_through(team, world, monkeypatch, logged, verdict, status, error):
    monkeypatch.setattr(lookups, "verdict", verdict), monkeypatch.setattr(lookups, "asked", [])
    team.configure(REMIND)
    world.settings["people"]["authorize"] = "tests.people.lookups:authorize"
    world.write_configuration()
    reply = team.answer(thread := team.ask(), "lead", "change", input={"amount": 900, "why": "less"})
    assert (reply.status_code, error in reply.text, len(world.decisions(thread))) == (status, True, verdict is True)
    ((person, wait, choice, inputs),) = lookups.asked
    assert (person, choice, inputs["amount"], wait.thread_id, wait["payload"]["iban"]) == (
        "lead",
        "change",
        900,
        thread,
        "never-shown",
    )
    assert "a secret" not in str(logged())


@pytest.mark.parametrize(
    ("limit", "amount", "error"),
    [
        (1200, 1200.01, "at most 1200"),
        (1200, -1, "at least 0"),
        ("a lot", 1, "bound is not known"),
        (None, 1, "bound is not known"),
        (1200, 1.125, None),
        ("1200", 1200, None),
    ],
)
@pytest.mark.slow_after_first
def test_a_typed_number_has_to_be_within_its_bounds(team, office, limit, amount, error):
    ask = {"amount": {"kind": "number", "min": 0, "max": "{{ payload.limit }}"}}
    team.configure(REMIND, rules={"choices": {"edit": {"ask": ask, "answer": "{{ input.amount }}"}}})
    reply = team.answer(thread := team.ask(limit=limit), "lead", "edit", input={"amount": amount})
    assert (reply.status_code, (error or "") in reply.text, office.answers(thread)) == (
        (400, True, []) if error else (200, True, [amount])
    )


@pytest.mark.parametrize("change", ["reassigned", "another assignee", "out of the group"])
@pytest.mark.slow_after_first
def test_an_approval_counts_only_while_the_wait_is_its_givers(team, world, change):
    thread = team.configure(rules={"needs": 2}).ask()
    assert team.says(thread, "lead") == "counted"
    if change == "reassigned":
        team.post("/api/reassign", thread_id=thread, to=["deputy", "auditor"], reason="a conflict of interest")
    elif change == "another assignee":
        team.configure(rules={"needs": 2, "assignee": ["deputy", "auditor"]})
    else:
        team.configure(rules={"needs": 2}, people={"finance": {"members": ["deputy", "auditor"]}})
    world.run()
    assert (team.says(thread, "deputy"), team.says(thread, "auditor")) == ("counted", "under_way")
    assert world.decisions(thread)[0].approvers == ("deputy", "auditor")


def test_an_operators_approval_counts_but_a_groups_name_gives_none(team, world, monkeypatch):
    thread = team.configure(rules={"needs": 2}).ask()
    for name, code in (("finance", 1), ("on-call", 0)):
        monkeypatch.setenv("SWEEPER_ACTOR", name)
        assert world.cli("answer", thread, "--choice", "approve").code == code
    assert team.says(thread, "lead") == "under_way"


def test_a_wait_that_needs_fewer_approvals_than_it_has_asks_for_attention(team, world):
    thread = team.configure(rules={"needs": 3}).ask()
    team.answer(thread, "lead"), team.answer(thread, "deputy")
    team.configure(rules={"needs": 2}), world.run()
    assert (world.attention(), team.says(thread, "lead")) == ({"unaddressed": 1}, "under_way")


def test_a_new_comment_on_the_same_answer_is_never_dropped(team, world):
    thread = team.configure(rules={"needs": 2}).ask()
    wait = {"wait_id": team.wait(thread)["wait_id"]}
    said = [team.says(thread, "lead", comment=text) for text in ("first", "second", "second", "")]
    said += [team.says(thread, "deputy", comment=text, **wait) for text in ("last", "last", "too late")]
    assert said == ["counted"] * 4 + ["under_way", "under_way", 409]
    assert [entry.comment for entry in world.audit(thread) if entry.via] == ["first", "second", "last"]


def test_the_approval_of_a_stand_in_who_has_since_left_no_longer_counts(team, world):
    absent = {"lead": {"away": away("director")}}
    thread = team.configure(REMIND, rules=TWO, people=absent).ask()
    assert team.says(thread, "director") == "counted"
    team.configure(REMIND, rules=TWO, people={"lead": {}, "director": {"left": True}})
    assert team.says(thread, "deputy") == "counted"
