"""A notice's text and its audience. Only `show` fields, and those that the policy's templates name, get into it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from typing import Any, NamedTuple, Self

from sweeper.base.model import Opaque, Wait
from sweeper.base.notice import EVENTS, TRANSLATIONS, UNTAKEN, WITHDRAWN, Audience, Notice, Reach, new_id
from sweeper.base.plain import as_text, digest, one_line, storable
from sweeper.language import (
    ENGLISH,
    Language,
    current_language,
    for_translation,
    moment_in_words,
    span_in_words,
    speaking,
    tr,
)
from sweeper.ledger.records import WaitRow
from sweeper.notify.messages import shorten
from sweeper.policy.durations import spell
from sweeper.policy.events import Tell
from sweeper.policy.fields import ROLES, given_keys
from sweeper.policy.governing import MOST_ASSIGNEES, Parties, shown_to_approver, template_names
from sweeper.policy.people import LONGEST_ID
from sweeper.policy.rules import Policy, Step
from sweeper.policy.schema import Config
from sweeper.policy.templates import RenderError, TooCostly, render
from sweeper.questions.facts import BREAKPOINT, Facts

LOG = ""  # the receiver of a step that names none
MOST_CHARACTERS = 8000  # of a text
_HEADLINES = {
    "remind": for_translation("Reminder"),
    "escalate": for_translation("Escalation"),
    "reject": for_translation("Rejected by timeout"),
    "approve": for_translation("Approved by timeout"),
    "expire": for_translation("Expired"),
    "opened": for_translation("Waiting for an answer"),
    "changed": for_translation("Changed"),
    "decided": for_translation("Decided"),
    "failed": for_translation("The run has failed"),
    "ended": for_translation("Ended"),
    UNTAKEN: for_translation("Your decision was not carried out"),
    WITHDRAWN: for_translation("Withdrawn"),
}
FATES = {
    "reject": for_translation("be rejected"),
    "approve": for_translation("be approved"),
    "expire": for_translation("expire"),
}
_GENERIC_TYPES = ("tool_approval", "agent_inbox", "untyped", BREAKPOINT)
_INSTEAD = {
    "to": "the notice goes to the receiver's usual recipients",
    "title": "the default title is sent",
    "message": "the default text is sent",
    "link": "the notice has no link",
    "help": "it is not shown",
}


class PassedOver(NamedTuple):
    """A template that could not be filled in for one wait. The notice goes out all the same."""

    key: str
    why: str
    is_too_costly: bool = False

    def __str__(self) -> str:
        return f"`{self.key}` is passed over because {one_line(self.why, 300)}, so {_INSTEAD[self.key]}"


@dataclass(frozen=True)
class Subject:
    """A wait, as far as its notices may know it."""

    policy: Policy
    facts: Facts
    names: Mapping[str, Any]
    fields: Mapping[str, Any]
    since: datetime
    deadline: datetime | None
    zone: tzinfo
    parties: Parties
    languages: Sequence[Language]  # in which its notices are also written, until it is known who reads them
    passed_over: list[PassedOver] = field(default_factory=list)

    @classmethod
    def of_row(cls, config: Config, row: WaitRow, now: datetime) -> Self:
        """For a wait whose question may be gone."""
        policy = config.by_name.get(row.policy or "") or Policy.model_construct(name=row.policy or "")
        wait = Wait(*row.key, row.state, row.place, row.since, True, row.node, Opaque())
        facts, kept = Facts(wait, {}, known_type=row.type or "unreadable"), row.told.facts if row.told else {}
        names = template_names(policy, facts, row.since, row.deadline, now) | dict(kept)
        zone, parties = config.time_of(policy).zone, Parties(row.assignees, row.requester)
        return cls(policy, facts, names, row.fields, row.since, row.deadline, zone, parties, config.languages)

    @cached_property
    def shown(self) -> dict[str, Any]:
        return shown_to_approver(self.policy, self.facts)

    def notices(
        self,
        step: Step,
        due: datetime,
        now: datetime,
        headline: str | None = None,
        lines: Callable[[], Sequence[str | None]] | None = None,
    ) -> list[Notice]:
        """One for each receiver and each `to`. A final step with no receiver has its log line already."""
        wait, headline = self.facts.wait, headline or _HEADLINES[step.action]
        own_text, own_title = self._fill("message", step.message), self._fill("title", step.title)

        def written(language: Language) -> tuple[str, str]:
            with speaking(language):
                text = own_text or "\n".join(filter(None, lines() if lines else self._lines(step, now, tr(headline))))
                title = one_line(own_title or f"{tr(headline)}: {self.topic}", 150)
            return title, storable(shorten(text, lambda part: len(part) <= MOST_CHARACTERS), MOST_CHARACTERS)

        title, text = written(ENGLISH)
        data = {
            "thread_id": wait.thread_id,
            "interrupt_id": wait.interrupt_id,
            "wait_id": wait.key.wait_id,
            "interrupt_type": one_line(self.facts.type),
            "policy": self.policy.name or None,
            "since": self.since.isoformat(),
            "deadline": self.deadline.isoformat() if self.deadline else None,
            "text": text,
            "fields": self.fields,
            **({TRANSLATIONS: {language: written(language) for language in self.languages}} if self.languages else {}),
        }
        about, (addresses, audience) = (step.action, self.policy.name, title), self._addressees(step)
        every = digest(wait.key, given_keys(step)) if step.every else None
        notice = Notice(*wait.key, "", "", *about, data, due, now, audience=audience)
        return [
            replace(
                notice, id=new_id(), receiver=name, data=data | {"to": to}, series=every and digest(every, name, to)
            )
            for name in dict.fromkeys(step.notify or ([] if step.is_final else [LOG]))
            for to in addresses
        ]

    def for_newcomers(self, former: tuple[str, ...], now: datetime) -> list[Notice]:
        """For those who have become responsible for the wait."""
        notices = self.notices(self._to_assignee("remind"), now, now, for_translation("Assigned to you"))
        return [replace(notice, audience=replace(notice.audience, but=former)) for notice in notices if notice.audience]

    def for_earlier_deadline(self, now: datetime) -> list[Notice]:
        return self.notices(self._to_assignee("remind"), now, now, for_translation("The deadline is now earlier"))

    def for_untaken(self, people: tuple[str, ...], now: datetime, is_cut_short: bool) -> list[Notice]:
        """To send if their decision ends without effect, or without its whole effect."""

        def lines() -> list[str]:
            about = {"who": tr(" and ").join(people), "what": self._what}
            if is_cut_short:
                said = tr("An operator has stopped the agent's run on the decision of {who} about {what}.", **about)
                return [said, tr("Ask them what has been done."), *self._field_lines()]
            said = tr("The decision of {who} about {what} was not carried out.", **about)
            return [said, tr("If the request is still open, it needs a new decision."), *self._field_lines()]

        notices = self.notices(self._to_assignee(UNTAKEN), now, now, lines=lines)
        return [replace(notice, audience=notice.audience and Audience((), people, None, None)) for notice in notices]

    def for_withdrawal(self, reached: Sequence[Reach], now: datetime) -> list[Notice]:
        """To everybody who was asked to answer."""

        def lines() -> list[str]:
            return [tr("Withdrawn: {what} no longer needs an answer.", what=self._what), *self._field_lines()]

        (notice,) = self.notices(Step.model_construct(action=WITHDRAWN), now, now, lines=lines)
        return [
            replace(notice, id=new_id(), receiver=r.receiver, audience=r.audience, data={**notice.data, "to": r.to})
            for r in reached
        ]

    def for_event(self, event: str, tell: Tell, about: Mapping[str, Any], now: datetime) -> list[Notice]:
        """`about` is what an event's `data` has besides a notice's."""
        step, headline = Step.model_construct(action=event, **tell.model_dump(exclude={"when"})), _HEADLINES[event]
        told = [f"{name}: {one_line(about[name])}" for name in ("actor", "choice", "ending") if about[name]]
        subject = replace(self, names={**self.names, **about})
        link = subject.link() if event == "opened" else None

        def lines() -> list[str | None]:
            return [
                tr("{headline}: {what}.", headline=tr(headline), what=self._what),
                *told,
                *self._field_lines(),
                link,
            ]

        return [replace(n, data={**n.data, **about}) for n in subject.notices(step, now, now, lines=lines)]

    @property
    def _what(self) -> str:
        return tr(
            "{type} on thread {thread}", type=one_line(self.facts.type), thread=one_line(self.facts.wait.thread_id)
        )

    def _to_assignee(self, action: Any) -> Step:
        """By the receivers of the first step that is addressed to the assignee or, without one, of the first step."""
        steps = sorted(self.policy.steps, key=lambda step: (not step.notify, "assignee" not in step.to))
        to = ["assignee"] if self.policy.assignee else steps[0].to if steps and action == "remind" else []
        return Step.model_construct(action=action, notify=steps[0].notify if steps else [], to=to)

    def _field_lines(self) -> list[str]:
        return [f"{path.split('.', 1)[-1]}: {one_line(value)}" for path, value in self.fields.items()]

    def _addressees(self, step: Step) -> tuple[list[str | None], Audience | None]:
        """Only a word that is written in the policy names a role, and never one that a template gives."""
        has_people = self.policy.assignee or (step.action in EVENTS and not {*step.to}.isdisjoint(ROLES))
        roles = tuple(word for word in step.to if has_people and word in ROLES)
        filled = [text for template in step.to if template not in roles for text in self._recipients(template)]
        named = list(dict.fromkeys(one_line(text or "", LONGEST_ID).strip() or None for text in filled))
        if has_people and step.to:
            return [None], Audience(roles, tuple(named), self.parties.assignees, self.parties.requester)
        return named or [None], None

    def _recipients(self, template: str) -> list[str | None]:
        with suppress(RenderError):
            if isinstance(value := render(template, self.names), list) and 0 < len(value) <= MOST_ASSIGNEES:
                return [None if item is None else as_text(item) for item in value]
        return [self._fill("to", template)]

    def still_named(self, escalated: Mapping[str, str | None]) -> dict[str, str | None]:
        """A row's `escalated`, less the names that no escalation of today's policy gives."""
        audiences = (replace(self, passed_over=[])._addressees(step)[1] for step in self.policy.escalations)
        named = {name for audience in audiences if audience for name in audience.named if name}
        return {who: next(iter(named & {meant}), who if who in named else None) for who, meant in escalated.items()}

    def unusable_templates(self) -> list[PassedOver]:
        """Those that would be passed over if every step's notice were written now."""
        trial = replace(self, passed_over=[])
        for step in self.policy.steps:
            trial.notices(step, self.since, self.since)
        trial.help()
        return trial.passed_over

    def _fill(self, key: str, template: str | None) -> str | None:
        """None if an old payload lacks a field, or is too large for the template."""
        try:
            value = render(template, self.names, is_id=key == "to")
        except RenderError as error:
            self.passed_over.append(PassedOver(key, str(error), isinstance(error, TooCostly)))
            return None
        if template and (value is None or (key == "to" and not as_text(value).strip())):
            self.passed_over.append(PassedOver(key, f"{template.strip()} is null or empty"))
        return None if value is None else as_text(value)

    def _tools(self) -> str | None:
        """The tools that are waiting to run. Their names are the agent's code, unlike their arguments."""
        calls = self.facts.tool_calls
        if self.facts.type not in _GENERIC_TYPES or not isinstance(calls, list):
            return None
        return one_line(", ".join(dict.fromkeys(as_text(call["name"]) for call in calls if call["name"])), 100)

    @property
    def name(self) -> str:
        """A type that the agent chose says what is being asked. One that we gave does not."""
        kind = self.facts.type
        return one_line(self._tools() or (kind in _GENERIC_TYPES and self.facts.wait.node) or kind)

    @property
    def topic(self) -> str:
        return self.name if self.name == one_line(self.facts.type) else f"{self.name} ({self.facts.type})"

    def _lines(self, step: Step, now: datetime, headline: str) -> list[str | None]:
        about, final = {"headline": headline, "what": self._what, "age": _length(now - self.since)}, self.policy.final
        if step.is_final:
            lines = [tr("{headline}: nobody answered {what} in {age}.", **about)]
        else:
            lines = [tr("{headline}: {what} has waited {age} for an answer.", **about)]
            if final and self.deadline and self.deadline > now:
                when = {"left": _length(self.deadline - now), "moment": moment_in_words(self.deadline, self.zone)}
                lines += [
                    tr(
                        "If nobody answers, it will {fate} in {left}, on {moment}.",
                        fate=tr(FATES[final.action]),
                        **when,
                    )
                ]
            elif final:
                lines += [tr("It is past its deadline, and may {fate} at any time.", fate=tr(FATES[final.action]))]
        if (tools := self._tools()) and "tool" not in self.fields:
            lines += [tr("tool: {names}", names=tools)]
        return [*lines, *self._field_lines(), self.link()]

    def link(self) -> str | None:
        """The policy's own."""
        return one_line(self._fill("link", self.policy.link) or "", 1000) or None

    def help(self) -> str | None:
        return (self._fill("help", self.policy.help) or "").strip()[:2000] or None


def _length(span: timedelta) -> str:
    return spell(span) if current_language() == ENGLISH else span_in_words(span)
