"""Turn whatever an agent stored into values that JSON, Postgres and a line of text can hold."""

import base64
import csv
import dataclasses
import enum
import hashlib
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from typing import Any, TextIO

from sweeper.base.model import Opaque

STORED_DEPTH = 32  # levels of nesting in a value that the ledger stores as JSON
MOST_DEPTH = 260  # of any value. LangGraph cannot store more, but a JSON string in a payload may hold more.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def jsonable(value: Any, room: int = MOST_DEPTH) -> Any:
    """The JSON form of a value. Decimals, times and anything unknown become strings."""
    match value:
        case _ if type(value) is str:  # by far the commonest
            return value
        case enum.Enum():
            return jsonable(value.value, room)
        case None | bool() | int():
            return value
        case str():
            return str(value)
        case float():
            return value if math.isfinite(value) else str(value)
        case _ if room == 0:
            return "…"
        case Mapping():
            return {str(jsonable(key)): jsonable(item, room - 1) for key, item in value.items()}
        case list() | tuple() | set() | frozenset():
            return [jsonable(item, room - 1) for item in value]
        case bytes() | bytearray():
            return base64.b64encode(value).decode()
        case Opaque():
            return None
        case date() | time():
            return value.isoformat()
    if dataclasses.is_dataclass(value):
        return {field.name: jsonable(getattr(value, field.name), room - 1) for field in dataclasses.fields(value)}
    return jsonable(value.model_dump(), room) if hasattr(value, "model_dump") else str(value)


def as_text(value: Any) -> str:
    """A string as it is, and anything else as JSON."""
    value = jsonable(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def one_line(value: Any, limit: int = 200) -> str:
    """A value as one short line, with nothing that a terminal or a mail header would obey."""
    text = _CONTROL.sub(" ", as_text(value))
    return text if len(text) <= limit else text[: limit - 1] + "…"


def many_lines(text: str) -> str:
    """Like `one_line`, for a text that keeps its lines, such as a traceback."""
    return "\n".join(one_line(line, 2000) for line in text.splitlines())


def storable(value: Any, limit: int = 4000) -> Any:
    """The JSON form without the characters that Postgres refuses, or a cut string if it is too long or too deep."""
    value = jsonable(value)
    return one_line(value, limit) if len(as_text(value)) > limit or _is_too_deep(value) else _scrub(value)


def _is_too_deep(value: Any, room: int = STORED_DEPTH) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return items is not None and (room == 0 or any(_is_too_deep(item, room - 1) for item in items))


def _scrub(value: Any) -> Any:
    match value:
        case str():
            return _UNSTORABLE.sub("\ufffd", value)
        case dict():
            return {_scrub(key): _scrub(item) for key, item in value.items()}
        case list():
            return [_scrub(item) for item in value]
    return value


def percent(share: float | None) -> str:
    """Rounded down, because 99.96% is not 100%."""
    return "–" if share is None else f"{int(share * 1000 + 1e-9) / 10:g}%"


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows(map(_inert, row) for row in rows)


def _inert(value: Any) -> Any:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first. Some split at `;`."""
    if value is None or (isinstance(value, int | float) and not isinstance(value, bool)):
        return value
    return re.sub(r"""(^|;)(?=[\s"]*[=+\-@＝＋－＠])""", r"\1'", one_line(value, 32_000))


def digest(*values: Any) -> str:
    """Ledgers store these, so the same values must give the same digest for ever."""

    def canonical(value: Any) -> Any:
        if isinstance(value, dict):
            return [(key, canonical(value[key])) for key in sorted(value)]
        return [canonical(item) for item in value] if isinstance(value, list | tuple) else str(value)

    return hashlib.sha256(ascii(canonical(values)).encode()).hexdigest()[:12]
