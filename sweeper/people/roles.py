"""Who stands in for whom today, and whose a wait is."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from itertools import islice
from typing import NamedTuple, Self
from unicodedata import normalize

from sweeper.base.errors import LookupFailed, Unresolved
from sweeper.base.notice import Staffing
from sweeper.ledger.records import WaitRow
from sweeper.people.directory import Directory
from sweeper.policy.calendars import WallTime
from sweeper.policy.people import MOST_MEMBERS, Person, folded
from sweeper.policy.rules import Policy
from sweeper.policy.schema import Config

MOST_STAND_INS = 10  # in a row


class Right(NamedTuple):
    """One person's right to decide."""

    person: str
    principal: str  # whose place they take, or the person again
    is_away: bool = False  # they may still decide, but are not told

    @property
    def on_behalf_of(self) -> str | None:
        return None if self.principal == self.person else self.principal


@dataclass
class Team:
    """Who may decide today for some people and groups."""

    rights: list[Right] = field(default_factory=list)
    missed: dict[str, str] = field(default_factory=dict)  # an id -> why nobody is there in its place
    vacancy: str | None = None  # why it has nobody at all

    @property
    def present(self) -> tuple[str, ...]:
        return tuple(sorted({right.person for right in self.rights if not right.is_away}))


@dataclass(frozen=True)
class Roles:
    """Any method may raise `LookupFailed`."""

    directory: Directory
    day: date
    since: float | None  # as in `Directory.find`

    @classmethod
    def under(
        cls, config: Config, policy: str | None, directory: Directory, now: datetime, since: float | None
    ) -> Self:
        """Days begin and end in the time zone of the policy's calendar, or else in UTC."""
        known = config.by_name.get(policy or "")
        return cls(directory, now.astimezone((config.time_of(known) if known else WallTime()).zone).date(), since)

    def entry(self, person_id: str) -> Person | None:
        return self.directory.find(person_id, self.since)

    def stand_in(self, person_id: str) -> str:
        """The person or, if they are away or have left, whoever takes their place. Raises `Unresolved`."""
        chain = [person_id]
        while (person := self.entry(chain[-1])) and ((absence := person.absence_on(self.day)) or person.left):
            if person.left and not person.manager:
                raise Unresolved(f"{chain[-1]} has left, and has no manager")
            if (other := (absence and not person.left and absence.delegate) or person.manager) is None:
                raise Unresolved(f"{chain[-1]} is away, and has neither a delegate nor a manager")
            if folded(other) in map(folded, chain):
                raise Unresolved(f"people who are all away stand in for each other, in a cycle: {', '.join(chain)}")
            if len(chain) > MOST_STAND_INS:
                raise Unresolved(f"{person_id} is away, and so are {MOST_STAND_INS} stand-ins in a row")
            chain.append(other)
        return chain[-1]

    def manager_of(self, person_id: str) -> str:
        """Raises `Unresolved`."""
        if (person := self.entry(person_id)) and person.manager:
            return person.manager
        raise Unresolved(f"`people` names no manager of {person_id}")

    def is_signed_in_as(self, user: str, person_id: str) -> bool:
        """A sign-in proxy gives an id or a mail address."""
        if folded(user) == folded(person_id):
            return True
        entry = self.entry(person_id)
        return entry is not None and (
            folded(user) == folded(entry.email or "") or self.directory.is_entry_of(user, entry)
        )

    def has_left(self, person_id: str) -> bool:
        return (self.entry(person_id) or Person()).left

    def is_same(self, person_id: str, other: str | None) -> bool:
        """In doubt they are: it is enough that an id or an address is the same, in any case of letters."""
        return other is not None and bool(self._names_of(person_id) & self._names_of(other))

    def _names_of(self, person_id: str) -> set[str]:
        person = self.entry(person_id) or Person()
        return {normalize("NFKC", name).casefold() for name in (person_id, person.email, person.slack) if name}

    def involves(self, right: Right, other: str | None) -> bool:
        """Whether the other person has this right, or is the one for whom it is used."""
        return self.is_same(right.person, other) or self.is_same(right.principal, other)

    def members(self, name: str) -> list[str]:
        """A person is their own only member. Whoever has left is no member of any group."""
        found, pending, seen = [], [name], {name}
        while pending:
            entry = self.entry(member := pending.pop(0)) or Person()
            pending += [other for other in dict.fromkeys(entry.members or ()) if other not in seen]
            seen.update(pending)
            found += [member] if entry.members is None and (member == name or not entry.left) else []
            if len(seen) > MOST_MEMBERS + 1:
                raise LookupFailed(f"{name} has more than {MOST_MEMBERS:,} members")
        return found

    def team(self, names: Iterable[str]) -> Team:
        """The waits of a group that has nobody go to its manager."""
        team = Team()
        for name in names:
            if not (members := self.members(name)) and (manager := (self.entry(name) or Person()).manager):
                members = self.members(manager)
            team.vacancy = team.vacancy if members else f"the group {name} has no members, and no manager"
            for member in members:
                holder = None
                try:
                    holder = self.stand_in(member)
                except LookupFailed:
                    raise
                except Unresolved as error:
                    team.missed[member] = str(error)
                team.rights += [] if self.has_left(member) else [Right(member, member, is_away=holder != member)]
                team.rights += (
                    [Right(other, member) for other in self.members(holder)] if holder and holder != member else []
                )
        team.rights = self._spelt_alike(team.rights)
        team.vacancy = None if team.rights else team.vacancy
        return team

    def _spelt_alike(self, rights: list[Right]) -> list[Right]:
        """Somebody who is named in several ways goes by the first of them, and so is told and counted once."""
        first: dict[str, str] = {}

        def spelt(name: str) -> str:
            return first.setdefault(self.directory.id_of(name), name)

        return list(dict.fromkeys(Right(spelt(r.person), spelt(r.principal), r.is_away) for r in rights))

    def assigned(self, assignees: Iterable[str], requester: str | None) -> Team:
        """Without the requester. If that leaves nobody, it is the nearest of their managers who is there."""
        team = self.team(assignees)
        others = replace(team, rights=[right for right in team.rights if not self.involves(right, requester)])
        if others.present or len(others.rights) == len(team.rights):
            return others
        chain = [str(requester), *(right.principal for right in team.rights if right not in others.rights)]
        for person_id in islice(
            chain, 2 * MOST_STAND_INS
        ):  # the requester may be named by an address that has no entry
            if (manager := (self.entry(person_id) or Person()).manager) and manager not in chain[1:]:
                above = Team([right for right in self.team([manager]).rights if not self.involves(right, requester)])
                if above.present:
                    return replace(others, rights=others.rights + above.rights)
                chain.append(manager)
        return replace(others, vacancy=f"only {requester} is there to decide, who is the requester and has no manager")

    def responsible(self, row: WaitRow, policy: Policy | None) -> Iterator[Right]:
        """Whose the wait is today. Somebody whom an escalation reached counts while it would still reach them."""
        yield from self.assigned(row.assignees, row.requester).rights
        id_of = self.directory.id_of
        goes_up = policy and any("manager" in step.to for step in policy.escalations)
        for person_id, named in (row.escalated or {}).items():
            meant = [named, *((self.entry(name) or Person()).manager for name in row.assignees if goes_up)]
            rights = self.team(filter(None, meant)).rights
            yield from (
                r for r in rights if id_of(r.person) == id_of(person_id) and not self.involves(r, row.requester)
            )

    def staffing(self, assignees: Iterable[str], requester: str | None, needs: int) -> Staffing:
        team = self.assigned(assignees, requester)
        count = min(len({right.person for right in team.rights}), len({right.principal for right in team.rights}))
        too_few = (
            f"it needs {needs} approvals, and only {count} of its assignees may give one" if count < needs > 1 else None
        )
        return Staffing(team.present, self.team(assignees).present, problem=team.vacancy or too_few)
