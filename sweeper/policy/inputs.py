"""What a person types for a choice, such as a new amount. A value that could be read in two ways is refused."""

import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, Self

import ormsgpack

from sweeper.base.errors import BadInput
from sweeper.base.plain import jsonable
from sweeper.policy.matching import as_number
from sweeper.questions.facts import MISSING

Kind = Literal["text", "number", "integer", "boolean", "json"]
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


@dataclass(frozen=True)
class Input:
    """One value that a choice asks for. If it has a `current` value, the person may leave it as it is."""

    name: str
    kind: Kind
    current: Any = MISSING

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
        if self.current is not MISSING and (
            typed is None or with_plain_newlines(typed) == with_plain_newlines(self.shown)
        ):
            return self.current
        if typed is None or (self.current is MISSING and not typed.strip()):
            raise BadInput(f"this choice needs a value for {self.name}")
        if self.kind == "text":
            return with_plain_newlines(typed)
        if self.kind == "boolean":
            if (truth := _TRUTHS.get(typed.strip().lower())) is None:
                raise BadInput(f"{self.name} must be true or false")
            return truth
        return self._json(typed) if self.kind == "json" else self._number(typed)

    def _json(self, typed: str) -> Any:
        try:
            return strict_json(typed)
        except ValueError:
            raise BadInput(f'{self.name} must be JSON, such as ["a", "b"] or "text" in quotes') from None

    def _number(self, typed: str) -> int | float:
        number = as_number(typed) if len(typed) < 100 else None
        if number is None:
            raise BadInput(f"{self.name} must be a number that reads only one way, such as 1200 or 1200.50")
        if number == number.to_integral_value() and abs(number) < 2**63:
            return int(number)
        if self.kind == "integer":
            raise BadInput(f"{self.name} must be a whole number of at most 18 digits")
        if Decimal(str(float(number))) != number:
            raise BadInput(f"{self.name} has more digits than can be passed on exactly")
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
