"""The standard payloads: LangChain's HumanInTheLoopMiddleware, in both of its modes, and Agent Inbox."""

from typing import Any, Literal

Shape = Literal["batched", "per_call", "agent_inbox"]
NOT_RUN = "Not run: nobody approved it in time."


def shape_of(payload: Any) -> Shape | None:
    if isinstance(payload, dict):
        if isinstance(payload.get("action_requests"), list) and "review_configs" in payload:
            return "batched"
        if payload.get("type") == "tool_approval" and payload.keys() >= {"tool_call_id", "name", "args"}:
            return "per_call"
    return "agent_inbox" if inbox_requests(payload) else None


def inbox_requests(payload: Any) -> list[dict[str, Any]]:
    requests = payload if isinstance(payload, list) else [payload]
    fits = all(
        isinstance(request, dict)
        and isinstance(request.get("action_request"), dict)
        and isinstance(request.get("config"), dict)
        for request in requests
    )
    return requests if fits else []


def requested_calls(payload: Any) -> list[dict[str, Any]]:
    """The tool calls that a standard payload asks about, as {name, args, id}."""
    match shape_of(payload):
        case "batched":
            return [_call(r.get("name"), r) for r in payload["action_requests"] if isinstance(r, dict)]
        case "per_call":
            return [_call(payload["name"], payload, payload["tool_call_id"])]
        case "agent_inbox":
            actions = (request["action_request"] for request in inbox_requests(payload))
            return [_call(action.get("action"), action) for action in actions]
    return []


def described_calls(payload: Any) -> list[dict[str, Any]]:
    """The same, each with the `description` that the agent has written for whoever decides."""
    shape = shape_of(payload)
    requests = payload["action_requests"] if shape == "batched" else inbox_requests(payload) or [payload]
    texts = (request.get("description") for request in requests if isinstance(request, dict))
    return [call | {"description": text} for call, text in zip(requested_calls(payload), texts, strict=False)]


def tool_names(payload: Any) -> tuple[str, ...]:
    return tuple(str(call["name"]) for call in requested_calls(payload))


def sent_calls(argument: Any) -> list[dict[str, Any]]:
    """The tool calls in the argument of a Send, in the forms that the prebuilt agents use."""
    if isinstance(argument, list):
        return [call for item in argument for call in sent_calls(item)]
    if isinstance(argument, dict) and "tool_call" in argument:
        return sent_calls(argument["tool_call"])
    if isinstance(argument, dict) and argument.keys() >= {"name", "args", "id"}:
        return [_call(argument["name"], argument, argument["id"])]
    return []


def unanswered_calls(messages: Any) -> list[dict[str, Any]]:
    """The last model message's tool calls that no tool message has answered yet."""
    answered = set()
    for message in reversed(messages if isinstance(messages, list) else []):
        if not isinstance(message, dict):
            break
        if not message.get("tool_call_id"):
            return [call for call in sent_calls(message.get("tool_calls")) if call["id"] not in answered]
        answered.add(message["tool_call_id"])
    return []


def tool_reply(call: dict[str, Any], text: str) -> dict[str, Any]:
    """The message that tells a model that its call was not carried out."""
    return {"role": "tool", "tool_call_id": call["id"], "name": call["name"], "content": text, "status": "error"}


def is_tool_reply(message: Any) -> bool:
    return isinstance(message, dict) and message.get("role") == "tool" and "tool_call_id" in message


def _call(name: Any, source: dict[str, Any], call_id: Any = None) -> dict[str, Any]:
    return {"name": name, "args": source.get("args"), "id": call_id}
