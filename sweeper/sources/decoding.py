"""Read stored values as plain data.

LangGraph's own decoder imports and calls whatever a row names. This one keeps only the arguments, so a row
can make it run nothing. Only a serializer that the user hands over ever sees a pickle.
"""

import base64
import json
import os
from collections.abc import Callable, Mapping
from datetime import date
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from types import MappingProxyType
from typing import Any
from uuid import UUID

import ormsgpack

from sweeper.base.errors import ConfigError
from sweeper.base.importing import resolve
from sweeper.base.model import Cause, Opaque
from sweeper.base.plain import jsonable

_HIDDEN = "**********"
_OBJECT_CODES = range(6)  # extension values that hold (module, name, arguments)

Meanings = Mapping[tuple[str, str], Callable[[Any], Any]]
# Arguments that mean something else without their class.
_MEANINGS: Meanings = {
    ("builtins", "set"): partial(sorted, key=repr),  # each process stores a set in an order of its own
    ("builtins", "frozenset"): partial(sorted, key=repr),
    ("decimal", "Decimal"): Decimal,
    ("uuid", "UUID"): lambda digits: str(UUID(digits)),
    ("datetime", "date"): lambda parts: date(*parts).isoformat(),
    ("pydantic.types", "SecretStr"): lambda _: _HIDDEN,
    ("pydantic.types", "SecretBytes"): lambda _: _HIDDEN,
}


def _unpack(data: bytes, meanings: Meanings, seen: set[str] | None = None) -> Any:
    def extension(code: int, content: bytes) -> Any:
        if code not in _OBJECT_CODES:
            return Opaque()
        module, name, arguments, *_ = _unpack(content, meanings, seen)
        if seen is not None:
            seen.add(f"{module}.{name}")
        meaning = meanings.get((module, name))
        return meaning(arguments) if meaning else arguments

    return ormsgpack.unpackb(data, ext_hook=extension, option=ormsgpack.OPT_NON_STR_KEYS)


def _without_class(stored: dict[str, Any]) -> Any:
    """LangGraph.js and the Redis savers store JSON, with marks on the objects that JSON has no form for."""
    match stored:
        case {"__send__": True, "node": node, "arg": argument}:
            return [node, argument]
        case {"__bytes__": _} | {"__delta_snapshot__": True}:
            return Opaque()
        case {"lc": 2, "type": "constructor", "id": ["builtins", "set"], "args": [members]}:
            return sorted(members, key=repr)
        case {"lc": 2, "type": "constructor", "id": ["pydantic", "types", "SecretStr" | "SecretBytes"]}:
            return _HIDDEN
        case {"lc": 2, "type": "constructor", "id": [_, _, *_], "kwargs": fields} if fields:  # a Decimal has none
            return fields
        case {"lc": 2, "type": "undefined"}:
            return None
        case {"lc": 1, "type": "constructor", "kwargs": fields}:
            return fields
        case {"lc": 2, "type": "constructor", "id": ["Set"], "args": [members]}:
            return members
        case {"lc": 2, "type": "constructor", "id": ["Map"], "args": [entries]}:
            return {str(key): value for key, value in entries}
        case {"lc": 1 | 2, "type": "constructor" | "delta_snapshot" | "secret" | "not_implemented"}:
            return Opaque()
    return stored


def _note_class(seen: set[str], stored: dict[str, Any]) -> None:
    match stored:
        case {"lc": 1 | 2, "type": "constructor", "id": [*parts]}:
            seen.add(".".join(map(str, parts)))


@cache
def _aes(key: str) -> Any:
    from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

    return EncryptedSerializer.from_pycryptodome_aes(key=key.encode())


def default_serde() -> Any:
    """LangGraph's encrypting serializer if its key is in the environment, else None."""
    key = os.environ.get("LANGGRAPH_AES_KEY")
    return _aes(key) if key else None


class Decoder:
    """Turns a stored value into plain data, or into `Opaque` if it cannot be read."""

    _meanings = _MEANINGS

    def __init__(self, serde: Any = None) -> None:
        self._serde = serde
        self.skipped = 0  # how many values it has been given without their data

    def __call__(self, kind: str | None, data: bytes | None) -> Any:
        """The value, or an `Opaque`. No data means that the query found it too large to load."""
        if kind == "null":
            return None
        if data is None:
            self.skipped += 1
            return Opaque(Cause.OVERSIZED)
        try:
            inner, content = self._decrypt(kind or "", data)
            if inner == "msgpack":
                return _unpack(content, self._meanings)
            if inner == "null":
                return None
            if self._serde and not (inner == "json" and type(self._serde).__module__.startswith("langgraph.")):
                return jsonable(self._serde.loads_typed((kind, data)))
            return json.loads(content, object_hook=_without_class) if inner == "json" else Opaque()
        except Exception:  # a wrong key, a damaged row, or whatever the user's serializer raises
            return Opaque()

    def classes(self, kind: str, data: bytes) -> set[str]:
        """The classes that a stored value names."""
        seen: set[str] = set()
        kind, data = self._decrypt(kind, data)
        if kind == "msgpack":
            _unpack(data, self._meanings, seen)
        elif kind == "json":
            json.loads(data, object_hook=partial(_note_class, seen))
        return seen

    @property
    def can_seal(self) -> bool:
        return bool(self._serde or default_serde())

    def seal(self, text: str) -> str:
        kind, data = (self._serde or default_serde()).dumps_typed(text)
        return f"{kind}:{base64.b64encode(data).decode()}"

    def unseal(self, sealed: str) -> str | None:
        kind, _, data = sealed.rpartition(":")
        return text if isinstance(text := self(kind, base64.b64decode(data)), str) else None

    def _decrypt(self, kind: str, data: bytes) -> tuple[str, bytes]:
        inner, _, cipher_name = kind.partition("+")
        cipher = getattr(self._serde or default_serde(), "cipher", None) if cipher_name else None
        return (inner, cipher.decrypt(cipher_name, data)) if cipher else (kind, data)


class JsonFormDecoder(Decoder):
    """Gives values as Agent Server's API does. Outside a run, its saver drops their classes before we see them."""

    _meanings = MappingProxyType({("uuid", "UUID"): _MEANINGS["uuid", "UUID"]})


def configured_serde(reference: str | None, folder: Path) -> Any:
    """The serializer that `database.serde` names, if it names one."""
    if reference is None:
        return None
    found = resolve(reference, folder)
    serde = found() if callable(found) else found
    if not hasattr(serde, "loads_typed"):
        raise ConfigError(f"database.serde: {reference} is not a serializer, nor a function that returns one")
    return serde
