"""Who stands in for whom today, and whose a wait is."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import Self
from unicodedata import normalize

from sweeper.base.errors import LookupFailed, Unresolved
from sweeper.ledger.records import WaitRow
from sweeper.people.directory import Directory, lowered
from sweeper.policy.calendars import WallTime
from sweeper.policy.people import Person
from sweeper.policy.rules import Policy
from sweeper.policy.schema import Config

MOST_STAND_INS = 10  # in a row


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
            if other in chain:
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
        if user == person_id:
            return True
        address = (self.entry(person_id) or Person()).email or (person_id if "@" in person_id else "")
        return lowered(user) == lowered(address)

    def has_left(self, person_id: str) -> bool:
        return (self.entry(person_id) or Person()).left

    def is_requester(self, person_id: str, requester: str | None) -> bool:
        """In doubt they are: it is enough that an id or an address is the same, in any case of letters."""
        return requester is not None and bool(self._names_of(person_id) & self._names_of(requester))

    def _names_of(self, person_id: str) -> set[str]:
        person = self.entry(person_id) or Person()
        return {normalize("NFKC", name).casefold() for name in (person_id, person.email, person.slack) if name}

    def holders(self, person_id: str) -> Iterator[str]:
        """Those who have this person's rights today: they themselves, and whoever stands in for them."""
        yield person_id
        try:
            yield self.stand_in(person_id)
        except LookupFailed:
            raise
        except Unresolved:
            return

    def responsible(self, row: WaitRow, policy: Policy | None) -> Iterator[str]:
        """Whose the wait is today. Somebody whom an escalation reached counts while it would still reach them."""
        yield from self.holders(row.assignee) if row.assignee else ()
        for person_id, named in (row.escalated or {}).items():
            meant = [named]
            if row.assignee and policy and any("manager" in step.to for step in policy.escalations):
                meant.append((self.entry(row.assignee) or Person()).manager)
            if any(person_id in self.holders(other) for other in meant if other):
                yield person_id
