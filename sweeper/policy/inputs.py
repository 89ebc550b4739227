"""What a person types for a choice, such as a new amount. A value that could be read in two ways is refused."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

import ormsgpack
from pydantic import BeforeValidator

from sweeper.base.errors import BadInput
from sweeper.base.plain import as_text, storable
from sweeper.language import tr
from sweeper.policy.fields import Fault, Section, Templated
from sweeper.policy.matching import as_number
from sweeper.policy.typed import readings_of, unmistakably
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
    is_list: bool = False  # of values of its kind, which are typed one on each line
    options: tuple[str, ...] = ()  # the only texts that it takes, if it has any
    call: int | None = None  # which of several tool calls it belongs to

    @property
    def label(self) -> str:
        """Its name without the number of its call. It is empty for the decision on that call."""
        return self.name if self.call is None else self.name.partition(".")[2]

    @property
    def shown(self) -> str:
        """As a form offers it."""
        values = [] if self.current in (MISSING, None) else self.current if self.is_list else [self.current]
        texts = (value if self.kind == "text" else json.dumps(value, ensure_ascii=False) for value in values)
        return with_plain_newlines(storable(text := "\n".join(texts), len(text)))

    def read(self, typed: str | None, language: str | None = None) -> Any:
        """`language` is the one that the person's entry gives. Raises `BadInput`."""
        if isinstance(typed, JsonValue):
            if self.kind == "json" or (self.current is None and self.kind == "text" and not self.options):
                return self._json(json.dumps(typed.value))
            if self.kind == "text" and not isinstance(typed.value, list if self.is_list else str):
                raise self._fault(tr("{name} must be text", name=self.label))
        if self.current is not MISSING and (typed is None or with_plain_newlines(typed) == self.shown):
            return self.current
        if typed is None or (self.current is MISSING and not typed.strip()):
            raise self._fault(tr("this choice needs a value for {name}", name=self.label))
        if self.is_list:
            return [replace(self, is_list=False, current=MISSING).read(item, language) for item in _items(typed)]
        if self.options and typed not in self.options:
            raise self._fault(tr("{name} must be one of: {options}", name=self.name, options=", ".join(self.options)))
        if self.kind == "text":
            return self._text(typed)
        if self.kind == "boolean":
            if (truth := _TRUTHS.get(typed.strip().lower())) is None:
                raise self._fault(tr("{name} must be true or false", name=self.label))
            return truth
        return self._json(typed) if self.kind == "json" else self._number(typed, language)

    def _text(self, typed: str) -> Any:
        """An argument that was null may be of any type, and a tool makes a number of a text that looks like one."""
        if (self.current is None or as_number(self.current) is not None) and len(readings_of(typed)) > 1:
            self._number(typed, None)
        with suppress(ValueError):
            if self.current is None and isinstance(value := strict_json(typed), list | dict):
                return value
        return with_plain_newlines(typed)

    def _fault(self, text: str) -> BadInput:
        return BadInput(text, f"input.{self.name}")

    def _json(self, typed: str) -> Any:
        try:
            return strict_json(typed)
        except ValueError:
            raise self._fault(
                tr('{name} must be JSON, such as ["a", "b"] or "text" in quotes', name=self.label)
            ) from None

    def _number(self, typed: str, language: str | None) -> int | float:
        exact = as_number(typed.value) if isinstance(typed, JsonValue) else None
        readings = [exact] if exact is not None else readings_of(typed, language) if len(typed) < 100 else []
        if not readings:
            raise self._fault(tr("{name} must be a number, such as 1200 or 1200.50", name=self.label))
        if (number := readings[-1]) != readings[0]:
            both = {"one": unmistakably(number), "other": unmistakably(readings[0])}
            fault = tr("{name} can be read in two ways; write {one} or {other}", name=self.label, **both)
        elif self.least is not None and number < self.least:
            fault = tr("{name} must be at least {bound}", name=self.label, bound=self.least)
        elif self.most is not None and number > self.most:
            fault = tr("{name} must be at most {bound}", name=self.label, bound=self.most)
        elif number == number.to_integral_value() and abs(number) < 2**63:
            return int(number)
        elif self.kind == "integer":
            fault = tr("{name} must be a whole number of at most 18 digits", name=self.label)
        elif Decimal(str(float(number))) != number:
            fault = tr("{name} must have no more digits than can be passed on exactly", name=self.label)
        else:
            return float(number)
        raise self._fault(fault)


def _items(typed: str) -> list[str]:
    """A person types one on each line, and a program sends a JSON list."""
    with suppress(ValueError):
        if isinstance(items := strict_json(typed), list):
            return [JsonValue.of(item) for item in items]
    return [line.strip() for line in with_plain_newlines(typed).split("\n") if line.strip()]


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
