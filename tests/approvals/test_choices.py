"""What can be chosen and typed, and what the agent gets."""

import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeper.base.errors import BadInput, ConfigError
from sweeper.config.loading import load
from sweeper.graph.edited_calls import misfit
from sweeper.policy.arguments import Arguments
from sweeper.policy.inputs import Input
from tests import chat_agents
from tests.people.office import said
from tests.web.pages import Form
from tests.world import ROOT, remind


def buttons(response):
    return re.findall('<button name="choice" value="(.*?)"', response.text)


def chat(office, factory, invoices="A1"):
    world, graph = office.world, {"import": f"{ROOT}/tests/chat_agents.py:{factory}"}
    rules = {"assignee": "lead", "requester": None, "choices": "langchain", "show": []}
    office.configure(remind("0s", notify="out", to="assignee"), graph=graph, rules=rules)
    world.graph = getattr(chat_agents, factory)(world.saver)
    thread = world.pause({"messages": [("user", invoices)]})
    world.run()
    return thread


@pytest.mark.parametrize(
    ("factory", "invoices", "choice", "typed", "paid"),
    [
        ("batched", "A1 B2", "approve", {}, ["A1", "B2"]),
        ("batched", "A1 B2", "reject", {}, []),
        ("batched", "A1 B2", "edit", {"input.1": "reject"}, ["B2"]),
        ("per_call", "A1", "approve", {}, ["A1"]),
        ("editable", "A1 B2", "edit", {"input.2.invoice": "C3"}, ["A1", "C3"]),
        ("editable_per_call", "A1", "edit", {"input.invoice": "C3"}, ["C3"]),
    ],
)
@pytest.mark.slow_after_first
def test_the_langchain_preset(office, world, factory, invoices, choice, typed, paid):
    thread = chat(office, factory, invoices)
    page = office.open(office.link())
    assert buttons(page) == ["approve", "reject", *(["edit"] if typed or " " in invoices else [])]
    assert all(invoice in said(page) for invoice in invoices.split())
    assert office.post(office.link(), choice, comment="not this month", **typed).status_code == 200
    world.run()
    assert (sorted(world.effects(thread)), world.story()[-1]) == ([f"paid {name}" for name in paid], "answer done")
    assert ("not this month" in world.state(thread)["messages"][2].content) == ("A1" not in paid and "C3" not in paid)


def test_a_choice_that_the_request_does_not_allow_is_neither_shown_nor_taken(office):
    chat(office, "approve_only")
    assert buttons(office.open(office.link())) == ["approve"]
    assert [office.post(office.link(), choice).status_code for choice in ("reject", "edit")] == [400, 400]


def test_the_agent_inbox_preset(office, world):
    office.configure(rules={"assignee": "lead", "requester": "clerk", "choices": "agent_inbox"})
    request = {"action": "mail", "args": {"to": "a@example.com", "urgent": False}}
    edited = {"action": "mail", "args": {"to": "a@example.com", "urgent": True}}
    for allowed, choice, typed, expected in (
        ("accept", "approve", {}, {"type": "accept", "args": request}),
        ("ignore", "reject", {}, {"type": "ignore", "args": None}),
        ("edit", "edit", {"input.urgent": "true"}, {"type": "edit", "args": edited}),
        ("respond", "respond", {"comment": "later"}, {"type": "response", "args": "later"}),
    ):
        thread = world.ask([{"action_request": request, "config": {f"allow_{allowed}": True}}])
        link = office.signed(thread, "lead")
        assert (buttons(office.open(link)), office.post(link, choice, **typed).status_code) == ([choice], 200)
        assert office.answers(thread) == [[expected]]
    link = office.signed(world.ask({"type": "another kind"}), "lead")
    assert (buttons(office.open(link)), office.post(link).status_code) == ([], 400)


@given(st.decimals(-(10**12), 10**12, places=2))
def test_an_amount_arrives_exactly(amount):
    assert Decimal(str(Input("n", "number").read(f" {amount} "))) == amount


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers(-99, 99) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("a.1"), inner),
        max_leaves=4,
    )
)
@pytest.mark.slow
def test_an_argument_that_is_left_as_it_was_shown_keeps_its_value(value):
    arguments = Arguments({"n": value, "n.1": 7}, None)
    typed = {item.name: item.read(item.shown.replace("\n", "\r\n")) for item in arguments.fields.values()}
    assert (arguments.with_values(typed), arguments.changed(typed)) == ({"n": value, "n.1": 7}, [])


ORDERED = "[1999.0, 2, {'city': 'Ulm'}, [], None]"


def press(office, choice, **typed):
    """As a browser does, which sends every field of the page."""
    link = office.hook.events[0]["data"]["answer_url"]
    fields = Form(office.open(link)).fields | {f"input.{name}": value for name, value in typed.items()}
    return office.post(link, choice, **fields)


@pytest.mark.parametrize(
    ("factory", "calls", "typed", "ran"),
    [
        (
            "buyer",
            "2",
            {
                "1.amount": "499.50",
                "1.address.city": "Xi'an",
                "1.copies_to": "a@x.cn\r\n b@x.cn\r\n",
                "1.reference": "20261229",
            },
            ["""[499.5, 2, {'city': "Xi'an"}, ['a@x.cn', 'b@x.cn'], '20261229']""", "paid A1"],
        ),
        ("buyer", "2", {"2": "reject"}, [ORDERED]),
        ("buyer", "2", {"1": "reject", "2.invoice": "B2"}, ["paid B2"]),
        ("buyer_per_call", "1", {"reference": "7", "copies_to": '["a"]'}, ["[1999.0, 2, {'city': 'Ulm'}, ['a'], '7']"]),
    ],
)
@pytest.mark.slow_after_first
def test_each_call_is_decided_by_itself_and_gets_values_of_its_own_types(office, world, factory, calls, typed, ran):
    thread = chat(office, factory, calls)
    assert "The supplier's account is new." in said(office.open(office.link()))
    outcome = said(press(office, "edit", **typed))
    assert (outcome.count("<del>"), outcome.count(">Rejected<")) == (
        len(typed) - (no := [*typed.values()].count("reject")),
        no,
    )
    world.run()
    assert (sorted(world.effects(thread)), world.audit(thread)[-1].detail.count(",")) == (ran, len(ran) - 1)


@pytest.mark.parametrize(
    ("factory", "calls", "choice", "typed", "fault"),
    [
        ("buyer", "2", "approve", {"1.amount": "500"}, "would ignore the value given for 1.amount"),
        (
            "buyer",
            "2",
            "edit",
            {"1": "reject", "1.amount": "500"},
            "Amount was changed in an action that is to be rejected",
        ),
        ("buyer", "2", "edit", {"1": "reject", "2": "reject"}, "To reject every action"),
        ("buyer", "2", "edit", {"1.pieces": "2.5"}, "does not take the value that was given for order.pieces"),
        ("buyer_per_call", "1", "edit", {"pieces": "2.5"}, "Pieces must be a whole number"),
    ],
)
@pytest.mark.slow_after_first
def test_no_call_runs_if_a_typed_value_would_not_count(
    office, world, factory, calls, choice, typed, fault, monkeypatch
):
    monkeypatch.setattr("sweeper.web.deciding.OUTCOME_SECONDS", 60)
    thread = chat(office, factory, calls)
    with office.working():
        refused = press(office, choice, **typed)
        kept = {name: Form(refused).fields[f"input.{name}"] for name in typed}
        assert (fault in said(refused), kept, world.effects(thread)) == (True, typed, [])
        unchanged = office.post(office.hook.events[0]["data"]["answer_url"], "approve")
        assert (unchanged.status_code, ORDERED in world.effects(thread)) == (200, True)


def test_a_tool_that_cannot_be_found_keeps_its_whole_numbers(world):
    request = {"type": "tool_approval", "tool_call_id": "1", "name": "elsewhere", "args": {"pieces": 2}}
    (wait,) = world.waits(world.ask(request))
    edits = ({"type": "edit", "edited_action": {"args": {"pieces": number}}} for number in (3, 2.5))
    assert [misfit(world.graph, wait, edit) for edit in edits] == [None, "elsewhere.pieces"]


@pytest.mark.parametrize(
    ("kind", "typed"),
    [
        *(
            ("number", text)
            for text in ("1,200", "1.200", "1 2", "1,2,3", "5k", "inf", "1e999", "0.12345678901234567891")
        ),
        ("integer", "1.5"),
        ("boolean", "maybe"),
        ("json", "{'a': 1}"),
        ("json", "[" * 5000),
        ("text", " "),
    ],
    ids=lambda value: value[:20],
)
def test_what_could_be_misread_is_refused(kind, typed):
    with pytest.raises(BadInput, match="amount"):
        Input("amount", kind).read(typed)


POLICY = "graphs: {g: {import: 'a:b'}}\npolicies: [{name: p, match: {}, steps: [{after: 1h, action: remind}], %s}]"


@pytest.mark.parametrize(
    ("text", "people", "cause"),
    [
        (POLICY % "choices: langgraph", "", "langchain or agent_inbox"),
        (POLICY % "choices: {ok: {answer: '{{ input.n }}'}}", "", "add `ask"),
        (POLICY % "choices: {ok: {answer: yes}}", "", "yes"),
        (POLICY % "choices: {ok: {answr: 1}}", "", 'did you mean "answer"'),
        ("http: {user_header: X-User}\npolicies: []", "", "add a `token`"),
        ("http: {link_secret: abcdefghijklmnopqrstuvwxyz0123456789}\npolicies: []", "", "add `public_url"),
        ("http: {public_url: sla.example.com}\npolicies: []", "", "https://"),
        ("people: {file: missing.yaml}\npolicies: []", "", "missing.yaml: No such file"),
        ("people: {file: people.yaml}\npolicies: []", "a: {}\na: {}", "people.yaml:2"),
        ("people: {file: people.yaml}\npolicies: []", "Lead: {}\nlead: {}", "people.yaml:2: lead: this is the same id"),
        ("people: {file: people.yaml}\npolicies: []", "# nobody", "the file is empty"),
        ("people: {file: people.yaml}\npolicies: []", "[" * 100_000, "too deeply"),
        ("people: {file: people.yaml}\npolicies: []", "a: {away: {from: 2030-02-01, until: 2030-01-01}}", "last day"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_in_the_files_is_named(tmp_path, text, people, cause):
    (tmp_path / "s.yaml").write_text(f"database: {{dsn: 'host=h'}}\n{text}")
    (tmp_path / "people.yaml").write_text(people)
    with pytest.raises(ConfigError, match=re.escape(cause)):
        load(tmp_path / "s.yaml")


@pytest.mark.parametrize(("people", "warning"), [("lead: {manager: boss}", "has no entry")])
def test_a_people_file_that_is_valid_but_doubtful_gets_a_warning(tmp_path, people, warning):
    (tmp_path / "people.yaml").write_text(people)
    (path := tmp_path / "sweeper.yaml").write_text(
        "database: {dsn: dbname=x}\npeople: {file: people.yaml}\npolicies: []"
    )
    assert [line for line in load(path).warnings if warning in line]


def test_a_withdrawn_edit_comes_back_as_it_was_typed(office, world):
    thread = chat(office, "buyer", "2")
    press(office, "edit", **{"1.amount": "500", "1.pieces": "2.5"}), world.run()
    assert (press(office, "approve").status_code, press(office, "edit", **{"1.pieces": "3"}).status_code) == (400, 200)
    world.run()
    assert "[500.0, 3, {'city': 'Ulm'}, [], None]" in world.effects(thread)


def test_an_argument_of_an_unknown_type_takes_a_list_and_no_doubtful_amount():
    for current in (None, "1999.00"):
        with pytest.raises(BadInput, match="two ways"):
            Input("n", "text", current).read("1.200")
    assert [Input("n", "text", None).read(typed) for typed in ('["a"]', "[draft]", "12")] == [["a"], "[draft]", "12"]


def test_no_two_fields_have_one_name():
    fields = Arguments({"fee.a": {"x": 1}, "fee": {"a.x": 900}, "to": {"x": 2}}, None).fields
    assert [item.name for item in fields.values()] == ["fee.a", "fee", "to.x"]
