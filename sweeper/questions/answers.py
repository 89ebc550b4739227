"""Preset answers, and the check that an answer fits its question.

A node may misread an answer that does not fit, or raise on it at every attempt. So such an answer is never sent.
"""

from typing import Any, NoReturn

from sweeper.base.errors import Refused
from sweeper.base.model import Cause, Wait
from sweeper.questions.facts import dig
from sweeper.questions.shapes import either, inbox_requests, is_camel_case, requested_calls, shape_of

MESSAGE = "The request timed out: nobody approved it in time, so the tool was not run."
# LangChain's ways to keep a tool from running, best first. A tool that only asks a person allows only `respond`.
_REFUSALS: list[dict[str, Any]] = [
    {"type": "reject", "message": MESSAGE, "timeout": True},
    {"type": "reject", "message": MESSAGE},
    {"type": "respond", "message": MESSAGE},
]
_INBOX_FLAGS = {"accept": "allow_accept", "edit": "allow_edit", "ignore": "allow_ignore", "response": "allow_respond"}
_LANGCHAIN = ["approve", "edit", "reject", "respond"]
_APPROVALS = ("approve", "accept", "edit")


def _refuse(detail: str) -> NoReturn:
    raise Refused(Cause.BAD_ANSWER, detail)


def preset_answer(preset: str, wait: Wait, wait_type: str | None) -> Any:
    match preset, shape_of(wait.payload):
        case "timeout", _:
            return {"type": wait_type, "ok": False, "timeout": True}
        case "langchain", "batched":
            kinds = _allowed_in_batch(wait.payload)
            return {"decisions": [next((r for r in _REFUSALS if r["type"] in own), _REFUSALS[0]) for own in kinds]}
        case "langchain", "per_call":
            return next((refusal for refusal in _REFUSALS if not _schema_fault(refusal, wait)), _REFUSALS[0])
        case "agent_inbox", "agent_inbox":
            return [{"type": "ignore", "args": None}] * len(inbox_requests(wait.payload))
    _refuse(f"the preset {preset} does not fit this payload")


def check_answer(means: str, answer: Any, wait: Wait) -> None:
    """Raises `Refused`."""
    if answer is None:
        _refuse("the answer is null, which LangGraph takes for no answer")
    match shape_of(wait.payload):
        case "batched":
            decisions = answer.get("decisions") if isinstance(answer, dict) else None
            _check_decisions(means, decisions, allowed_decisions(wait), "langchain", is_camel_case(wait.payload))
        case "per_call":
            _check_decisions(means, [answer], [_LANGCHAIN], "langchain")
        case "agent_inbox":
            alone = isinstance(wait.payload, dict) and isinstance(answer, dict)
            _check_decisions(means, [answer] if alone else answer, allowed_decisions(wait), "agent_inbox")
    if fault := _schema_fault(answer, wait):
        _refuse(fault)


def released_calls(wait: Wait, answer: Any) -> list[tuple[dict[str, Any], Any]]:
    """The tool calls of a standard payload that an answer lets run, each with the arguments that an edit gives it."""
    given = answer.get("decisions", [answer]) if isinstance(answer, dict) else answer
    pairs = zip(requested_calls(wait.payload), given if isinstance(given, list) else (), strict=False)
    approved = ((call, own) for call, own in pairs if isinstance(own, dict) and own.get("type") in _APPROVALS)
    return [(call, dig(own, "edited_action.args")) for call, own in approved]


def released_tools(wait: Wait, answer: Any) -> tuple[str, ...]:
    return tuple(str(call["name"]) for call, _ in released_calls(wait, answer))


def allowed_decisions(wait: Wait) -> list[list[str]]:
    """For each tool call of a standard payload, the types of decision that it allows. Raises `Refused`."""
    if shape_of(wait.payload) == "batched":
        return _allowed_in_batch(wait.payload)
    if shape_of(wait.payload) == "per_call":
        return [_allowed_by_schema(wait.response_schema)]
    requests = inbox_requests(wait.payload)
    return [[kind for kind, flag in _INBOX_FLAGS.items() if item["config"].get(flag) is True] for item in requests]


def _allowed_by_schema(schema: Any) -> list[str]:
    """LangChain writes one object for each decision, either as the schema itself or among its definitions."""
    if not isinstance(schema, dict):
        return _LANGCHAIN
    named = [dig(part, "properties.type.const") for part in (schema, *schema.get("$defs", {}).values())]
    return [kind for kind in _LANGCHAIN if kind in named]


def _allowed_in_batch(payload: dict[str, Any]) -> list[list[str]]:
    try:
        by_name = {
            either(c, "action_name"): list(either(c, "allowed_decisions")) for c in either(payload, "review_configs")
        }
        return [by_name[request["name"]] for request in either(payload, "action_requests")]
    except (KeyError, TypeError, AttributeError):
        _refuse("the payload does not say which decisions each action allows")


def _check_decisions(means: str, decisions: Any, allowed: list[list[str]], preset: str, is_camel: bool = False) -> None:
    if not isinstance(decisions, list) or len(decisions) != len(allowed):
        _refuse(f"this payload needs one decision for each of its {len(allowed)} actions; use `preset: {preset}`")
    for decision, kinds in zip(decisions, allowed, strict=True):
        kind = decision.get("type") if isinstance(decision, dict) else None
        if kind not in kinds:
            can_refuse = any(own not in _APPROVALS for own in kinds)
            way_out = f"see `preset: {preset}`" if can_refuse else "end it with `action: expire`"
            _refuse(f"the request allows only these decisions: {', '.join(map(str, kinds))}; {way_out}")
        if means == "reject" and kind in _APPROVALS:
            _refuse(
                f'a rejection cannot answer "{kind}"; that takes `action: approve`, or `means: approve` on a choice'
            )
        needed = {"edit": "editedAction" if is_camel else "edited_action", "respond": "message"}.get(str(kind))
        if preset == "langchain" and needed and needed not in decision:
            _refuse(f'the decision "{kind}" needs "{needed}"')


def _schema_fault(answer: Any, wait: Wait) -> str | None:
    if wait.response_schema is None:
        return None
    from jsonschema.validators import validator_for  # slow to import, and seldom needed
    from referencing import Registry

    try:
        # The empty registry keeps a stored schema from making us fetch its $ref.
        validator = validator_for(wait.response_schema)(wait.response_schema, registry=Registry())
        error = next(iter(validator.iter_errors(answer)), None)
    except Exception:  # whatever a malformed schema raises
        return "the question's response_schema cannot be read"
    if error is None:
        return None
    return f'the answer does not fit the question\'s response_schema ("{error.validator}" at {error.json_path})'
