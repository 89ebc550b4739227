"""Who may see a wait, and who may decide it. Every page and command asks `may_see` or `may_decide`.

Both go by the people and the policy of this moment. A link or a sign-in only proves who somebody is.
Once a wait is decided, whoever had a link to it or its form is told who decided it, and nothing of its payload.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from sweeper.approvals.question import Question
from sweeper.base.errors import NotEntitled
from sweeper.language import tr
from sweeper.ledger.records import WaitRow
from sweeper.ledger.reports import Ending
from sweeper.people.directory import Directory
from sweeper.people.roles import Right, Roles
from sweeper.policy.people import Person
from sweeper.policy.schema import Config


@dataclass(frozen=True)
class Visitor:
    """Who is answering, as far as their way in has proved it."""

    via: Literal["link", "page", "api", "command"]
    person: str | None = None  # the id in a link, the one that a key vouches for, or an operator's name
    user: str | None = None  # the name that the sign-in proxy gives
    was_listed: bool = False  # `people` had an entry for that id when the link was made

    def require_valid_link(self, roles: Roles) -> None:
        """Raises `NotEntitled` if the link no longer proves who somebody is."""
        person = str(self.person)
        if self.user and not roles.is_signed_in_as(self.user, person):
            raise NotEntitled(tr("this link was sent to somebody else"))
        if self.was_listed and roles.directory.is_configured and roles.entry(person) is None:
            raise NotEntitled(
                tr("{person} is no longer among the people who can decide, so this link has ended", person=person)
            )
        if roles.has_left(person):
            raise NotEntitled(tr("{person} has left, so this link has ended", person=person))


def may_decide(visitor: Visitor, question: Question, since: float) -> Right:
    """The right with which they may decide an open wait. Raises `NotEntitled` with the reason, or `LookupFailed`."""
    roles, row, subject = question.roles(since), question.row, question.subject
    name, rights = str(visitor.person or visitor.user), []
    if row is None or visitor.via != "command":  # whoever has the ledger's password need not be the assignee
        if not (row and subject and subject.policy.assignee and subject.policy.choices):
            raise NotEntitled(tr("this request cannot be decided here"))
        if subject.parties.is_requester_unknown:
            raise NotEntitled(tr("it is not known who made this request, so it cannot be decided here"))
        if visitor.via == "link":
            visitor.require_valid_link(roles)
    if roles.is_same(name, row.requester):
        raise NotEntitled(tr("nobody may decide a request of their own"))
    if subject and (visitor.via != "command" or subject.policy.needs_approvers):
        if (roles.entry(name) or Person()).members is not None:
            raise NotEntitled(f"{name} is a group, and only a person can decide")
        if roles.has_left(name):
            raise NotEntitled(tr("{person} has left", person=name))
        names = {name, (roles.entry(name) or Person()).email or name} if visitor.via == "api" else {name}
        rights = [
            r for n in names for r in roles.responsible(row, subject.policy) if roles.is_signed_in_as(n, r.person)
        ]
    if not rights and visitor.via != "command":
        raise NotEntitled(tr("this request is not yours to decide now; it has gone to somebody else, or back to them"))
    # Their own right first. Of several for whom they stand in, one whose place nobody else has taken.
    taken = {approval.principal for approval in row.approvals if not roles.is_same(approval.person, name)}
    return min(rights, key=lambda r: (r.on_behalf_of is not None, r.principal in taken), default=Right(name, name))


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
        roles = self.roles()
        return any(_is_user(roles, self.user, p) for name in self.config.http.operators for p in roles.members(name))

    def is_user(self, person: str) -> bool:
        return _is_user(self.roles(), self.user, person)

    def is_responsible(self, row: WaitRow) -> bool:
        roles, policy = self.roles(row.policy), self.config.by_name.get(row.policy or "")
        return any(_is_user(roles, self.user, right.person) for right in roles.responsible(row, policy))

    def may_see(self, wait: WaitRow | Ending, decided_by: Iterable[str | None] = ()) -> bool:
        """For somebody who is no operator: a wait that is theirs to decide, or that they have decided or asked for."""
        if isinstance(wait, WaitRow) and self.is_responsible(wait):
            return True
        people = [wait.requester, *decided_by]
        people += (
            [wait.actor, *(wait.approvers or ())] if isinstance(wait, Ending) else [a.person for a in wait.approvals]
        )
        return any(_is_user(self.roles(wait.policy), self.user, person) for person in people if person)

    def may_act_as(self, person: str, policy: str | None, since: float | None) -> bool:
        """A cheap first test of whether the waits that name this person or group are worth a look."""
        roles = replace(self.roles(policy), since=since)
        return any(roles.is_signed_in_as(self.user, right.person) for right in roles.team([person]).rights)


def _is_user(roles: Roles, user: str, person: str) -> bool:
    return roles.is_signed_in_as(user, person) and not roles.has_left(person)
