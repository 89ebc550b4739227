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
from sweeper.language import for_translation, tr
from sweeper.policy.arguments import Arguments
from sweeper.policy.inputs import Input
from sweeper.policy.matching import as_number
from sweeper.policy.rules import Choice, Policy
from sweeper.policy.templates import RenderError, render
from sweeper.questions.answers import allowed_decisions
from sweeper.questions.shapes import is_camel_case, requested_calls, shape_of

_SHAPES = {"langchain": ("batched", "per_call"), "agent_inbox": ("agent_inbox",)}
# The presets' choices, each with its name in LangChain and in Agent Inbox.
_DECISIONS = {
    "approve": ("approve", "accept"),
    "reject": ("reject", "ignore"),
    "edit": ("edit", "edit"),
    "respond": ("respond", "response"),
}
# The labels that choices of these names have by default.
_LABELS = {
    "approve": for_translation("Approve"),
    "reject": for_translation("Reject"),
    "edit": for_translation("Edit and approve"),
    "change": for_translation("Change"),
    "respond": for_translation("Respond"),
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

    def read(self, comment: str, typed: Mapping[str, str], language: str | None) -> dict[str, Any]:
        """Raises `BadInput`. A value that the choice does not ask for is refused, as its sender expects it to count."""
        if self.fault:
            raise BadInput(self.fault)
        if stray := typed.keys() - {item.name for item in self.inputs}:
            name = one_line(min(stray))
            what = tr("action {number}", number=name) if name.isdigit() else name
            fault = tr(
                '"{choice}" would ignore the value given for {name}, so nothing was decided',
                choice=self.label,
                name=what,
            )
            raise BadInput(fault, f"input.{name}")
        if self.needs_comment and not comment:
            raise BadInput(tr('"{choice}" needs a comment, which is the reply', choice=self.label), "comment")
        return {item.name: item.read(typed.get(item.name), language) for item in self.inputs}


def offers(policy: Policy, wait: Wait, names: Mapping[str, Any]) -> list[Offer]:
    """A preset has nothing to offer on a payload that is not of its kind."""
    if isinstance(policy.choices, dict):
        return [_own(name, label_of(policy, name), choice, names) for name, choice in policy.choices.items()]
    with suppress(Refused):
        if policy.choices and shape_of(wait.payload) in _SHAPES[policy.choices]:
            return list(_Request(wait).offers())
    return []


def label_of(policy: Policy | None, name: str) -> str:
    if (own := policy.own_choices.get(name) if policy else None) and own.label:
        return own.label
    is_usual = name in _LABELS and not (own and name == "edit")
    return tr(_LABELS[name]) if is_usual else name[:1].upper() + name[1:].replace("_", " ")


def _own(name: str, label: str, choice: Choice, names: Mapping[str, Any]) -> Offer:
    def build(filled: Filled) -> Any:
        try:
            given = {"person": filled.person, "approvers": list(filled.approvers), "comment": filled.comment}
            return render(choice.answer, {**names, **given, "input": filled.values})
        except RenderError as error:
            raise BadInput(tr('"{choice}" cannot be used for this request: {why}', choice=label, why=error)) from None

    def bound(given: Any) -> Decimal | None:
        if given is not None and as_number(given := render(given, names)) is None:
            raise RenderError("it is not a number")
        return as_number(given)

    offer = Offer(name, label, build, [Input(key, ask.kind) for key, ask in choice.ask.items()])
    try:
        bounded = (Input(key, a.kind, least=bound(a.min), most=bound(a.max)) for key, a in choice.ask.items())
        return replace(offer, inputs=list(bounded))
    except RenderError as error:
        return replace(
            offer, fault=tr('"{choice}" cannot be used, because a bound is not known: {why}', choice=label, why=error)
        )


def arguments_of(calls: Sequence[Mapping[str, Any]], schema: Any = None) -> list[Arguments]:
    """If there are several calls, the names of their fields begin with the call's number."""
    return [Arguments(call["args"], index if len(calls) > 1 else None, schema) for index, call in enumerate(calls)]


class _Request:
    """A request of LangChain or Agent Inbox. `edit` decides each tool call by itself, and the other choices all."""

    def __init__(self, wait: Wait) -> None:
        self._shape, self._calls = shape_of(wait.payload), requested_calls(wait.payload)
        self._is_inbox, self._is_javascript = self._shape == "agent_inbox", is_camel_case(wait.payload)
        self._arguments = arguments_of(self._calls, wait.response_schema)
        self._allowed = [
            {name for name, words in _DECISIONS.items() if words[self._is_inbox] in kinds}
            for kinds in allowed_decisions(wait)
        ]
        # A call that does not allow a decision itself may get the nearest one that has the same effect.
        self._yes, self._no = self._nearest("approve", "edit"), self._nearest("reject", "respond")

    def _nearest(self, *kinds: str) -> list[str | None]:
        return [next((kind for kind in kinds if kind in own), None) for own in self._allowed]

    def offers(self) -> Iterator[Offer]:
        whole = {"approve": self._nearest("approve"), "reject": self._no, "respond": self._nearest("respond")}
        for name in _DECISIONS:
            if name == "edit":
                yield from self._one_by_one()
            elif name in whole[name] and None not in whole[name]:
                yield Offer(name, label_of(None, name), partial(self._answer, whole[name]), (), name == "respond")

    def _one_by_one(self) -> Iterator[Offer]:
        # After one rejection, LangChain.js runs none of the calls.
        inputs, is_batch = list[Input](), len(self._calls) > 1 and not self._is_javascript
        for index, (yes, no) in enumerate(zip(self._yes, self._no, strict=True)):
            if not (verdicts := (*["approve"] * bool(yes), *["reject"] * bool(no))):
                return
            inputs += [Input(str(index + 1), "text", verdicts[0], options=verdicts, call=index)] * is_batch
            inputs += self._arguments[index].fields.values() if "edit" in self._allowed[index] else ()
        if any("edit" in own for own in self._allowed):
            label = tr("Change or reject some, and approve the rest") if is_batch else label_of(None, "edit")
            yield Offer("edit", label, self._edited, inputs)
        elif is_batch and any(self._yes) and any(self._no):
            yield Offer("edit", tr("Reject some, and approve the rest"), self._edited, inputs)

    def _edited(self, filled: Filled) -> Any:
        kinds = []
        for index, arguments in enumerate(self._arguments):
            changed, is_no = arguments.changed(filled.values), filled.values.get(str(index + 1)) == "reject"
            if (is_no := is_no and len(self._calls) > 1) and changed:
                fault = tr("{name} was changed in an action that is to be rejected", name=changed[0].label)
                raise BadInput(fault, f"input.{changed[0].name}")
            kinds.append(self._no[index] if is_no else "edit" if changed else self._yes[index])
        if {*kinds} <= {"reject", "respond"}:
            raise BadInput(tr('to reject every action, choose "{choice}"', choice=label_of(None, "reject")), "choice")
        return self._answer(kinds, filled)

    def _answer(self, kinds: Sequence[str | None], filled: Filled) -> Any:
        decisions = [self._decision(index, str(kind), filled) for index, kind in enumerate(kinds)]
        return decisions if self._is_inbox else decisions[0] if self._shape == "per_call" else {"decisions": decisions}

    def _decision(self, index: int, kind: str, filled: Filled) -> dict[str, Any]:
        tool, reply = self._calls[index]["name"], filled.comment or _REJECTED
        arguments = self._arguments[index].with_values(filled.values)
        if self._is_inbox:
            args = reply if kind == "respond" else None if kind == "reject" else {"action": tool, "args": arguments}
            return {"type": _DECISIONS[kind][True], "args": args}
        if kind == "edit":
            return {
                "type": kind,
                "editedAction" if self._is_javascript else "edited_action": {"name": tool, "args": arguments},
            }
        has_message = kind == "respond" or (kind == "reject" and filled.comment)
        return {"type": kind, "message": reply} if has_message else {"type": kind}
