"""A tool call's arguments as fields of a form: one for each plain value, however deep it lies."""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from sweeper.base.plain import jsonable
from sweeper.policy.inputs import Input, Kind
from sweeper.questions.facts import dig

Path = tuple[str | int, ...]
MOST_FIELDS = 50  # for one argument. A larger one is edited as JSON.
DEEPEST = 6
_OF_VALUE: dict[type, Kind] = {str: "text", bool: "boolean", int: "number", float: "number", type(None): "text"}
_OF_SCHEMA: dict[object, Kind] = {"string": "text", "boolean": "boolean", "integer": "integer", "number": "number"}


class Arguments:
    """`schema` is the question's response_schema. Without one, a field has the type of its present value."""

    def __init__(self, arguments: Any, call: int | None, schema: Any = None) -> None:
        self._arguments, self._call, self._schema = jsonable(arguments), call, schema
        self.fields: dict[Path, Input] = {}
        own = self._resolved(dig(schema, "$defs.EditedAction.properties.args"))
        given = self._arguments if isinstance(self._arguments, dict) else {}
        parts = {key: dict(self._fields((key,), value, self._part(own, key))) for key, value in given.items()}
        nested = (item.label for found in parts.values() for path, item in found.items() if len(path) > 1)
        uses = Counter([*given, *nested])  # a key with a dot in it could give two fields one name
        for key, found in parts.items():
            is_plain = len(found) <= MOST_FIELDS and all(len(p) == 1 or uses[i.label] == 1 for p, i in found.items())
            self.fields |= found if is_plain else {(key,): self._input((key,), "json", given[key])}

    def with_values(self, values: Mapping[str, Any]) -> Any:
        arguments = copy.deepcopy(self._arguments)
        for (*outer, last), item in self.fields.items():
            holder = arguments
            for part in outer:
                holder = holder[part]
            holder[last] = values.get(item.name, item.current)
        return arguments

    def changed(self, values: Mapping[str, Any]) -> list[Input]:
        return [item for item in self.fields.values() if values.get(item.name, item.current) != item.current]

    def _fields(self, path: Path, value: Any, schema: dict[str, Any]) -> Iterator[tuple[Path, Input]]:
        if isinstance(value, list) or (value is None and schema.get("type") == "array"):
            kinds = {_kind(item, self._part(schema, 0)) if _fits_a_line(item) else "json" for item in value or ()}
            kinds = kinds or {_kind(None, self._part(schema, 0))}
            if len(kinds) == 1 and "json" not in kinds:
                yield path, self._input(path, kinds.pop(), value, is_list=True)
                return
        if value and isinstance(value, dict | list) and len(path) < DEEPEST:
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from self._fields((*path, key), item, self._part(schema, key))
        else:
            options = schema.get("enum", ())
            texts = tuple(options) if all(isinstance(option, str) for option in options) else ()
            yield path, self._input(path, _kind(value, schema), value, options=texts)

    def _input(self, path: Path, kind: Kind, value: Any, **more: Any) -> Input:
        """People count from 1."""
        parts = path if self._call is None else (self._call, *path)
        name = ".".join(part if isinstance(part, str) else str(part + 1) for part in parts)
        return Input(name, kind, value, call=self._call, **more)

    def _part(self, schema: dict[str, Any], key: str | int) -> dict[str, Any]:
        return self._resolved(schema.get("items") if isinstance(key, int) else schema.get("properties", {}).get(key))

    def _resolved(self, schema: Any) -> dict[str, Any]:
        """Pydantic writes `X | None` with anyOf, and a model or an enum as a reference."""
        if not isinstance(schema, dict):
            return {}
        others = [option for option in schema.get("anyOf", [schema]) if option != {"type": "null"}]
        own = others[0] if len(others) == 1 else {}
        found = dig(self._schema, own["$ref"].removeprefix("#/").replace("/", ".")) if "$ref" in own else own
        return found if isinstance(found, dict) else {}


def _kind(value: Any, schema: dict[str, Any]) -> Kind:
    declared = _OF_SCHEMA.get(str(schema.get("type")))
    if value is None:
        return declared or ("json" if schema.get("type") == "object" else "text")
    own = _OF_VALUE.get(type(value), "json")
    return "integer" if (own, declared) == ("number", "integer") else own


def _fits_a_line(value: Any) -> bool:
    if isinstance(value, str):
        return bool(value) and value == value.strip() and value.isprintable() and not value.startswith("[")
    return isinstance(value, int | float)
