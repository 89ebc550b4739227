"""A chat agent that stops at `interrupt_before=["tools"]`. A person lets it go on with `invoke(None)`."""

from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def refund(order: str) -> str:
    """Pay an order back."""
    return f"refunded {order}"


def model(state: MessagesState) -> MessagesState:
    """Stands in for a model: it asks to refund the order that the user names, then reports the result."""
    last = state["messages"][-1]
    if last.type == "tool":
        return {"messages": [AIMessage(last.content)]}
    call = {"name": "refund", "args": {"order": last.content}, "id": f"call-{len(state['messages'])}"}
    return {"messages": [AIMessage("", tool_calls=[call])]}


def build(checkpointer: Any) -> Any:
    """A factory, so that the agent and the sweeper get the same breakpoint."""
    builder = StateGraph(MessagesState).add_node(model).add_node("tools", ToolNode([refund]))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return builder.compile(checkpointer=checkpointer, interrupt_before=["tools"])
