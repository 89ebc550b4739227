"""The standard payloads: LangChain's HumanInTheLoopMiddleware, in both modes and in JavaScript, and Agent Inbox."""

from typing import Any, Literal

Shape = Literal["batched", "per_call", "agent_inbox"]
NOT_RUN = "Not run: nobody approved it in time."


def either(fields: dict[str, Any], name: str) -> Any:
    """LangChain.js writes its keys in camel case."""
    first, _, second = name.partition("_")
    return fields.get(name, fields.get(first + second.title()))


def is_camel_case(payload: Any) -> bool:
    return shape_of(payload) == "batched" and "actionRequests" in payload


def copilotkit_call(payload: Any) -> dict[str, Any] | None:
    value = payload.get("__copilotkit_interrupt_value__") if isinstance(payload, dict) else None
    return _call(value["action"], value) if isinstance(value, dict) and isinstance(value.get("action"), str) else None


def without_fresh_ids(payload: Any) -> Any:
    """CopilotKit repeats its question as a message, which has a new id each time that the node runs."""
    is_copilotkit = isinstance(payload, dict) and "__copilotkit_interrupt_value__" in payload
    return (
        {key: value for key, value in payload.items() if key != "__copilotkit_messages__"} if is_copilotkit else payload
    )


def shape_of(payload: Any) -> Shape | None:
    if isinstance(payload, dict):
        if isinstance(either(payload, "action_requests"), list) and either(payload, "review_configs") is not None:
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
            return [_call(r.get("name"), r) for r in either(payload, "action_requests") if isinstance(r, dict)]
        case "per_call":
            return [_call(payload["name"], payload, payload["tool_call_id"])]
        case "agent_inbox":
            actions = (request["action_request"] for request in inbox_requests(payload))
            return [_call(action.get("action"), action) for action in actions]
    return [call] if (call := copilotkit_call(payload)) else []


def described_calls(payload: Any) -> list[dict[str, Any]]:
    """The same, each with the `description` that the agent has written for whoever decides."""
    shape = shape_of(payload)
    requests = either(payload, "action_requests") if shape == "batched" else inbox_requests(payload) or [payload]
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
