import json
import os
import subprocess
import sys

import httpx
import pytest
from langgraph.types import Command
from standardwebhooks import Webhook

from sweeper import handle_resume
from sweeper.base import signing
from sweeper.runners import route
from tests import agents
from tests.servers import eventually, free_port
from tests.world import NO, ROOT, policy, reject

SECRET = "whsec_" + "c2VjcmV0" * 4


def ours(world):
    def reply(body, headers):
        status, content = handle_resume(world.graph, body, headers, secret=SECRET, ledger_dsn=world.dsn)
        return status, {}, json.dumps(content).encode()

    return reply


def over(world, hook, *steps, **more):
    world.configure(policy(*steps, **more), graph={"url": hook.url, "secret": SECRET})


@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.slow_after_first
def test_our_route_runs_the_protocol_and_a_replay_changes_nothing(world, hook, guarded):
    world.use(agents.form, guarded=guarded)
    hook.reply = ours(world)
    over(world, hook, reject(update={"note": "late"}), match={"payload.q": "q2"})
    thread = world.pause()
    world.answer(thread)
    question = world.ids(thread)["q2"]
    world.advance("1h")
    (request,) = hook.requests
    event = Webhook(SECRET).verify(request.body, request.headers)
    expected = {
        "thread_id": thread,
        "interrupt_id": question,
        "ordinal": 1,
        "answer": NO,
        "update": {"note": "late"},
        "never_run": [],
    }
    assert (event["type"], event["data"].items() >= expected.items()) == ("sweeper.resume", True)
    assert hook.reply(request.body, request.headers)[0] == 200
    assert (list(world.ids(thread)), world.story()[-1]) == (["q3"], "reject done")


def test_a_trip_and_a_close_work_over_http(world, hook):
    world.use(agents.truthy, guarded=True)
    hook.reply = ours(world)
    world.configure(
        policy({"after": "1h", "action": "expire", "close": True}, name="c", match={"thread_id": "closed"}),
        policy(reject(never_run=["pay"])),
        graph={"url": hook.url, "secret": SECRET},
    )
    tripped, closed = world.pause(), world.pause(thread="closed")
    world.advance("1h")
    assert (world.story(tripped), world.story(closed)) == (["reject tripped"], ["expire done"])
    assert (world.attention(), hook.kinds) == ({"tripped": 1, "halted": 1}, ["close"])
    assert world.graph.invoke(None, world.on(tripped))["__interrupt__"]
    assert world.effects(tripped) == world.effects(closed) == []


def test_the_route_refuses_what_is_not_the_daemons(world):
    world.use(agents.single)
    thread = world.pause()
    data = {"thread_id": thread, "interrupt_id": world.ids(thread)["a"], "ordinal": 0, "answer": "yes"}
    body = json.dumps({"type": "sweeper.resume", "data": data}).encode()

    def status(body, headers=None):
        headers = signing.headers("id", body, SECRET) if headers is None else headers
        return handle_resume(world.graph, body, headers, secret=SECRET, ledger_dsn=world.dsn)[0]

    assert status(body) == 422  # there is no ledger, so it cannot be the daemon's
    world.ledger.migrate()
    assert status(body, {}) == status(body, signing.headers("id", body, "another")) == 401
    assert status(body, {**signing.headers("id", body, SECRET), "webhook-timestamp": "1"}) == 401
    assert status(b"[]") == status(b"\xff") == status(body.replace(b"resume", b"remind")) == 400
    assert status(b" " * (5 << 20)) == 413
    assert status(body.replace(thread.encode(), b"nobody")) == 409
    assert world.effects(thread) == []


def test_a_foreign_route_is_believed_only_when_the_tables_agree(world, hook, monkeypatch):
    monkeypatch.setattr(route, "PATIENCE", 0.1)
    world.use(agents.single)
    over(world, hook, reject())
    thread = world.pause()
    world.advance("1h")
    assert (world.story(), world.attention()) == (["reject failed"], {"stuck": 1})

    def resume_then_fail(body, headers):
        data = json.loads(body)["data"]
        world.graph.invoke(Command(resume={data["interrupt_id"]: data["answer"]}), world.on(data["thread_id"]))
        return 502

    hook.reply = resume_then_fail
    world.advance("1m")
    world.advance("1h")
    assert (world.story(), world.effects(thread)) == (["reject failed", "reject done"], ["a=timeout", "after"])
    assert len({request.headers["webhook-id"] for request in hook.requests}) == 1


def test_a_persons_answer_after_a_failed_post_is_not_taken_for_ours(world, hook):
    world.use(agents.single)
    hook.reply = lambda *_: 503
    over(world, hook, reject())
    thread = world.pause()
    world.advance("1h")
    world.answer(thread)
    world.advance("1m")
    assert (world.story(), len(hook.requests), world.rows(thread)) == (["reject refused", "answer answered"], 1, ())


@pytest.mark.slow
def test_the_example_service(world):
    port = free_port()
    environment = {"DATABASE_URL": world.dsn, "RESUME_SECRET": SECRET, "MANAGER_TOKEN": "m", "FINANCE_TOKEN": "f"}
    command = [sys.executable, "-m", "uvicorn", "graphs.service:app", "--port", str(port), "--log-level", "warning"]
    service = subprocess.Popen(command, cwd=ROOT, env={**os.environ, **environment})
    world.callback(service.wait)
    world.callback(service.terminate)
    client = world.enter_context(
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", transport=httpx.HTTPTransport(retries=8), timeout=30, trust_env=False
        )
    )

    def call(token, path, body=None):
        return client.request("POST" if body else "GET", path, json=body, headers={"authorization": f"Bearer {token}"})

    def route(purchase):
        return f"/purchases/{purchase['thread_id']}/questions/{next(iter(purchase['questions']))}"

    answer = {"type": "{{ type }}", "po_id": "{{ payload.po_id }}", **NO}
    world.configure(
        policy(reject(answer=answer, never_run=["pay"])),
        graph={"url": f"http://127.0.0.1:{port}/sla/resume", "secret": SECRET},
    )
    world.cli("migrate")
    paid, declined, ignored = (call("m", "/purchases", {"po_id": f"PO-{n}", "amount": 5}).json() for n in range(3))
    assert [call(token, route(paid), {"ok": True}).status_code for token in ("x", "f")] == [401, 403]
    assert (
        call("f", route(call("m", route(paid), {"ok": True}).json()), {"ok": True}).json()["summary"]
        == "paid 5 for PO-0"
    )
    assert call("m", route(declined), {"ok": False}).json()["outcome"] == "declined"
    world.advance("1h")
    assert eventually(lambda: call("m", f"/purchases/{ignored['thread_id']}").json().get("outcome")) == "timed_out"
    assert call("m", route(ignored), {"ok": True}).status_code == 409
    assert [entry.actor for entry in world.audit()] == ["manager", "finance", "manager", "sweeper"]
