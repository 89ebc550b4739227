"""A notice's text and its audience. Only `show` fields, and those that the policy's templates name, get into it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any, NamedTuple, Self

from sweeper.base.model import Opaque, Wait
from sweeper.base.notice import EVENTS, UNTAKEN, WITHDRAWN, Audience, Notice, Reach, new_id
from sweeper.base.plain import as_text, digest, one_line, storable
from sweeper.ledger.records import WaitRow
from sweeper.notify.messages import shorten
from sweeper.policy.durations import spell
from sweeper.policy.events import Tell
from sweeper.policy.fields import given_keys
from sweeper.policy.governing import Parties, shown_to_approver, template_names
from sweeper.policy.people import LONGEST_ID
from sweeper.policy.rules import ROLES, Policy, Step
from sweeper.policy.schema import Config
from sweeper.policy.templates import RenderError, TooCostly, render
from sweeper.questions.facts import BREAKPOINT, Facts

LOG = ""  # the receiver of a step that names none
MOST_CHARACTERS = 8000  # of a text
_HEADLINES = {
    "remind": "Reminder",
    "escalate": "Escalation",
    "reject": "Rejected by timeout",
    "approve": "Approved by timeout",
    "expire": "Expired",
    "opened": "Waiting for an answer",
    "changed": "Changed",
    "decided": "Decided",
    "failed": "The run has failed",
    "ended": "Ended",
}
FATES = {"reject": "be rejected", "approve": "be approved", "expire": "expire"}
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
    passed_over: list[PassedOver] = field(default_factory=list)

    @classmethod
    def of_row(cls, config: Config, row: WaitRow, now: datetime) -> Self:
        """For a wait whose question may be gone."""
        policy = config.by_name.get(row.policy or "") or Policy.model_construct(name=row.policy or "")
        wait = Wait(*row.key, row.state, row.place, row.since, True, row.node, Opaque())
        facts, kept = Facts(wait, {}, known_type=row.type or "unreadable"), row.told.facts if row.told else {}
        names = template_names(policy, facts, row.since, row.deadline, now) | dict(kept)
        zone, parties = config.time_of(policy).zone, Parties(row.assignees, row.requester)
        return cls(policy, facts, names, row.fields, row.since, row.deadline, zone, parties)

    @cached_property
    def shown(self) -> dict[str, Any]:
        return shown_to_approver(self.policy, self.facts)

    def notices(
        self, step: Step, due: datetime, now: datetime, headline: str | None = None, text: str | None = None
    ) -> list[Notice]:
        """One for each receiver and each `to`. A final step with no receiver has its log line already."""
        wait, headline = self.facts.wait, headline or _HEADLINES[step.action]
        text = self._fill("message", step.message) or text or self._text(step, now, headline)
        data = {
            "thread_id": wait.thread_id,
            "interrupt_id": wait.interrupt_id,
            "wait_id": wait.key.wait_id,
            "interrupt_type": one_line(self.facts.type),
            "policy": self.policy.name or None,
            "since": self.since.isoformat(),
            "deadline": self.deadline.isoformat() if self.deadline else None,
            "text": storable(shorten(text, lambda part: len(part) <= MOST_CHARACTERS), MOST_CHARACTERS),
            "fields": self.fields,
        }
        title = one_line(self._fill("title", step.title) or f"{headline}: {self.topic}", 150)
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
        notices = self.notices(self._to_assignee("remind"), now, now, "Assigned to you")
        return [replace(notice, audience=replace(notice.audience, but=former)) for notice in notices if notice.audience]

    def for_untaken(self, people: tuple[str, ...], now: datetime) -> list[Notice]:
        """To send if their decision ends without effect."""
        said = f"The decision of {' and '.join(people)} about {self._what} was not carried out."
        text = "\n".join([said, "If the request is still open, it needs a new decision.", *self._field_lines()])
        notices = self.notices(self._to_assignee(UNTAKEN), now, now, "Your decision was not carried out", text)
        return [replace(notice, audience=notice.audience and Audience((), people, None, None)) for notice in notices]

    def for_withdrawal(self, reached: Sequence[Reach], now: datetime) -> list[Notice]:
        """To everybody who was asked to answer."""
        text = "\n".join([f"Withdrawn: {self._what} no longer needs an answer.", *self._field_lines()])
        (notice,) = self.notices(Step.model_construct(action=WITHDRAWN), now, now, "Withdrawn", text)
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
        text = "\n".join(filter(None, [f"{headline}: {self._what}.", *told, *self._field_lines(), link]))
        return [replace(n, data={**n.data, **about}) for n in subject.notices(step, now, now, text=text)]

    @property
    def _what(self) -> str:
        return f"{one_line(self.facts.type)} on thread {one_line(self.facts.wait.thread_id)}"

    def _to_assignee(self, action: Any) -> Step:
        """By the receivers of the first step that is addressed to the assignee or, without one, of the first step."""
        steps = sorted(self.policy.steps, key=lambda step: "assignee" not in step.to)
        to = ["assignee"] if self.policy.assignee else []
        return Step.model_construct(action=action, notify=steps[0].notify if steps else [], to=to)

    def _field_lines(self) -> list[str]:
        return [f"{path.split('.', 1)[-1]}: {one_line(value)}" for path, value in self.fields.items()]

    def _addressees(self, step: Step) -> tuple[list[str | None], Audience | None]:
        """Only a word that is written in the policy names a role, and never one that a template gives."""
        has_people = self.policy.assignee or (step.action in EVENTS and not {*step.to}.isdisjoint(ROLES))
        roles = tuple(word for word in step.to if has_people and word in ROLES)
        filled = (self._fill("to", template) for template in step.to if template not in roles)
        named = list(dict.fromkeys(one_line(text or "", LONGEST_ID).strip() or None for text in filled))
        if has_people and step.to:
            return [None], Audience(roles, tuple(named), self.parties.assignees, self.parties.requester)
        return named or [None], None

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
            value = render(template, self.names)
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
    def topic(self) -> str:
        """A type that the agent chose says what is being asked. One that we gave does not."""
        kind = self.facts.type
        name = self._tools() or (self.facts.wait.node if kind in _GENERIC_TYPES else None)
        return f"{name} ({kind})" if name else one_line(kind)

    def _text(self, step: Step, now: datetime, headline: str) -> str:
        what, age, final = self._what, spell(now - self.since), self.policy.final
        if step.is_final:
            lines = [f"{headline}: nobody answered {what} in {age}."]
        else:
            lines = [f"{headline}: {what} has waited {age} for an answer."]
            if final and self.deadline and self.deadline > now:
                moment = self.deadline.astimezone(self.zone).strftime("%a %Y-%m-%d %H:%M %Z")
                lines.append(
                    f"If nobody answers, it will {FATES[final.action]} in {spell(self.deadline - now)}, on {moment}."
                )
            elif final:
                lines.append(f"It is past its deadline, and may {FATES[final.action]} at any time.")
        if (tools := self._tools()) and "tool" not in self.fields:
            lines.append(f"tool: {tools}")
        return "\n".join(filter(None, [*lines, *self._field_lines(), self.link()]))

    def link(self) -> str | None:
        """The policy's own."""
        return one_line(self._fill("link", self.policy.link) or "", 1000) or None

    def help(self) -> str | None:
        return (self._fill("help", self.policy.help) or "").strip()[:2000] or None
