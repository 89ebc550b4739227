"""A notice, from when a step writes it until a receiver has taken it."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, get_args

from sweeper.base.model import FINAL_ACTIONS, Keyed

RESOLVE = "resolve"  # the action of the notice that closes a pager's incident
UNTAKEN = "untaken"  # that of the notice which tells a person that their decision had no effect
WITHDRAWN = "withdrawn"  # that of the notice which says that new input or a deletion has taken a question away
TRANSLATIONS = "translations"  # in a queued notice's data: its title and text in each language but English
Event = Literal["opened", "changed", "decided", "failed", "ended"]
EVENTS = get_args(Event)


def new_id() -> str:
    return f"msg_{uuid.uuid4().hex}"


@dataclass(frozen=True, slots=True)
class Sent:
    """How far one notice step has got on one wait."""

    count: int
    at: datetime


@dataclass(frozen=True, slots=True)
class Audience:
    """Whom a step's `to` names. Who those people are is looked up when the notice is about to be sent."""

    roles: tuple[str, ...]  # of assignee, manager and requester
    named: tuple[str | None, ...]  # ids or addresses. None stands for a template that could not be filled in.
    assignee: tuple[str, ...] | str | None  # ledgers of format 2 hold a single id
    requester: str | None
    but: tuple[str, ...] = ()  # the people who know of the wait already

    @property
    def assignees(self) -> tuple[str, ...]:
        return (self.assignee,) if isinstance(self.assignee, str) else self.assignee or ()


@dataclass(frozen=True, slots=True)
class Reach:
    """Where one of a wait's notices has been sent."""

    receiver: str
    to: str | None
    audience: Audience | None


@dataclass(frozen=True, slots=True)
class Notice(Keyed):
    """A message for one receiver, rendered. `receiver` is empty for the log."""

    id: str
    receiver: str
    action: str
    policy: str
    title: str
    data: Mapping[str, Any]  # the webhook's `data`
    due: datetime
    queued_at: datetime
    attempts: int = 0
    batch: str | None = None  # the digest that it travels in
    finished: frozenset[str] | None = None  # the recipients who have their copy already
    detail: str | None = None  # why it has not been delivered so far
    audience: Audience | None = None  # until it has been replaced by a notice for each person
    may_decide: bool | None = None  # whether its person should get a personal link
    is_listed: bool | None = None  # whether `people` had an entry for its person
    series: str | None = None  # the same for all repeats of one reminder to one recipient

    @property
    def person(self) -> str | None:
        """The id of the one person that it is for, if it is for one."""
        person = self.data.get("person")
        return person if isinstance(person, str) else None

    @property
    def is_reminder(self) -> bool:
        """Of either kind. It is of no use once its wait has been decided."""
        return self.action in ("remind", "escalate")

    @property
    def asks_for_an_answer(self) -> bool:
        return self.is_reminder or self.action == "opened"

    @property
    def has_wait_ended(self) -> bool:
        return self.action in (*FINAL_ACTIONS, RESOLVE, WITHDRAWN, "ended")

    @property
    def audited_as(self) -> str:
        """The audit has one row for a decision itself, so the notices about it have another action."""
        if self.action in EVENTS:
            return "tell"
        return "notify" if self.action in (*FINAL_ACTIONS, UNTAKEN, WITHDRAWN) else self.action


@dataclass(frozen=True, slots=True)
class Staffing:
    """Who was found to be there for a wait's assignees, when people were last looked up."""

    present: tuple[str, ...] | None = None
    team: tuple[str, ...] | None = (
        None  # the same if nobody had asked, so that one look at a team does for all its waits
    )
    former: tuple[str, ...] | None = None  # if set, all but these have yet to be told that the wait is theirs
    problem: str | None = None  # why too few people may decide it


@dataclass(frozen=True, slots=True)
class Addressed:
    """What takes the place of a notice that has an audience."""

    notices: Sequence[Notice]
    escalated: Mapping[str, str | None]  # to add to the wait's
    problem: str | None  # why somebody who was meant is not reached, or cannot decide
    staffing: Staffing | None = None  # if the wait has none yet
