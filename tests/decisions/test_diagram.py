"""The diagram in the docstring of `sweeper.decisions` is the one place that says how a decision moves."""

import inspect
import re

from sweeper import decisions
from sweeper.decisions import transitions
from sweeper.ledger.records import SQL, DecisionState
from tests.world import ROOT


def test_the_diagram_names_every_transition_and_every_state():
    functions = {
        name
        for name, function in inspect.getmembers(transitions, inspect.isfunction)
        if function.__module__ == transitions.__name__ and not name.startswith("_")
    }
    arrows = set(re.findall(r"--(\w+)-->", decisions.__doc__))
    assert arrows == functions - {
        "unbind",
        "flag_double_outcome",
        "note_question",
        "claim",
        "drop_claims",
    }  # which move no state
    assert set(re.findall(r"--> ([A-Z]+)", decisions.__doc__)) == DecisionState.__members__.keys() - {"DAMAGED"}


def test_only_the_transitions_write_decisions():
    callers = [path.name for path in (ROOT / "sweeper").rglob("*.py") if "decisions.write" in path.read_text()]
    assert callers == ["transitions.py"]
    moving = {name for name, text in SQL.items() if re.search(r"(INTO|DELETE FROM) decisions|SET state =", text)}
    assert moving == {
        "add_decisions",
        "queue_answer",
        "insert_decisions",
        "start_runs",
        "move_decisions",
        "end_guarded_run",
        "delete_timeouts",
        "prune",
        "forget",
    }
