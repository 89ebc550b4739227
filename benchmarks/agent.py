"""The graphs that the benchmarks run. Nodes do no work, so times are those of LangGraph and the database."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

QUESTION = {
    "type": "refund",
    "amount": 1249.5,
    "currency": "EUR",
    "summary": "The customer asks for a refund above the limit that an agent may grant alone.",
    "options": ["approve", "reject"],
    "assignee": "finance@example.com",
}


class State(TypedDict, total=False):
    ask: bool
    log: Annotated[list[str], operator.add]
    decision: object


def draft(state):
    return {"log": ["drafted a reply to the customer"]}


def review(state):
    return {"decision": interrupt(QUESTION) if state["ask"] else "auto"}


def finish(state):
    return {"log": [f"done: {state['decision']}"]}


builder = StateGraph(State).add_sequence([draft, review, finish]).add_edge(START, "draft")
nested = StateGraph(State).add_node("inner", builder.compile()).add_edge(START, "inner")


def config(thread_id):
    return {"configurable": {"thread_id": thread_id}}
