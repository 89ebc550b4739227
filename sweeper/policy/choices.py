"""What a person may choose on one wait, and the answer that each choice gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from sweeper.base.errors import BadInput, Refused
from sweeper.base.model import Wait
from sweeper.base.plain import one_line
from sweeper.policy.inputs import Input
from sweeper.policy.matching import as_number
from sweeper.policy.rules import Choice, Policy
from sweeper.policy.templates import RenderError, render
from sweeper.questions.answers import allowed_decisions
from sweeper.questions.shapes import requested_calls, shape_of

_SHAPES = {"langchain": ("batched", "per_call"), "agent_inbox": ("agent_inbox",)}
# The presets' choices, each with its name in LangChain and in Agent Inbox.
_DECISIONS = {
    "approve": ("approve", "accept"),
    "reject": ("reject", "ignore"),
    "edit": ("edit", "edit"),
    "respond": ("respond", "response"),
}
_REJECTED = "A person rejected the request, so the tool was not run."


class Filled(NamedTuple):
    """What a person has given with a choice."""

    person: str
    comment: str
    values: Mapping[str, Any]
    approvers: Sequence[str]  # with the person, who is the last of them


@dataclass(frozen=True)
class Offer:
    """One button."""

    name: str
    label: str
    build: Callable[[Filled], Any]
    inputs: Sequence[Input] = ()
    needs_comment: bool = False
    fault: str | None = None  # why it cannot be chosen on this wait

    @property
    def is_one_click(self) -> bool:
        return not (self.inputs or self.needs_comment)

    def read(self, comment: str, typed: Mapping[str, str]) -> dict[str, Any]:
        """Raises `BadInput`. A value that the choice does not ask for is refused, as its sender expects it to count."""
        if self.fault:
            raise BadInput(self.fault)
        if stray := typed.keys() - {item.name for item in self.inputs}:
            wanted, field = ", ".join(item.name for item in self.inputs), one_line(f"input.{min(stray)}")
            raise BadInput(f"the choice {self.name} takes {f'only {wanted}' if wanted else 'no values'}", field)
        if self.needs_comment and not comment:
            raise BadInput(f"the choice {self.name} needs a comment, which is the reply", "comment")
        return {item.name: item.read(typed.get(item.name)) for item in self.inputs}


def offers(policy: Policy, wait: Wait, names: Mapping[str, Any]) -> list[Offer]:
    """A preset has nothing to offer on a payload that is not of its kind."""
    if isinstance(policy.choices, dict):
        return [_own(name, choice, names) for name, choice in policy.choices.items()]
    with suppress(Refused):
        if policy.choices and shape_of(wait.payload) in _SHAPES[policy.choices]:
            return list(_Request(wait).offers())
    return []


def _label(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")


def _own(name: str, choice: Choice, names: Mapping[str, Any]) -> Offer:
    def build(filled: Filled) -> Any:
        try:
            given = {"person": filled.person, "approvers": list(filled.approvers), "comment": filled.comment}
            return render(choice.answer, {**names, **given, "input": filled.values})
        except RenderError as error:
            raise BadInput(f"the answer of the choice {name} cannot be made: {error}") from None

    def bound(given: Any) -> Decimal | None:
        if given is not None and as_number(given := render(given, names)) is None:
            raise RenderError("it is not a number")
        return as_number(given)

    offer = Offer(name, choice.label or _label(name), build, [Input(key, ask.kind) for key, ask in choice.ask.items()])
    try:
        bounded = (Input(key, a.kind, least=bound(a.min), most=bound(a.max)) for key, a in choice.ask.items())
        return replace(offer, inputs=list(bounded))
    except RenderError as error:
        return replace(offer, fault=f"the choice {name} cannot be used, because a bound is not known: {error}")


class _Request:
    """A request of LangChain or Agent Inbox. It may be about several tool calls, and a choice decides them all."""

    def __init__(self, wait: Wait) -> None:
        self._shape, self._calls = shape_of(wait.payload), requested_calls(wait.payload)
        self._is_inbox = self._shape == "agent_inbox"
        self._allowed = [
            {name for name, words in _DECISIONS.items() if words[self._is_inbox] in kinds}
            for kinds in allowed_decisions(wait)
        ]

    def offers(self) -> Iterator[Offer]:
        """A call that does not allow the choice itself may get the nearest decision that has the same effect."""
        for name, nearest in (("approve", None), ("reject", "respond"), ("edit", "approve"), ("respond", None)):
            kinds = [name if name in own else nearest if nearest in own else None for own in self._allowed]
            if name in kinds and None not in kinds:
                inputs = [item for n, kind in enumerate(kinds) if kind == "edit" for item in self._inputs(n).values()]
                label = "Edit and approve" if name == "edit" else _label(name)
                yield Offer(name, label, partial(self._answer, list(map(str, kinds))), inputs, name == "respond")

    def _inputs(self, index: int) -> dict[str, Input]:
        """By argument. In a batch, their names begin with the call's number."""
        prefix, arguments = f"{index + 1}." if len(self._calls) > 1 else "", self._calls[index]["args"]
        items = arguments.items() if isinstance(arguments, dict) else ()
        return {key: Input.to_edit(f"{prefix}{key}", value) for key, value in items}

    def _answer(self, kinds: list[str], filled: Filled) -> Any:
        decisions = [self._decision(index, kind, filled) for index, kind in enumerate(kinds)]
        return decisions if self._is_inbox else decisions[0] if self._shape == "per_call" else {"decisions": decisions}

    def _decision(self, index: int, kind: str, filled: Filled) -> dict[str, Any]:
        tool, reply = self._calls[index]["name"], filled.comment or _REJECTED
        arguments = {key: filled.values.get(item.name, item.current) for key, item in self._inputs(index).items()}
        if self._is_inbox:
            args = reply if kind == "respond" else None if kind == "reject" else {"action": tool, "args": arguments}
            return {"type": _DECISIONS[kind][True], "args": args}
        if kind == "edit":
            return {"type": kind, "edited_action": {"name": tool, "args": arguments}}
        has_message = kind == "respond" or (kind == "reject" and filled.comment)
        return {"type": kind, "message": reply} if has_message else {"type": kind}
