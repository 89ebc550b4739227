"""One request as an approver sees it, a list of them in groups, and what they have answered."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from markupsafe import Markup

from sweeper.approvals.access import Visitor, may_decide
from sweeper.approvals.answering import BLOCKED, LONGEST_COMMENT, last_answer_of
from sweeper.approvals.counting import Tally, described
from sweeper.approvals.question import Question, outcome_of
from sweeper.base.errors import BadInput
from sweeper.base.model import Entry, Key
from sweeper.base.plain import digest
from sweeper.decisions.sealing import TYPED
from sweeper.notify.compose import FATES
from sweeper.policy.choices import Offer, arguments_of, label_of
from sweeper.web.forms import Draft, Form, mark_of, wait_field
from sweeper.web.rendering import fragment, said_to_approver

MOST_CHARACTERS = 800_000  # of a list's requests, so that its form can always be posted
RECENT_SECONDS = 5  # for which the lookups that have just let the visitor in are used again


class Card(NamedTuple):
    """A request in a list."""

    part: str
    thread_id: str
    is_ticked: bool
    body: Markup


@dataclass
class Group:
    """Requests of one kind, with the same buttons. Only those can be decided together."""

    part: str
    name: str
    buttons: list[tuple[str, str]]  # the name and the label of each choice that needs nothing typed
    comment: str
    cards: list[Card] = field(default_factory=list)


@dataclass
class Listing:
    """Each question is read, written out and dropped in turn, because their payloads may be large."""

    groups: dict[str, Group] = field(default_factory=dict)
    keys: set[Key] = field(default_factory=set)
    is_cut: bool = False

    @classmethod
    def of(
        cls, questions: Iterable[Question], visitor: Visitor, form: Form, errors: Mapping[Key, Exception]
    ) -> "Listing":
        listing, room = cls(), MOST_CHARACTERS
        for question in questions:
            assert question.subject
            draft, error = form.get(part := part_of(question.key), Draft()), errors.get(question.key)
            body = card(question, visitor, draft, error, f"{part}:")
            if (room := room - len(body)) < 0 and listing.keys:
                listing.is_cut = True
                break
            buttons = [(offer.name, offer.label) for offer in _offers(question) if offer.is_one_click]
            kind = digest(question.subject.policy.name, question.subject.name, [name for name, _ in buttons])
            shared = form.get(kind, Draft())
            group = listing.groups.setdefault(kind, Group(kind, question.subject.name, buttons, shared.comment))
            is_ticked = draft.digest == question.digest and bool(draft.ticked_in or shared.ticks_all)
            group.cards.append(Card(part, question.key.thread_id, is_ticked, body))
            listing.keys.add(question.key)
        return listing


def part_of(key: Key) -> str:
    return digest(*key)


def _offers(question: Question) -> list[Offer]:
    return [] if question.obstacle else [offer for offer in question.offers if not offer.fault]


def card(question: Question, visitor: Visitor, draft: Draft, error: Exception | None, prefix: str = "") -> Markup:
    assert question.subject
    tally, offers = Tally(question, since := time.monotonic() - RECENT_SECONDS), _offers(question)
    right, policy = may_decide(visitor, question, since), question.subject.policy
    editing = [offer for offer in offers if offer.inputs]
    names = [item.name for offer in editing for item in offer.inputs]
    dropped = question.assessment.record.last_dropped(question.key)
    earlier = dropped and last_answer_of(question.context, question.key, right.person, decrypted=True)
    if earlier and draft.key is None:  # their answer was not carried out, so it is theirs to correct
        typed = {name: text for name, text in _typed_in(earlier).items() if name in names}
        draft = Draft(choice=earlier.choice if typed else None, comment=earlier.comment or "", typed=typed)
    values = {
        "question": question,
        "calls": [_without_repetition(call) for call in question.calls],
        "earlier": outcome_of(question),
        "saw_before": (earlier and earlier.shown) or {},
        "why_unfit": dropped.detail if dropped and dropped.choice == "edit" and question.calls else None,
        "on_behalf_of": right.on_behalf_of,
        "approvals": [
            given | {"choice": given["choice"] and label_of(policy, given["choice"])}
            for given in described(tally.standing)
        ],
        "bar": tally.bar_to(right),
        "faults": [offer.fault for offer in question.offers if offer.fault],
        "plain": [offer for offer in offers if not offer.inputs],
        # A form can have each field only once, so choices that share one share a section.
        "sections": [[offer] for offer in editing] if len(set(names)) == len(names) else [editing],
        "draft": draft,
        "error": error and said_to_approver(error),
        "faulty": error.field if isinstance(error, BadInput) else None,
        "prefix": prefix,
        "wait": wait_field(question),
    }
    return fragment("card.html", values, mark_of=mark_of, fates=FATES, blocked=BLOCKED, longest_comment=LONGEST_COMMENT)


def _without_repetition(call: Mapping[str, Any]) -> dict[str, Any]:
    """LangChain's default description only repeats the tool and its arguments, which the page shows anyway."""
    text, repeated = call["description"], f"\n\nTool: {call['name']}\nArgs: {call['args']}"
    text = text.removesuffix(repeated) if isinstance(text, str) else text
    return {**call, "description": None if text == "Tool execution requires approval" else text}


def _typed_in(entry: Entry) -> dict[str, str]:
    return {name.removeprefix(TYPED): text for name, text in (entry.fields or {}).items() if name.startswith(TYPED)}


def answered(entry: Entry) -> dict[str, Any]:
    """What a person saw and gave, from its row in the audit. Each argument of a call has its old and its new value."""
    stored, shown = entry.fields or {}, dict(entry.shown or {})
    typed = _typed_in(entry)
    listed = shown.pop("tool_calls") if "tool_calls" in shown and "tool_calls" not in stored else []
    calls = []
    for number, (call, arguments) in enumerate(zip(listed, arguments_of(listed), strict=True), start=1):
        rows = [(item.label, item.shown, typed.pop(item.name, item.shown)) for item in arguments.fields.values()]
        is_rejected = len(listed) > 1 and typed.pop(str(number), None) == "reject"
        calls.append({"name": call["name"], "rows": rows, "is_rejected": is_rejected})
    fields = {path: shown.get(path, value) for path, value in stored.items() if not path.startswith(TYPED)}
    return {"fields": fields, "calls": calls, "typed": typed, "comment": entry.comment}
