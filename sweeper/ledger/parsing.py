"""Rows travel to and from Postgres as JSON, a batch in one statement. One bad row must not spoil its batch.

So when a batch does not parse, each bad column gets a stand-in, and its row is marked: a wait as `damaged`, and so
is a decision. No step touches either, and the other rows are as good as ever.
"""

import json
import re
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from sweeper.base.errors import BadData
from sweeper.base.model import Cause

T = TypeVar("T")

DAMAGED = "its row in the ledger is damaged, so no step touches it"
_DEPTH = 100  # pydantic reads 200 levels, and a stored payload may have more
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[\[\]{}]')
_LONG_AGO = "1970-01-01T00:00:00Z"
# For the columns that have no default. A hold that cannot be read lasts until the thread is released.
_STAND_INS: dict[str, Any] = {
    **dict.fromkeys(
        ["since", "decided_at", "moved_at", "claimed_at", "changed_at", "ended_at", "at", "due", "queued_at"], _LONG_AGO
    ),
    "hold_until": "9000-01-01T00:00:00Z",
    "place": ["", "", "unknown"],
    "data": {},
    "author": "person",
    "means": "other",
}


@cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def dump(value: Any) -> str:
    return to_json(value).decode()


def parse(kind: type[T], text: str) -> T:
    reader: TypeAdapter[T] = adapter(kind)  # type: ignore[arg-type]
    with suppress(ValidationError):
        return reader.validate_json(text)
    data = json.loads(_without_depths(text), parse_int=_number)
    for _ in range(2):
        try:
            return reader.validate_python(data)
        except ValidationError as invalid:
            for error in invalid.errors():
                _stand_in(data, error["loc"])
    raise BadData("the ledger holds a row that cannot be read")


def _number(digits: str) -> int | float:
    """Postgres takes integers of more digits than Python will read."""
    return int(digits) if len(digits) < 100 else float(digits)


def _without_depths(text: str) -> str:
    """The JSON with null in place of whatever is nested too deeply."""
    kept, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] in ("[", "{") and (depth := depth + 1) == _DEPTH:
            kept.append(text[start : token.start()] + "null")
        elif token[0] in ("]", "}") and (depth := depth - 1) == _DEPTH - 1:
            start = token.end()
    return "".join(kept) + text[start:]


def _stand_in(data: Any, path: tuple[str | int, ...]) -> None:
    """The path leads through the batch to a row, to one of its columns, and perhaps further into that."""
    row: dict[str, Any] = {}
    for step in path:
        if isinstance(data, dict):
            row, column = data, str(step)
            if "thread_id" in row or step not in row:
                break
        data = data[step]
    row.pop(column, None)
    row |= {column: _STAND_INS[column]} if column in _STAND_INS else {}
    if "recovering" in row:  # a wait
        row |= {"cause": Cause.DAMAGED, "detail": DAMAGED, "advice": None}
    elif "binding" in row:  # a decision
        row["state"] = "damaged"
