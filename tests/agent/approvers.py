"""A lead who says yes, and a deputy who says no."""

import subprocess
import sys

import pytest
from langgraph.types import Command

from sweeper import AlreadyDecided

BY_ID, BARE = "a", None


def die_after_answering(world, thread, label):
    script = (
        "from pathlib import PosixPath\nfrom tests.world import *\n"
        f"world = {type(world).__name__}{world.arguments!r}\n"
        f"world.use(agents.single, guarded=True); world.answer({thread!r}, {label!r}, actor='lead')"
    )
    with world.fault("crash-a=yes"):
        assert subprocess.run([sys.executable, "-c", script]).returncode == 1


def say(world, thread, resume, actor="deputy"):
    return world.graph.invoke(Command(resume=resume), world.on(thread, actor=actor))


def assert_refuses_no(world, thread, question):
    for resume in ({question: "no"}, "no"):
        with pytest.raises(AlreadyDecided, match="answered by lead") as raised:
            say(world, thread, resume)
        assert (raised.value.actor, raised.value.action, raised.value.open_ids) == ("lead", "answer", ())
