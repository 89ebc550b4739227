"""A purchase that a manager and then finance must approve.

Each checks that the answer carries its own type and order id, so that neither can answer for the other.
"""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from graphs.verdict import Outcome, verdict


class Purchase(TypedDict, total=False):
    po_id: str
    amount: int
    initiator: str
    stage: str
    outcome: Outcome
    summary: str


def ask(state: Purchase, kind: str) -> Outcome:
    answer = interrupt({"type": kind, "po_id": state["po_id"], "amount": state["amount"]})
    return verdict(answer, type=kind, po_id=state["po_id"])


def manager(state: Purchase) -> Purchase:
    return {"stage": "manager", "outcome": ask(state, "budget_approval")}


def finance(state: Purchase) -> Purchase:
    return {"stage": "finance", "outcome": ask(state, "payment_approval")}


def pay(state: Purchase) -> Purchase:
    return {"summary": f"paid {state['amount']} for {state['po_id']}"}


def cancel(state: Purchase) -> Purchase:
    why = "did not answer in time" if state["outcome"] == "timed_out" else "said no"
    return {"summary": f"{state['po_id']} cancelled: {state['stage']} {why}"}


builder = StateGraph(Purchase).add_node(manager).add_node(finance).add_node(pay).add_node(cancel)
builder.add_edge(START, "manager")
builder.add_conditional_edges("manager", lambda state: "finance" if state["outcome"] == "approved" else "cancel")
builder.add_conditional_edges("finance", lambda state: "pay" if state["outcome"] == "approved" else "cancel")
