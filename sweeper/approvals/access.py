"""Who may see a wait, and who may decide it. Every page and command asks `may_see` or `may_decide`.

Both go by the people and the policy of this moment. A link or a sign-in only proves who somebody is.
Once a wait is decided, whoever had a link to it or its form is told who decided it, and nothing of its payload.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from sweeper.approvals.question import Question
from sweeper.base.errors import NotEntitled
from sweeper.ledger.records import WaitRow
from sweeper.ledger.reports import Ending
from sweeper.people.directory import Directory
from sweeper.people.roles import Roles
from sweeper.policy.schema import Config


@dataclass(frozen=True)
class Visitor:
    """Who is answering, as far as their way in has proved it."""

    via: Literal["link", "page", "command"]
    person: str | None = None  # the id in a link, or an operator's name
    user: str | None = None  # the name that the sign-in proxy gives
    was_listed: bool = False  # `people` had an entry for that id when the link was made

    def require_valid_link(self, roles: Roles) -> None:
        """Raises `NotEntitled` if the link no longer proves who somebody is."""
        person = str(self.person)
        if self.user and not roles.is_signed_in_as(self.user, person):
            raise NotEntitled("this link was sent to somebody else")
        if self.was_listed and roles.directory.is_configured and roles.entry(person) is None:
            raise NotEntitled(f"{person} is no longer among the people who can decide, so this link has ended")
        if roles.has_left(person):
            raise NotEntitled(f"{person} has left, so this link has ended")


def may_decide(visitor: Visitor, question: Question, since: float) -> str:
    """The id under which they may decide an undecided wait. Raises `NotEntitled` with the reason, or `LookupFailed`."""
    roles, row, subject, person = question.roles(since), question.row, question.subject, visitor.person
    if row is None or visitor.via != "command":  # whoever has the ledger's password need not be the assignee
        if not (row and subject and subject.policy.assignee and subject.policy.choices):
            raise NotEntitled("this request cannot be decided here")
        if subject.parties.is_requester_unknown:
            raise NotEntitled("it is not known who made this request, so it cannot be decided here")
        if visitor.via == "link":
            visitor.require_valid_link(roles)
        responsible = roles.responsible(row, subject.policy)
        own = (p for p in responsible if (p == person if person else _is_user(roles, str(visitor.user), p)))
        if (person := next(own, None)) is None:
            raise NotEntitled("this request is not yours to decide now; it has gone to somebody else, or back to them")
    if roles.is_requester(str(person), row.requester):
        raise NotEntitled("nobody may decide a request of their own")
    return str(person)


@dataclass(frozen=True)
class Viewer:
    """A signed-in person who is reading pages. Any method may raise `LookupFailed`."""

    user: str
    config: Config
    directory: Directory
    now: datetime
    since: float  # a monotonic time; lookups that are newer are used again

    def roles(self, policy: str | None = None) -> Roles:
        return Roles.under(self.config, policy, self.directory, self.now, self.since)

    @property
    def is_operator(self) -> bool:
        return any(_is_user(self.roles(), self.user, person) for person in self.config.http.operators)

    def may_see(self, wait: WaitRow | Ending, decided_by: str | None = None) -> bool:
        """For somebody who is no operator: a wait that is theirs to decide, or that they have decided or asked for."""
        roles, policy = self.roles(wait.policy), self.config.by_name.get(wait.policy or "")
        responsible = roles.responsible(wait, policy) if isinstance(wait, WaitRow) else ()
        people = filter(None, (wait.actor if isinstance(wait, Ending) else decided_by, wait.requester))
        return any(_is_user(roles, self.user, person) for group in (responsible, people) for person in group)

    def may_act_as(self, person: str, policy: str | None, since: float | None) -> bool:
        """A cheap first test of whether the waits that name this person are worth a look."""
        roles = replace(self.roles(policy), since=since)
        return any(roles.is_signed_in_as(self.user, holder) for holder in roles.holders(person))


def _is_user(roles: Roles, user: str, person: str) -> bool:
    return roles.is_signed_in_as(user, person) and not roles.has_left(person)
