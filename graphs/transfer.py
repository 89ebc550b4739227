"""A transfer that one person must approve."""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from graphs.verdict import Outcome, verdict


class Transfer(TypedDict, total=False):
    amount: int
    payee: str
    initiator: str
    risk_level: str
    outcome: Outcome
    summary: str


def approve(state: Transfer) -> Transfer:
    question = {key: state.get(key) for key in ("amount", "payee", "risk_level")}
    answer = interrupt({"type": "transfer_approval", **question})
    return {"outcome": verdict(answer, type="transfer_approval")}


def pay(state: Transfer) -> Transfer:
    return {"summary": f"paid {state['amount']} to {state['payee']}"}


def cancel(state: Transfer) -> Transfer:
    why = "nobody answered in time" if state["outcome"] == "timed_out" else "a person said no"
    return {"summary": f"not paid: {why}"}


builder = StateGraph(Transfer).add_node(approve).add_node(pay).add_node(cancel)
builder.add_edge(START, "approve")
builder.add_conditional_edges("approve", lambda state: "pay" if state["outcome"] == "approved" else "cancel")
