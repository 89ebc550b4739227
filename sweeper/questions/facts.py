"""The names by which `match`, `show`, `deadline_from` and templates see a wait."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from functools import cached_property
from typing import Any

from sweeper.base.model import Opaque, Wait
from sweeper.base.plain import digest, jsonable
from sweeper.questions import shapes

SIMPLE_NAMES = ("type", "node", "tool", "thread_id")
NESTED_NAMES = ("payload", "state", "metadata", "tool_calls")
BREAKPOINT = "breakpoint"
MISSING: Any = object()
EVERY, ANY = "*", "any"  # in a path, in place of a list's index


class BadValue(Exception):
    """A value is there, but cannot be read as what the policy takes it for. The text names no value."""


class JsonText(str):
    """A payload that is a JSON object in a string. It is still that string, and paths lead into its fields."""

    fields: dict[str, Any]


def check_path(path: str) -> str:
    """Accepts `items[0].price` for `items.0.price`."""
    path = re.sub(r"\[(\d+|\*|any)\]", r".\1", path.strip())
    root, *rest = path.split(".")
    if root in SIMPLE_NAMES and not rest:
        return path
    if root in NESTED_NAMES and all(rest) and (rest or root in ("payload", "tool_calls")):
        return path
    raise ValueError(
        f'"{path}" is not a field; use type, node, tool, thread_id, payload.PATH, state.PATH or metadata.KEY'
    )


def channel_of(path: str) -> str | None:
    """The state channel that a path reads. A breakpoint's tool calls are among the messages."""
    root, *rest = path.split(".")
    return rest[0] if root == "state" else "messages" if root in ("tool", "tool_calls") else None


class Items(list[Any]):
    """What the rest of a path gives for each item of a list."""

    needs_every: bool


def present(value: Any) -> Any:
    """With null in place of what is missing."""
    return list(map(present, value)) if isinstance(value, Items) else None if value is MISSING else value


def dig(value: Any, path: str) -> Any:
    for number, part in enumerate(parts := path.split("."), start=1):
        if isinstance(value, list) and part in (EVERY, ANY):
            items = Items(dig(item, ".".join(parts[number:])) if parts[number:] else item for item in value)
            items.needs_every = part == EVERY
            return items
        if part == EVERY and value is not None and not isinstance(value, Opaque):
            return Opaque()  # it is no list, so nothing can be said of its items
        index = int(part) if re.fullmatch(r"-?\d{1,18}", part) else None
        if isinstance(value, Opaque):
            break
        if isinstance(value, JsonText):
            value = value.fields
        if isinstance(value, Mapping):
            value = value.get(part, MISSING if index is None else value.get(index, MISSING))
        elif isinstance(value, list) and index is not None and -len(value) <= index < len(value):
            value = value[index]
        else:
            return MISSING
    return value


@dataclass(frozen=True)
class Facts:
    """What a policy can match on, and show, of one wait."""

    wait: Wait
    metadata: Mapping[str, Any] | Opaque
    type_field: str = "type"
    known_type: str | None = None  # from the ledger, for a question that the tables no longer hold

    @cached_property
    def payload(self) -> Any:
        payload = self.wait.payload
        if isinstance(payload, str) and payload.lstrip().startswith("{"):
            with suppress(ValueError, RecursionError):
                text = JsonText(payload)
                text.fields = json.loads(payload)
                return text
        return payload

    @property
    def is_breakpoint(self) -> bool:
        return self.wait.place.is_breakpoint

    @cached_property
    def type(self) -> str | None:
        """None if the payload cannot be read."""
        payload = self.payload
        if isinstance(payload, Opaque):
            return self.known_type
        if self.is_breakpoint:
            return BREAKPOINT
        if isinstance(named := dig(payload, self.type_field), str):
            return named
        if call := shapes.copilotkit_call(payload):
            return str(call["name"])
        shape = shapes.shape_of(payload)
        return "untyped" if shape is None else "agent_inbox" if shape == "agent_inbox" else "tool_approval"

    @cached_property
    def tool_calls(self) -> list[dict[str, Any]] | Opaque:
        if not self.is_breakpoint:
            return shapes.requested_calls(self.wait.payload)
        messages = self.wait.values.get("messages")
        sent = shapes.sent_calls(list(self.wait.sent))
        return sent or (messages if isinstance(messages, Opaque) else shapes.unanswered_calls(messages))

    @cached_property
    def names(self) -> dict[str, Any]:
        calls = self.tool_calls
        tools = calls if isinstance(calls, Opaque) else [call["name"] for call in calls]
        return {
            "type": self.type,
            "node": self.wait.node or Opaque(),
            "thread_id": self.wait.thread_id,
            "payload": self.payload,
            "state": self.wait.values,
            "metadata": self.metadata,
            "tool_calls": calls,
            **({"tool": tools[0] if isinstance(tools, list) and len(tools) == 1 else tools} if tools else {}),
        }

    def get(self, path: str) -> Any:
        """The value, an `Opaque`, or `MISSING`."""
        return dig(self.names, path)

    def time(self, path: str, zone: tzinfo | None) -> datetime | None:
        """An ISO time, a datetime or an epoch number. One with no offset needs a calendar's zone."""
        value = self.get(path)
        if value is MISSING or value is None or value == "":
            return None
        try:
            moment = _epoch(value) or datetime.fromisoformat(value.strip())
            if moment.tzinfo is None and zone is None:
                raise BadValue(f"{path} has no time zone; store it with an offset, or give the policy a calendar")
            if isinstance(value, str) and moment.tzinfo is None and len(value.strip()) <= 10:
                moment = moment.replace(hour=23, minute=59, second=59)  # a date is good until it ends
            moment = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
            if moment.year >= 2000:  # earlier ones are placeholders for "not set"
                return moment.replace(year=8000) if moment.year > 8000 else moment
        except (ValueError, AttributeError, OverflowError):
            pass
        raise BadValue(f"{path} is not a time; store ISO 8601, a datetime, or epoch seconds or milliseconds")


def _epoch(value: Any) -> datetime | None:
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal | str):
        return None
    if isinstance(value, str) and not re.fullmatch(r"\d+(\.\d+)?", value.strip()):
        return None
    number = float(value)
    seconds = number / 1000 if number >= 1e12 else number
    if not 1e9 <= seconds < 1e10:  # 2001 to 2286; a small number is more likely a duration, or a flag
        raise ValueError
    return datetime.fromtimestamp(seconds, UTC)


def shown_digest(wait: Wait, paths: Sequence[str]) -> str:
    """Of these fields of its payload. A node that asks again keeps its question's id, but may change them."""
    values = map(Facts(wait, {}).get, paths)
    return digest([jsonable(present(value)) for value in values])
