"""docs/tutorial.md, followed as it is written, but on free ports and with the clock moved in place of waiting."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.servers import eventually, free_port
from tests.test_manual import blocks


@pytest.mark.slow
def test_the_tutorial_leads_to_a_paid_invoice_and_a_rejected_one(world):
    app, page = str(free_port()), str(free_port())
    environment = os.environ | {
        "DATABASE_URL": world.dsn,
        "LINK_SECRET": "s" * 32,
        "PAGE_TOKEN": "t",
        "NO_PROXY": "127.0.0.1",
    }
    options = {"cwd": world.folder, "env": environment | {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}}

    def here(text):
        return text.replace("8000", app).replace("9464", page)

    def run(script):
        done = subprocess.run(["sh", "-ec", here(script)], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start(script):
        process = world.enter_context(subprocess.Popen(["sh", "-c", f"exec {here(script)}"], **options))
        world.callback(process.terminate)

    texts = [*blocks("python", "tutorial.md"), *blocks("yaml", "tutorial.md")]
    for name, text in zip(("agent.py", "app.py", "sweeper.yaml"), texts, strict=True):
        (world.folder / name).write_text(here(text))
    serve, find, check, sweep, inbox, first, submit, second = blocks("sh", "tutorial.md")

    start(serve)
    eventually(lambda: run(f"{inbox.strip()} || true"))
    assert all(text in run(find) for text in ("Waiting for approval.", "INV-1   tool_approval"))
    assert "reject" in run(check)
    start(sweep)
    (reminder,) = eventually(lambda: json.loads(run(inbox)))
    assert reminder["to"] == "finance-lead@example.com"
    with httpx.Client(trust_env=False, timeout=60) as browser:
        assert "INV-1" in browser.get(reminder["link"]).text
        assert browser.post(reminder["link"], data={"choice": "approve"}).status_code == 200
    assert (
        eventually(lambda: "Waiting" not in (said := run(first)) and said)
        == '"Paid INV-1 from the account of north-branch."'
    )

    run(submit)
    eventually(lambda: len(json.loads(run(inbox))) == 2)
    world.move_clock("2m")
    eventually(lambda: "reject done" in world.story("INV-2"))
    said = run(second)
    assert ("timed out" in said.partition("\n")[0], "Paid" in said) == (True, False), said
    assert [(row["met"], row["timed_out"]) for row in json.loads(run("sweeper report --json"))] == [(1, 1)]
