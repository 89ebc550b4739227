"""Fills a ledger under release 1.1, with that release's test helpers. Each thread is named for what it holds.

    python old_office.py DSN FOLDER

It prints a personal link that it has sent.
"""

import subprocess
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from langgraph.types import Command

from sweeper.engine import attempt_rules, retention
from sweeper.web import deciding
from tests.people.office import Office
from tests.servers import Receiver
from tests.world import World, reject, remind

DYING = """
from tests.world import *
world = World(sys.argv[1], Path(sys.argv[2]))
world.use(agents.gated, guarded=True)
world.answer("guarded and died", "a", actor="lead")
"""
deciding.OUTCOME_SECONDS = retention.LINGER = 0
attempt_rules.backoff = lambda *_: timedelta(minutes=30)

with World(sys.argv[1], Path(sys.argv[2])) as world, Receiver() as hook:
    steps = remind("0s", notify="out", to="assignee"), reject("30d", never_run=["pay"])
    sections = {"resume": {"max_attempts": 2}, "retention": {"threads": "finished", "after": "1d"}}
    http = {"link_secret": "a-secret-for-tests-that-is-long-enough"}  # today's tests/people/office.py has the same
    office = Office(world, hook).for_graph("gated", *steps, guarded=True, http=http, **sections)

    def asked(thread):
        world.pause(thread=thread)
        world.run()
        return thread

    def click(thread, choice="approve"):
        assert office.post(office.link(thread=asked(thread)), choice, comment="as agreed").status_code == 200

    world.answer(asked("pruned"), "a")
    world.run(), world.backdate("pruned", "2d")
    assert world.cli("prune").code == 0
    assert world.cli("hold", asked("held"), "--for", "90d", "--reason", "a dispute").code == 0
    assert world.cli("extend", asked("extended"), "--by", "60d", "--reason", "a holiday").code == 0
    assert world.cli("reassign", asked("reassigned"), "--to", "deputy", "--reason", "a holiday").code == 0
    world.pause(thread=asked("replaced"), actor="customer")
    world.answer(asked("guarded"), "a", actor="lead")
    with world.fault("raise-a=yes"), suppress(ValueError):
        world.answer(asked("guarded and failed"), "a", actor="lead")
    asked("guarded and died")
    with world.fault("crash-a=yes"):
        subprocess.run([sys.executable, "-c", DYING, *sys.argv[1:]])
    assert world.cli("answer", asked("taken"), "--value", '"a \\u0000 b"').code == 0
    click("superseded")
    world.use(world.graph.builder).invoke(Command(resume="no"), world.on("superseded"))
    world.use(world.graph.builder, guarded=True)
    with world.fault("raise-a=yes"):
        click("given up")
        world.run()
        world.engine.prepare(), world.run()  # a start ends the pause before the second attempt
    for thread, fault in (("failed", "raise-a=yes"), ("crashed", "crash-a=yes"), ("failed later", "raise-pay")):
        click(thread)
        with world.fault(fault):
            world.run()
    asked("open")
    link = office.link(thread="open")
    for thread in ("queued", "queued no"):
        asked(thread)
    hook.reply = lambda *_: 500
    asked("unsent")
    for thread, choice in (("queued", "approve"), ("queued no", "reject")):
        assert office.post(office.link(thread=thread), choice).status_code == 200
    print("\n" + link)
