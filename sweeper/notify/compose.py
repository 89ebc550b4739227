"""A notice's text and its people. Only `show` fields, and those that the policy's templates name, get into it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from sweeper.base.errors import Unresolved
from sweeper.base.model import Opaque, Wait
from sweeper.base.notice import UNTAKEN, Addressed, Audience, Notice, new_id
from sweeper.base.plain import as_text, digest, one_line, storable
from sweeper.ledger.records import WaitRow
from sweeper.notify.delivery import Destination
from sweeper.notify.messages import shorten
from sweeper.people.links import personal_link, thread_link
from sweeper.people.roles import Roles
from sweeper.policy.durations import spell
from sweeper.policy.fields import given_keys
from sweeper.policy.governing import Parties
from sweeper.policy.people import LONGEST_ID, Person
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
}
FATES = {"reject": "be rejected", "approve": "be approved", "expire": "expire"}
_GENERIC_TYPES = ("tool_approval", "agent_inbox", "untyped", BREAKPOINT)
_INSTEAD = {
    "to": "the notice goes to the receiver's usual recipients",
    "title": "the default title is sent",
    "message": "the default text is sent",
    "link": "the notice has no link",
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

    def notices(self, step: Step, due: datetime, now: datetime, headline: str | None = None) -> list[Notice]:
        """One for each receiver and each `to`. A final step with no receiver has its log line already."""
        wait, headline = self.facts.wait, headline or _HEADLINES[step.action]
        text = self._fill("message", step.message) or self._text(step, now, headline)
        data = {
            "thread_id": wait.thread_id,
            "interrupt_id": wait.interrupt_id,
            "wait_id": wait.key.wait_id,
            "interrupt_type": one_line(self.facts.type),
            "policy": self.policy.name,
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

    def for_new_assignee(self, now: datetime) -> list[Notice]:
        return self.notices(self._to_assignee("remind"), now, now, "Reassigned to you") if self.policy.assignee else []

    def for_untaken(self, person: str, now: datetime) -> list[Notice]:
        """To send if this person's decision ends without effect."""
        what = f"{one_line(self.facts.type)} on thread {one_line(self.facts.wait.thread_id)}"
        text = f"The decision of {person} about {what} was not carried out."
        text = "\n".join([text, "If the request is still open, it needs a new decision.", *self._field_lines()])
        audience = Audience((), (person,), None, None) if self.policy.assignee else None
        notices = self.notices(self._to_assignee(UNTAKEN), now, now, "Your decision was not carried out")
        return [replace(notice, data={**notice.data, "text": text}, audience=audience) for notice in notices]

    def _to_assignee(self, action: Any) -> Step:
        """By the receivers of the first step that is addressed to the assignee or, without one, of the first step."""
        steps = sorted(self.policy.steps, key=lambda step: "assignee" not in step.to)
        to = ["assignee"] if self.policy.assignee else []
        return Step.model_construct(action=action, notify=steps[0].notify if steps else [], to=to)

    def _field_lines(self) -> list[str]:
        return [f"{path.split('.', 1)[-1]}: {one_line(value)}" for path, value in self.fields.items()]

    def _addressees(self, step: Step) -> tuple[list[str | None], Audience | None]:
        """Only a word that is written in the policy names a role, and never one that a template gives."""
        roles = tuple(word for word in step.to if self.policy.assignee and word in ROLES)
        filled = (self._fill("to", template) for template in step.to if template not in roles)
        named = list(dict.fromkeys(one_line(text or "", LONGEST_ID).strip() or None for text in filled))
        if self.policy.assignee and step.to:
            return [None], Audience(roles, tuple(named), self.parties.assignee, self.parties.requester)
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
        what = f"{one_line(self.facts.type)} on thread {one_line(self.facts.wait.thread_id)}"
        age, final = spell(now - self.since), self.policy.final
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


def untaken_notices(config: Config, row: WaitRow, person: str, now: datetime) -> list[Notice]:
    """Only the ledger's row is needed, because the question may be gone. The person may have closed the page."""
    if (policy := config.by_name.get(row.policy or "")) is None:
        return []
    wait = Wait(*row.key, row.state, row.place, row.since, True, row.node, Opaque())
    facts, zone = Facts(wait, {}, known_type=row.type), config.time_of(policy).zone
    return Subject(policy, facts, {}, row.fields, row.since, None, zone, Parties()).for_untaken(person, now)


class Addressing:
    """Works out the people of one notice. Whatever goes wrong, somebody gets it."""

    def __init__(self, notice: Notice, audience: Audience, roles: Roles, destination: Destination) -> None:
        self._notice, self._audience, self._roles, self._destination = notice, audience, roles, destination
        self._notices: dict[str, Notice] = {}  # by person
        self._escalated: dict[str, str | None] = {}
        self._problems: list[str] = []

    def result(self) -> Addressed:
        audience, missed = self._audience, []
        meant = [(role, audience.requester if role == "requester" else audience.assignee) for role in audience.roles]
        for role, person_id in (*meant, *(("named", name) for name in audience.named)):
            if person_id is None:  # the wait's own row says why, unless there is simply no requester
                missed += [] if role == "requester" and len(audience.roles) + len(audience.named) > 1 else [""]
                continue
            try:
                self._add(role, person_id)
            except Unresolved as error:
                missed.append(f"the manager of {person_id}" if role == "manager" else person_id)
                self._problems.append(f"{error}, so the notice went to the receiver's usual recipients")
        notices = list(self._notices.values())
        if missed:
            names, text = ", ".join(dict.fromkeys(filter(None, missed))), self._notice.data["text"]
            notices.append(self._copy(text=f"For {names}\n{text}" if names else text))
        return Addressed(notices, self._escalated, one_line("; ".join(dict.fromkeys(self._problems)), 800) or None)

    def _add(self, role: str, meant: str) -> None:
        """Raises `Unresolved`."""
        roles, notice = self._roles, self._notice
        person_id = roles.stand_in(roles.manager_of(meant) if role == "manager" else meant)
        entry = roles.entry(person_id)
        to = self._destination.address_of(person_id, entry or Person())
        should_decide = notice.is_about_open_wait and (role == "assignee" or notice.action == "escalate")
        should_decide = should_decide and role != "requester" and not person_id.startswith("#")
        may_decide = should_decide and not roles.is_requester(person_id, self._audience.requester)
        if should_decide and not may_decide and role != "named":
            self._problems.append(f"{person_id} is the requester, and may not decide; `reassign` the wait")
        if self._destination.lacks_address(to):
            self._problems.append(f"no address of {person_id} is known, so the receiver's usual recipients were told")
        elif entry is None and roles.directory.is_configured and role != "named" and "@" not in person_id:
            self._problems.append(f"`people` does not know {person_id}, so that id was used as the address")
        if may_decide and notice.action == "escalate":
            self._escalated[person_id] = meant if role == "named" else self._escalated.get(person_id)
        if may_decide or person_id not in self._notices:
            self._notices[person_id] = replace(
                self._copy(to=to, person=person_id), may_decide=may_decide, is_listed=bool(entry)
            )

    def _copy(self, **data: str) -> Notice:
        notice = self._notice
        series = notice.series and digest(notice.series, data.get("person"))
        return replace(notice, id=new_id(), audience=None, series=series, data={**notice.data, **data})


def with_link(notice: Notice, config: Config, destination: Destination, now: datetime) -> Notice:
    """The notice as it is sent. It may hold a personal link, so it must not be stored or logged."""
    http, policy, text, link = config.http, config.by_name.get(notice.policy), notice.data["text"], None
    is_wanted = notice.may_decide and notice.is_about_open_wait and policy and policy.choices and http.link_secret
    if is_wanted and notice.person and destination.is_private(notice.data["to"] or ""):
        link = personal_link(http, notice.key, notice.person, now, notice.is_listed)
        text += f"\nAnswer here (the link is yours alone, so do not forward it): {link}"
    elif http.public_url:
        text += f"\nDetails: {thread_link(http, notice.thread_id)}"
    return replace(notice, data={**notice.data, "text": text, "person": notice.person, "answer_url": link})
