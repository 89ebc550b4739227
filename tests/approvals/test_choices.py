"""What can be chosen and typed, and what the agent gets."""

import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeper.base.errors import BadInput, ConfigError
from sweeper.config.loading import load
from sweeper.policy.inputs import Input
from tests import chat_agents
from tests.people.office import said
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
        ("per_call", "A1", "approve", {}, ["A1"]),
        ("editable", "A1 B2", "edit", {"input.2.invoice": "C3"}, ["A1", "C3"]),
        ("editable_per_call", "A1", "edit", {"input.invoice": "C3"}, ["C3"]),
    ],
)
@pytest.mark.slow_after_first
def test_the_langchain_preset(office, world, factory, invoices, choice, typed, paid):
    thread = chat(office, factory, invoices)
    page = office.open(office.link())
    assert buttons(page) == ["approve", "reject", *(["edit"] if typed else [])]
    assert all(invoice in said(page) for invoice in invoices.split())
    assert office.post(office.link(), choice, comment="not this month", **typed).status_code == 200
    world.run()
    assert (sorted(world.effects(thread)), world.story()[-1]) == ([f"paid {name}" for name in paid], "answer done")
    assert ("not this month" in world.state(thread)["messages"][2].content) == (choice == "reject")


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


@given(st.recursive(st.none() | st.booleans() | st.integers(-99, 99) | st.text(), st.lists, max_leaves=4))
@pytest.mark.slow
def test_an_argument_that_is_left_as_it_was_shown_keeps_its_value(value):
    item = Input.to_edit("n", value)
    assert item.read(re.sub(r"\r\n|\r|\n", "\r\n", item.shown)) == item.read(None) == value


@pytest.mark.parametrize(
    ("kind", "typed"),
    [
        *(("number", text) for text in ("1,200", "1.200", "1 200", "$5", "inf", "1e999", "0.12345678901234567891")),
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
        ("people: {file: people.yaml}\npolicies: []", "a: {away: {from: 2030-02-01, until: 2030-01-01}}", "last day"),
    ],
)
def test_a_fault_in_the_files_is_named(tmp_path, text, people, cause):
    (tmp_path / "s.yaml").write_text(f"database: {{dsn: 'host=h'}}\n{text}")
    (tmp_path / "people.yaml").write_text(people)
    with pytest.raises(ConfigError, match=re.escape(cause)):
        load(tmp_path / "s.yaml")


@pytest.mark.parametrize(("people", "warning"), [("", "lists nobody"), ("lead: {manager: boss}", "has no entry")])
def test_a_people_file_that_is_valid_but_doubtful_gets_a_warning(tmp_path, people, warning):
    (tmp_path / "people.yaml").write_text(people)
    (path := tmp_path / "sweeper.yaml").write_text(
        "database: {dsn: dbname=x}\npeople: {file: people.yaml}\npolicies: []"
    )
    assert [line for line in load(path).warnings if warning in line]
