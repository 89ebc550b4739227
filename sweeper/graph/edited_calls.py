"""Whether a tool takes the arguments that a person has given it.

LangChain's batched request does not say which types a tool has. A tool that refuses its arguments only tells the model
so, and the other calls of the batch run as if it had worked.
"""

from typing import Any

from langchain_core.tools import BaseTool
from pydantic import BaseModel, ValidationError

from sweeper.base.model import Wait
from sweeper.graph.internals import Graph
from sweeper.graph.inventory import Inventory
from sweeper.questions.answers import released_calls


def misfit(graph: Graph, wait: Wait, answer: Any) -> str | None:
    """The first changed argument that its tool would refuse, as TOOL.ARGUMENT."""
    edits = [
        (c, new) for c, new in released_calls(wait, answer) if isinstance(new, dict) and isinstance(c["args"], dict)
    ]
    tools = Inventory.of(graph).tools if edits else []
    for call, new in edits:
        changed = {name for name, value in new.items() if call["args"].get(name) != value}
        verdicts = [_refused(tool, new) for tool in tools if tool.name == call["name"]]
        if known := [names for names in verdicts if names is not None]:
            refused = changed.intersection(*known)
        else:  # all that is known of the tool is that it takes a whole number there
            refused = {name for name in changed if type(call["args"].get(name)) is int and type(new[name]) is float}
        if refused:
            return f"{call['name']}.{min(refused)}"
    return None


def _refused(tool: BaseTool, arguments: dict[str, Any]) -> set[str] | None:
    """None if the tool does not check its arguments with Pydantic."""
    if not (isinstance(schema := tool.tool_call_schema, type) and issubclass(schema, BaseModel)):
        return None
    try:
        schema.model_validate(arguments)
    except ValidationError as invalid:
        return {str(error["loc"][0]) for error in invalid.errors() if error["loc"]}
    return set()
