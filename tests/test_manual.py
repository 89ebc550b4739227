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

PAGES = {path.name: path.read_text() for path in [*ROOT.glob("docs/*.md"), *ROOT.glob("*.md")]}
PAGES["docs/README.md"] = (ROOT / "docs/README.md").read_text()
VARIABLES = defaultdict(
    lambda: "http://an-address-or-a-long-secret.invalid", DATABASE_URL="host=h", LEDGER_URL="host=h", SMTP_PASSWORD="p"
)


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
    missing = {  # what a short example leaves out
        "database": "database: {dsn: 'host=h'}\n",
        "policies": "policies: []\n",
        "graphs": "graphs: {agent: {import: 'my_agent:graph'}}\n",
        "receivers": "receivers: {approvers: {webhook: 'http://a.invalid'}}\n",
    }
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
    settings = YAML(typ="safe").load(blocks("yaml", "how-to.md")[0])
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


def fields(kind, prefix=""):
    """Each key of the configuration with its path, which leaves out the names and places of entries."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield (path := prefix + (field.alias or name)), field
            yield from fields(field.annotation, f"{path}.")
    for argument in typing.get_args(kind):
        yield from fields(argument, prefix)


def rows(page):
    """The cells of each row of a table, with the names that its first cell has in backticks."""
    cells = (line.strip("| ").split(" | ") for line in PAGES[page].splitlines() if line.startswith("| `"))
    return [(re.findall(r"`([^`]+)`", row[0]), row) for row in cells]


def test_what_is_made_from_the_code_is_current():
    assert [path.name for path, text in generated() if path.read_text() != text] == []


def test_the_reference_has_every_key_with_its_default_and_no_other():
    known = dict(fields(Config))
    names = {path.rpartition(".")[2] for path in known}
    assert [name for name in names if not re.search(rf"[`.]{name}[`.]", PAGES["configuration.md"])] == []
    listed = {name: row for own, row in rows("configuration.md") for name in own}
    assert listed.keys() - {*known, *names} == set()
    plain = {path: field.default for path, field in known.items() if isinstance(field.default, str | int | float)}
    defaults = {path: listed[path][1].strip("`") for path in plain.keys() & listed.keys()}
    assert (len(defaults) > 15, defaults) == (True, {path: str(plain[path]).lower() for path in defaults})


def test_the_reference_has_every_command_with_exactly_its_flags():
    assert sorted(re.findall(r"^  ([a-z]+)  ", command("--help").out, re.M)) == sorted(cli.COMMANDS)
    usages = [(usage.split(), row) for own, row in rows("commands.md") for usage in own if usage.startswith("sweeper ")]
    listed = {words[1]: set(re.findall(r"--[a-z-]+", " ".join(row))) for words, row in usages}
    known = {name: typer.main.get_command(cli.app).get_command(None, name).params for name in cli.COMMANDS}
    flags = {name: {flag for option in known[name] for flag in option.opts if flag.startswith("--")} for name in known}
    assert listed == {name: own - {"--config", "--interrupt"} for name, own in flags.items()} | {
        "--version": {"--version"}
    }


@pytest.mark.parametrize(
    ("page", "source", "pattern"),
    [
        ("runbook.md", "deploy/prometheus/alerts.yaml", r"\bSweeper[A-Z]\w+"),
        ("monitoring.md", "sweeper/engine/metrics.py", r"\b(sweeper_[a-z_]+?)(?:_total)?\b"),
        ("api.md", "sweeper/web/openapi.yaml", r"/api/(?!openapi)\w+"),
    ],
)
def test_the_reference_has_exactly_the_alerts_metrics_and_routes(page, source, pattern):
    listed = set(re.findall(pattern, " ".join(row[0] for _, row in rows(page))))
    assert (len(listed) > 5, listed) == (True, set(re.findall(pattern, (ROOT / source).read_text())))


def test_the_index_leads_to_every_page():
    assert [path.name for path in ROOT.glob("docs/[a-z]*.md") if f"({path.name})" not in PAGES["docs/README.md"]] == []


def test_both_readmes_have_the_same_examples_and_links():
    def outline(text):
        code = [re.sub(r" *#.*", "", block) for block in re.findall(r"```.*?```", text, re.S)]
        return code, re.findall(r"\]\((?!README)([^)]+)\)", text), len(re.findall(r"^(?:## |- )", text, re.M))

    assert outline(PAGES["README.zh-CN.md"]) == outline(PAGES["README.md"])


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    own = ROOT / page if (ROOT / page).exists() else ROOT / "docs" / page
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = own.parent / target if target else own
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
