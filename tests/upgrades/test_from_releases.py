"""Upgrading from what the earlier releases really run and write."""

import json
import subprocess
from urllib.parse import urlsplit

import pytest
from langgraph.types import Command

from sweeper import AlreadyDecided, GuardUnavailable, guard
from sweeper.base.model import Order
from sweeper.base.signing import headers
from sweeper.decisions.resume_message import encode
from tests import agents
from tests.servers import eventually
from tests.upgrades.old_service import SECRET
from tests.world import policy, reject, remind

KEPT = "SELECT thread_id, since, deadline, sent, {}, reassigned_at, extended_to FROM {} ORDER BY 1"


@pytest.mark.slow
@pytest.mark.parametrize("release", ["1.1"], indirect=True)
def test_a_ledger_of_1_1_with_an_answer_in_each_state_migrates_and_finishes_its_work(world, office, hook, release):
    def everything(waits, endings="endings"):
        tables = ("audit", endings, "notices", "trash")
        holds = world.sql("SELECT thread_id, hold_until, hold_covers FROM sweeper.threads ORDER BY 1")
        return (
            holds,
            world.sql(KEPT.format("assignees[1]" if endings == "endings" else "assignee", waits)),
            *(world.sql(f"SELECT jsonb_strip_nulls(to_jsonb(t) - 'searched') FROM sweeper.{t} t") for t in tables),
        )

    def story(thread):
        return [(e.outcome, e.actor) for e in world.audit(thread) if e.action == "answer" and e.outcome != "failed"]

    wrote = subprocess.run(release.command("old_office.py", world.dsn, world.folder), **release.process, stdout=-1)
    assert wrote.returncode == 0
    before = everything(
        "sweeper.waits LEFT JOIN sweeper.wait_details USING (thread_id, interrupt_id, ordinal)", "closings"
    )
    world.graph = guard(agents.gated.compile(checkpointer=world.saver), world.dsn, wait=0)
    with pytest.raises(GuardUnavailable, match=r"has format 2, and this release needs 3; run `sweeper migrate`"):
        world.answer("open")
    world.pause(thread="new input passes")

    assert "went from format 2 to format 3" in world.cli("migrate").out
    assert everything("sweeper.waits") == before
    decided = world.sql("SELECT thread_id, author, via, actor, means, state FROM sweeper.decisions")
    assert {thread: rest for thread, *rest in decided} == {
        "pruned": ["person", "guard", None, "other", "taken"],
        "guarded": ["person", "guard", "lead", "other", "taken"],
        "guarded and failed": ["person", "guard", "lead", "other", "failed"],
        "guarded and died": ["person", "guard", "lead", "other", "running"],
        "taken": ["person", "command", story("taken")[0][1], "other", "taken"],
        "superseded": ["person", "link", "lead", "approve", "superseded"],
        "given up": ["person", "link", "lead", "approve", "failed"],
        "failed": ["person", "link", "lead", "approve", "failed"],
        "crashed": ["person", "link", "lead", "approve", "running"],
        "failed later": ["person", "link", "lead", "approve", "running"],
        "queued": ["person", "link", "lead", "approve", "queued"],
        "queued no": ["person", "link", "lead", "reject", "queued"],
    }
    standing = ("guarded and failed", "guarded and died", "given up", "failed", "crashed", "failed later", "queued")
    for thread in standing:
        with pytest.raises(AlreadyDecided, match="answered by lead"):
            world.answer(thread, value="no")
    replaced = world.sql("SELECT interrupt_id FROM sweeper.claims")[0][0]
    with pytest.raises(AlreadyDecided, match="replaced with new input by customer"):
        world.graph.invoke(Command(resume={replaced: "yes"}), world.on("replaced"))

    steps = remind("0s", notify="out", to="assignee"), reject("30d", never_run=["pay"])
    office.for_graph("gated", *steps, guarded=True, resume={"max_attempts": 2})
    assert office.post(office.url + urlsplit(wrote.stdout.decode().split()[-1]).path).status_code == 200
    world.advance("1h")
    for thread in ("open", "queued", "failed", "crashed", "failed later"):
        assert (world.state(thread)["log"], story(thread)) == (
            ["a=yes", "pay"],
            [("answered", "lead"), ("done", "lead")],
        )
    assert (world.effects("queued no"), story("queued no")[-1]) == (["a=no"], ("tripped", "lead"))
    with pytest.raises(AlreadyDecided, match="answered by lead"):
        world.answer("queued no")
    assert (world.effects("given up"), world.rows("given up")[0].setback.cause) == (["a=yes"] * 2, "unfinished")
    assert "will run" in world.cli("retry", "given up").out
    world.answer("guarded and died", "a")
    world.run()
    assert world.state("given up")["log"] == world.state("guarded and died")["log"] == ["a=yes", "pay"]
    assert "unsent" in {event["data"]["thread_id"] for event in hook.events}
    assert (world.cli("prune", "--restore", "pruned").code, world.state("pruned")["log"]) == (0, ["a=yes", "pay"])
    world.advance("31d")
    timed_out = {entry.thread_id for entry in world.audit() if entry.action == "reject"}
    assert (timed_out & {"held", "extended"}, bool(timed_out)) == (set(), True)


@pytest.mark.slow
def test_an_earlier_release_that_is_still_running_decides_nothing_more(world, release):
    world.use(agents.two_stages)
    service = release.service(world)
    world.configure(
        policy(reject()), graph="two_stages", bare=True, http={"listen": "127.0.0.1:0"}, scan={"every": "200ms"}
    )
    old = release.daemon(world).ready()
    before, after, posted = (world.pause() for _ in range(3))
    assert service.invoke(before, "yes") == "ran"
    eventually(lambda: len(world.sql("SELECT 1 FROM sweeper.waits")) == 3)

    world.ledger.migrate()
    world.move_clock("2h")
    world.sql("UPDATE sweeper.waits SET final_due = '2000-01-01'; UPDATE sweeper.threads SET due = '2000-01-01'")
    for resume in ("yes", {world.ids(after)["manager"]: "yes"}):
        assert service.invoke(after, resume) == "GuardUnavailable"
    body = encode(Order(*world.waits(posted)[0].key, "reject", "p", answer="no"))
    reply = service._client.post("/resume", content=body, headers=headers("id", body, SECRET))
    assert (reply.status_code, "upgrade" in json.dumps(reply.json())) == (422, True)
    assert eventually(lambda: old.logged("dispatch failed"))
    assert eventually(lambda: [line for line in old.logged("sweep failed") if "upgrade" in line["error"]])
    assert (service.invoke(after), service.invoke("fresh")) == ("ran", "ran")
    assert (world.effects(after), world.effects(posted), world.ledger.version()) == ([], [], 3)
