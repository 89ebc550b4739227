"""An expense report whose lines are approved in parallel. Some may be answered while others time out."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt

from graphs.verdict import Outcome, verdict


class Line(TypedDict):
    item: str
    amount: int


class Report(TypedDict, total=False):
    lines: list[Line]
    outcomes: Annotated[dict[str, Outcome], operator.or_]
    reimbursed: int


def approve(line: Line) -> Report:
    answer = interrupt({"type": "expense_approval", **line})
    return {"outcomes": {line["item"]: verdict(answer, type="expense_approval")}}


def reimburse(state: Report) -> Report:
    approved = (line for line in state["lines"] if state["outcomes"][line["item"]] == "approved")
    return {"reimbursed": sum(line["amount"] for line in approved)}


builder = StateGraph(Report).add_node(approve).add_node(reimburse)
builder.add_conditional_edges(START, lambda state: [Send("approve", line) for line in state["lines"]])
builder.add_edge("approve", "reimburse")
