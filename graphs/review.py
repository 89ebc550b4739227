"""A letter whose review takes place inside a subgraph."""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from graphs.verdict import Outcome, verdict


class Letter(TypedDict, total=False):
    topic: str
    draft: str
    outcome: Outcome
    summary: str


def write(state: Letter) -> Letter:
    return {"draft": f"We have looked into your request for {state['topic']}."}


def review(state: Letter) -> Letter:
    answer = interrupt({"type": "draft_review", "topic": state["topic"], "draft": state["draft"]})
    return {"outcome": verdict(answer, type="draft_review")}


def send(state: Letter) -> Letter:
    return {"summary": "sent"}


def shelve(state: Letter) -> Letter:
    why = "nobody reviewed it in time" if state["outcome"] == "timed_out" else "the reviewer said no"
    return {"summary": f"not sent: {why}"}


drafting = StateGraph(Letter).add_sequence([write, review]).add_edge(START, "write").compile()

builder = StateGraph(Letter).add_node("drafting", drafting).add_node(send).add_node(shelve)
builder.add_edge(START, "drafting")
builder.add_conditional_edges("drafting", lambda state: "send" if state["outcome"] == "approved" else "shelve")
