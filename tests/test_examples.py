"""Each example under its own policy file: a person's yes, a person's no, and a timeout."""

import importlib
import shutil
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest
from langgraph.types import Command

from graphs import expenses, refunds, transfer
from sweeper.testing import Rehearsal
from tests.servers import eventually, free_port
from tests.world import ROOT, Daemon

INPUTS = {
    "transfer": {"amount": 900, "payee": "ACCT-1"},
    "purchase": {"po_id": "PO-1", "amount": 900},
    "form": {},
    "review": {"topic": "a refund"},
}
EXAMPLES = ROOT / "policies/examples.yaml"


@pytest.fixture
def examples(world, hook, monkeypatch):
    monkeypatch.setenv("APPROVERS_URL", hook.url.replace("http:", "json:"))
    monkeypatch.setenv("DATABASE_URL", world.dsn)
    world.path = EXAMPLES
    return world


def reply(world, thread, ok, index=0):
    wait = world.waits(thread)[index]
    world.graph.invoke(Command(resume={wait.interrupt_id: {**wait.payload, "ok": ok, "value": "v"}}), world.on(thread))


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.slow_after_first
def test_yes_no_and_timeout(examples, name):
    world = examples
    world.use(importlib.import_module(f"graphs.{name}").builder, guarded=True)
    yes, no, silent, halfway = (world.pause(INPUTS[name]) for _ in range(4))
    while world.waits(yes):
        reply(world, yes, True)
    reply(world, no, False)
    reply(world, halfway, True)
    world.advance("14d")
    second = "timed_out" if name in ("purchase", "form") else "approved"
    assert [world.state(t)["outcome"] for t in (yes, no, silent, halfway)] == [
        "approved",
        "declined",
        "timed_out",
        second,
    ]
    assert world.attention() == {}


def test_an_answer_for_another_stage_or_order_does_not_approve_a_purchase():
    for wrong in ({"type": "payment_approval"}, {"po_id": "PO-2"}):
        with Rehearsal(EXAMPLES, name="purchase") as rehearsal:
            thread = rehearsal.pause(INPUTS["purchase"])
            rehearsal.answer(thread, {**rehearsal.questions(thread)[0], "ok": True, **wrong})
            assert rehearsal.state(thread)["outcome"] == "declined"


def test_expenses_answered_in_part(examples):
    world = examples
    world.use(expenses.builder, guarded=True)
    thread = world.pause({"lines": [{"item": item, "amount": 10} for item in "abc"]})
    reply(world, thread, True), reply(world, thread, False)
    world.advance("7d")
    state = world.state(thread)
    assert (sorted(state["outcomes"].values()), state["reimbursed"]) == (["approved", "declined", "timed_out"], 10)


def test_refunds_behind_a_breakpoint(examples):
    world = examples
    world.graph = world.guard(refunds.build(world.saver))
    yes, no, silent = (world.pause({"messages": [("user", "order-1")]}) for _ in range(3))
    world.graph.invoke(None, world.on(yes))
    refusal = {"role": "tool", "tool_call_id": "call-1", "content": "No."}
    world.graph.invoke(None, world.graph.update_state(world.on(no), {"messages": [refusal]}, as_node="tools"))
    world.advance("24h")
    assert [world.state(thread)["messages"][2].content for thread in (yes, no, silent)] == [
        "refunded order-1",
        "No.",
        "Not refunded: nobody approved it in time.",
    ]
    assert world.graph.get_state(world.on(silent)).next == ()


@pytest.mark.parametrize(
    ("level", "actions", "outcome"),
    [
        ("low", ["remind", "approve"], "approved"),
        ("medium", ["remind"] * 2, None),
        ("high", ["escalate", "reject"], "timed_out"),
        (None, ["escalate", "reject"], "timed_out"),
    ],
)
def test_tiered_autonomy(level, actions, outcome):
    with Rehearsal(ROOT / "policies/tiered.yaml", transfer.builder) as rehearsal:
        thread = rehearsal.pause({**INPUTS["transfer"], "risk_level": level})
        assert (rehearsal.advance("8h"), rehearsal.state(thread).get("outcome")) == (actions, outcome)


def test_the_deep_agents_subagent_is_rejected():
    with Rehearsal(ROOT / "policies/subagents.yaml") as rehearsal:
        paid, ignored = (rehearsal.pause({"messages": [("user", "INV-1")]}) for _ in range(2))
        rehearsal.answer(paid, {"decisions": [{"type": "approve"}]})
        assert rehearsal.time_out() == ["remind", "reject"]
        endings = [rehearsal.state(thread)["messages"][-1].content for thread in (paid, ignored)]
        assert endings == ["paid INV-1", "not paid: it was not approved"]


def test_a_rehearsal_closes_a_breakpoint():
    with Rehearsal(EXAMPLES, name="refunds") as rehearsal:
        thread = rehearsal.pause({"messages": [("user", "order-1")]})
        assert (rehearsal.time_out(), rehearsal.questions(thread)) == (["remind", "expire"], [])
        assert rehearsal.state(thread)["messages"][-1].status == "error"


@pytest.mark.slow
def test_two_people_approve_a_transfer_in_an_app_of_the_users_own(world, monkeypatch):
    listen, port = f"127.0.0.1:{free_port()}", free_port()
    variables = {"DATABASE_URL": world.dsn, "SWEEPER_LISTEN": listen, "SWEEPER_URL": f"http://{listen}"}
    variables |= {"APP_URL": f"http://127.0.0.1:{port}", "APP_KEY": "k" * 32, "EVENT_SECRET": "s", "NO_PROXY": "*"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    shutil.copytree(ROOT / "policies/people", world.folder / "people")
    shutil.copy(ROOT / "policies/team.yaml", world.path)
    service = subprocess.Popen(
        [sys.executable, "-m", "uvicorn", "graphs.approvals_app:app", f"--port={port}"], cwd=ROOT
    )
    world.callback(service.wait), world.callback(service.kill)
    world.enter_context(Daemon(world.path, cwd=ROOT)).ready()
    app = world.enter_context(httpx.Client(base_url=variables["APP_URL"], trust_env=False, timeout=60))

    def listed(user):
        with suppress(httpx.TransportError):
            return app.get("/approvals", headers={"x-user": user}).json()

    def approve(user, item):
        path = f"/approvals/{item['thread_id']}/{item['wait_id']}"
        return app.post(path, json={"choice": "approve", "digest": item["digest"]}, headers={"x-user": user})

    def summary(name="summary"):
        return app.get(f"/transfers/{item['thread_id']}", headers={"x-user": "auditor"}).json().get(name)

    eventually(lambda: listed("controller") == [])
    app.post("/transfers", json={"amount": 72000, "payee": "ACCT-1"}, headers={"x-user": "auditor"}).raise_for_status()
    (item,) = eventually(lambda: listed("controller"))
    assert (item["shown"]["payload.amount"], listed("auditor"), approve("auditor", item).status_code) == (
        72000,
        [],
        403,
    )
    assert (approve("controller", item).json()["status"], summary()) == ("counted", None)
    assert [given["person"] for given in listed("treasurer")[0]["approvals"]] == ["controller"]
    assert approve("treasurer", item).status_code == 200
    assert eventually(summary) == "paid 72000 to ACCT-1"
    eventually(lambda: (listed("controller"), summary("approval")) == ([], "sweeper.ended"))
    assert app.post("/events", json={}).status_code == 401
