"""What a person types for a choice, such as a new amount. A value that could be read in two ways is refused."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

import ormsgpack
from pydantic import BeforeValidator

from sweeper.base.errors import BadInput
from sweeper.base.plain import as_text, jsonable
from sweeper.policy.fields import Fault, Section, Templated
from sweeper.policy.matching import as_number
from sweeper.questions.facts import MISSING

Kind = Literal["text", "number", "integer", "boolean", "json"]
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


class Ask(Section):
    """A value that a choice asks for."""

    kind: Kind
    min: Templated = None
    """The least number that is allowed, or a template that gives it."""
    max: Templated = None

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        for key, bound in (("min", self.min), ("max", self.max)):
            if bound is not None and self.kind not in ("number", "integer"):
                yield (key,), "only a number or an integer can have bounds"
            elif key in self.model_fields_set and "{{" not in str(bound) and as_number(bound) is None:
                yield (key,), 'write a number with no separators, or a template such as "{{ payload.amount }}"'
        least, most = as_number(self.min), as_number(self.max)
        if least is not None and most is not None and least > most:
            yield ("max",), "this is less than `min`"


KindOrAsk = Annotated[
    Ask, BeforeValidator(lambda v: {"kind": v} if isinstance(v, str) else v, json_schema_input_type=Kind | Ask)
]


class JsonValue(str):
    """What a program has sent in place of typed text. It reads as that text would, but its `value` is exact."""

    value: Any

    @classmethod
    def of(cls, value: Any) -> Self:
        text = cls(as_text(value))
        text.value = value
        return text


@dataclass(frozen=True)
class Input:
    """One value that a choice asks for. If it has a `current` value, the person may leave it as it is."""

    name: str
    kind: Kind
    current: Any = MISSING
    least: Decimal | None = None
    most: Decimal | None = None

    @classmethod
    def to_edit(cls, name: str, value: Any) -> Self:
        kinds: dict[type, Kind] = {str: "text", bool: "boolean", int: "number", float: "number"}
        return cls(name, kinds.get(type(value := jsonable(value)), "json"), value)

    @property
    def shown(self) -> str:
        if self.current is MISSING:
            return ""
        return self.current if self.kind == "text" else json.dumps(self.current, ensure_ascii=False)

    def read(self, typed: str | None) -> Any:
        """Raises `BadInput`."""
        if isinstance(typed, JsonValue):
            if self.kind == "json":
                return self._json(json.dumps(typed.value))
            if self.kind == "text" and not isinstance(typed.value, str):
                raise self._must("be text")
        if self.current is not MISSING and (
            typed is None or with_plain_newlines(typed) == with_plain_newlines(self.shown)
        ):
            return self.current
        if typed is None or (self.current is MISSING and not typed.strip()):
            raise BadInput(f"this choice needs a value for {self.name}", f"input.{self.name}")
        if self.kind == "text":
            return with_plain_newlines(typed)
        if self.kind == "boolean":
            if (truth := _TRUTHS.get(typed.strip().lower())) is None:
                raise self._must("be true or false")
            return truth
        return self._json(typed) if self.kind == "json" else self._number(typed)

    def _must(self, what: str) -> BadInput:
        return BadInput(f"{self.name} must {what}", f"input.{self.name}")

    def _json(self, typed: str) -> Any:
        try:
            return strict_json(typed)
        except ValueError:
            raise self._must('be JSON, such as ["a", "b"] or "text" in quotes') from None

    def _number(self, typed: str) -> int | float:
        number = as_number(typed.value if isinstance(typed, JsonValue) else typed) if len(typed) < 100 else None
        if number is None:
            raise self._must("be a number that reads only one way, such as 1200 or 1200.50")
        if self.least is not None and number < self.least:
            raise self._must(f"be at least {self.least}")
        if self.most is not None and number > self.most:
            raise self._must(f"be at most {self.most}")
        if number == number.to_integral_value() and abs(number) < 2**63:
            return int(number)
        if self.kind == "integer":
            raise self._must("be a whole number of at most 18 digits")
        if Decimal(str(float(number))) != number:
            raise self._must("have no more digits than can be passed on exactly")
        return float(number)


def with_plain_newlines(text: str) -> str:
    """A browser sends every line break as CR LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def strict_json(text: str) -> Any:
    """Raises ValueError. It also refuses what Python reads but LangGraph cannot store, such as NaN."""
    try:
        ormsgpack.packb(value := json.loads(text))
        json.dumps(value, allow_nan=False)
    except (TypeError, RecursionError) as error:
        raise ValueError from error
    return value
