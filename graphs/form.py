"""A form of three questions in one node. Each has its own clock, and a no or a timeout ends the form."""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from graphs.verdict import Outcome, verdict

FIELDS = ("company", "tax_number", "iban")


class Form(TypedDict, total=False):
    values: dict[str, str]
    outcome: Outcome


def fill(state: Form) -> Form:
    values = {}
    for field in FIELDS:
        answer = interrupt({"type": "form_question", "field": field})
        if (outcome := verdict(answer, type="form_question")) != "approved":
            return {"values": values, "outcome": outcome}
        values[field] = answer.get("value", "")
    return {"values": values, "outcome": "approved"}


builder = StateGraph(Form).add_node(fill).add_edge(START, "fill")
