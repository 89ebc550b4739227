"""The manual's examples run or validate, and it leaves nothing out."""

import asyncio
import json
import re
import typing
from collections import defaultdict

import httpx
import pytest
import typer.main
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel
from ruamel.yaml import YAML

from sweeper import cli
from sweeper.base import signing
from sweeper.config.loading import load
from sweeper.policy.schema import Config
from sweeper.testing import Rehearsal
from tests import agents, chat_agents
from tests.references import generated
from tests.world import ROOT, command, policy, reject

PAGES = {path.name: path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
VARIABLES = defaultdict(lambda: "http://an-address-or-a-long-secret.invalid", DATABASE_URL="host=h", SMTP_PASSWORD="p")


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.S)


PEOPLE = blocks("yaml", "people.md")[1]


@pytest.mark.parametrize(
    ("page", "text"), [(page, text) for page in PAGES for text in blocks("yaml", page)], ids=lambda v: v[:20]
)
def test_each_configuration_is_valid(page, text, tmp_path):
    (tmp_path / "people.yaml").write_text(text if (is_people := text.startswith("# people.yaml")) else PEOPLE)
    text = "people: {file: people.yaml}\n" if is_people else text
    given = YAML(typ="safe").load(text)
    missing = {"database": "database: {dsn: 'host=h'}\n", "policies": "policies: []\n"}
    (tmp_path / "s.yaml").write_text(text + "".join(line for key, line in missing.items() if key not in given))
    warnings = load(tmp_path / "s.yaml", {name: VARIABLES[name] for name in re.findall(r"\$\{(\w+)", text)}).warnings
    assert [warning for warning in warnings if "working weekends" not in warning] == []


def test_the_rehearsal_example(monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(blocks("python", "answers.md")[0], names := {})
    names["test_an_unanswered_transfer_is_not_paid"]()


def paying_after(page, name):
    """A graph with the page's first example as its node that asks."""
    exec(blocks("python", page)[0], names := {"interrupt": interrupt, "Command": Command, "END": END})
    builder = StateGraph(typing.TypedDict("Order", {"po_id": str, "amount": int, "paid": bool}))
    return builder.add_node(name, names[name]).add_node("pay", lambda _: {"paid": True}).add_edge(START, name)


def rehearsal_of(tmp_path, builder, **options):
    (path := tmp_path / "s.yaml").write_text("database: {dsn: 'host=h'}\n" + blocks("yaml", "getting-started.md")[1])
    return Rehearsal(path, builder, **options)


def test_the_answer_in_getting_started_is_a_no_for_its_node(tmp_path):
    with rehearsal_of(tmp_path, paying_after("getting-started.md", "ask")) as rehearsal:
        ignored, approved = (rehearsal.pause({"po_id": "PO-1", "amount": 900}) for _ in range(2))
        rehearsal.answer(approved, {"ok": True})
        assert rehearsal.time_out() == ["remind", "remind", "remind", "reject"]
        assert ["paid" in rehearsal.state(thread) for thread in (ignored, approved)] == [False, True]


def test_the_node_that_skips_its_question_does_not_get_to_pay(tmp_path):
    with rehearsal_of(tmp_path, paying_after("guarantees.md", "review"), context={"needs_approval": True}) as rehearsal:
        thread = rehearsal.pause({"po_id": "PO-1"})
        assert (rehearsal.time_out()[-1], rehearsal.state(thread)) == ("expire", {"po_id": "PO-1"})


def test_the_guard_examples(world):
    names = {"builder": agents.single, "saver": world.saver, "dsn": world.dsn}
    for example in (blocks("python", "getting-started.md")[1], blocks("python", "guard.md")[0]):
        exec(example, names)
    world.graph = names["graph"]
    world.configure(policy(reject()), graph="single")
    question = world.ids(thread := world.pause())["a"]
    world.advance("1h")
    status, text = names["approve"](thread, question, "somebody")
    assert (status, text.startswith("sweeper decided at 20")) == (409, True)


@pytest.mark.parametrize("is_async", [False, True])
def test_chat_while_waiting_leaves_no_tool_call_without_a_reply(world, is_async):
    exec(blocks("python", "guard.md")[1], names := {})
    middleware = [names["reply_to_dropped_calls"], HumanInTheLoopMiddleware({"pay": True})]
    agent = create_agent(chat_agents.Scripted(), [chat_agents.pay], middleware=middleware, checkpointer=InMemorySaver())
    for text in ("one two", "three"):
        call = {"messages": [("user", text)]}, world.on("t")
        history = (asyncio.run(agent.ainvoke(*call)) if is_async else agent.invoke(*call))["messages"]
    assert [message.type for message in history] == ["human", "ai", "tool", "tool", "human", "ai"]


def test_each_tenant_has_its_own_times_and_approvers(world, hook):
    settings = YAML(typ="safe").load(blocks("yaml", "how-to.md")[1])
    policies = [
        rules | {"steps": [rules["steps"][0], rules["steps"][1] | {"never_run": []}]} for rules in settings["policies"]
    ]
    world.configure(*policies, graph="anything", receivers={"app": {"webhook": hook.url}})
    for tenant in ("north", "south", "west"):
        world.ask({"type": "payment_approval", "tenant": tenant, "amount": 1}, tenant)
    world.run()
    assert sorted(event["data"]["person"] for event in hook.events) == [
        "north-approvers",
        "treasurer",
        "west-approvers",
    ]
    for time, left in (("4h", ["south", "west"]), ("20h", ["west"])):
        world.advance(time)
        assert [tenant for tenant in ("north", "south", "west") if world.waits(tenant)] == left


def test_the_endpoint_and_webhook_examples(world):
    world.ledger.migrate()
    secret, app = "whsec_c2VjcmV0", FastAPI()
    names = {"app": app, "Request": Request, "JSONResponse": JSONResponse, "secret": secret, "dsn": world.dsn}
    exec(blocks("python", "graphs.md")[1], {**names, "graph": world.use(agents.single)})
    thread = world.pause()
    data = {"thread_id": thread, "interrupt_id": world.ids(thread)["a"], "ordinal": 0, "answer": "no"}
    body = json.dumps({"type": "sweeper.resume", "data": data}).encode()
    headers = signing.headers("id", body, secret)
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://in-process")
    assert asyncio.run(client.post("/sla/resume", content=body, headers=headers)).status_code == 200
    assert world.effects(thread) == ["a=no", "after"]
    exec(blocks("python", "notices.md")[0], names := {"secret": secret, "body": body, "headers": headers})
    assert names["event"]["data"] == data


def keys(kind):
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield field.alias or name
            yield from keys(field.annotation)
    for argument in typing.get_args(kind):
        yield from keys(argument)


def test_what_is_made_from_the_code_is_current():
    assert [path.name for path, text in generated() if path.read_text() != text] == []


def test_every_key_flag_and_alert_is_described():
    assert [key for key in keys(Config) if not re.search(rf"[`.]{key}[`.]", PAGES["configuration.md"])] == []
    grouped = re.findall(r"^  ([a-z]+)  ", command("--help").out, re.M)
    assert sorted(grouped) == sorted(cli.COMMANDS)
    for name in cli.COMMANDS:
        known = typer.main.get_command(cli.app).get_command(None, name)
        (row,) = [
            line for line in PAGES["commands.md"].splitlines() if line.startswith("|") and f"`sweeper {name}" in line
        ]
        flags = {flag for option in known.params for flag in option.opts if flag.startswith("--")} - {
            "--config",
            "--interrupt",
        }
        assert {flag for flag in flags if flag not in row} == set()
    alerts = re.findall(r"alert: (\w+)", (ROOT / "deploy/prometheus/alerts.yaml").read_text())
    metrics = re.findall(r'"(sweeper_[a-z_]+)"', (ROOT / "sweeper/engine/metrics.py").read_text())
    assert [name for name in alerts if f"`{name}`" not in PAGES["runbook.md"]] == []
    assert [name for name in metrics if f"`{name}" not in PAGES["monitoring.md"]] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = ROOT if (ROOT / page).exists() else ROOT / "docs"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = folder / (target or page)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
