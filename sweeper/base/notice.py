"""A notice, from when a step writes it until a receiver has taken it."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sweeper.base.model import FINAL_ACTIONS, Keyed

RESOLVE = "resolve"  # the action of the notice that closes a pager's incident
UNTAKEN = "untaken"  # that of the notice which tells a person that their decision had no effect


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
    assignee: str | None
    requester: str | None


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
    def is_about_open_wait(self) -> bool:
        return not self.has_wait_ended and self.action != UNTAKEN

    @property
    def has_wait_ended(self) -> bool:
        return self.action in (*FINAL_ACTIONS, RESOLVE)

    @property
    def audited_as(self) -> str:
        """The audit has one row for a decision itself, so the notices about it have another action."""
        return "notify" if self.action in (*FINAL_ACTIONS, UNTAKEN) else self.action


@dataclass(frozen=True, slots=True)
class Addressed:
    """What takes the place of a notice that has an audience."""

    notices: Sequence[Notice]
    escalated: Mapping[str, str | None]  # to add to the wait's
    problem: str | None  # why somebody who was meant is not reached, or cannot decide
