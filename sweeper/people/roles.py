"""Look people up, and work out who stands in for whom and who may decide."""

import asyncio
import inspect
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass
from datetime import date, datetime
from string import ascii_lowercase, ascii_uppercase
from typing import Any, Self
from unicodedata import normalize

from pydantic import ValidationError

from sweeper.errors import ConfigError, LookupFailed, NotEntitled, Unresolved, describe
from sweeper.importing import resolve
from sweeper.ledger.records import WaitRow
from sweeper.plain import jsonable, one_line
from sweeper.policy.calendars import WallTime
from sweeper.policy.people import Person
from sweeper.policy.schema import Config

MOST_STAND_INS = 10  # in a row
# Not `str.lower`, which turns some other letters into ASCII ones, and so could make two addresses one.
_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
MOST_CALLS = 16  # at once. Python cannot end a call that hangs, so this bounds the threads that such calls keep.
MOST_REMEMBERED = 10_000


class Directory:
    """Making one imports the function, and raises `ConfigError` if that fails."""

    def __init__(self, config: Config) -> None:
        self._listed, self.is_configured = config.listed_people, config.people is not None
        self._function: Callable[[str], Any] | None = None
        if config.people and config.people.source:
            self._function, self._timeout = resolve(config.people.source, config.folder), config.people.timeout
            if not callable(self._function):
                raise ConfigError(f"people.import: {config.people.source} is not a function")
        self._calls = threading.Semaphore(MOST_CALLS)
        self._recent: dict[str, tuple[float, Person | str | None]] = {}  # a text says why the lookup failed

    def find(self, person_id: str, since: float) -> Person | None:
        """Raises `LookupFailed`. What the function has said after `since`, a monotonic time, is not asked again."""
        if self._function is None:
            return self._listed.get(person_id)
        known = self._recent.get(person_id)
        if known is None or known[0] < since:
            found = self._ask(self._function, person_id)
            if len(self._recent) >= MOST_REMEMBERED:
                self._recent.clear()
            known = self._recent[person_id] = time.monotonic(), found
        if isinstance(known[1], str):
            raise LookupFailed(f"the lookup of {person_id} {known[1]}")
        return known[1]

    def _ask(self, function: Callable[[str], Any], person_id: str) -> Person | str | None:
        seconds, call = self._timeout.total_seconds(), Future[Any]()
        if not self._calls.acquire(timeout=seconds):
            return f"was not made, because {MOST_CALLS} earlier ones are still hanging"
        # Not in an executor, whose threads would keep the process from ending.
        threading.Thread(target=self._call, args=(function, person_id, call), name="people", daemon=True).start()
        if not wait([call], seconds).done:
            return "took longer than people.timeout"
        if error := call.exception():
            return f"raised {describe(error)}"
        try:
            return None if call.result() is None else Person.model_validate(call.result())
        except ValidationError as invalid:
            where = one_line(".".join(map(str, invalid.errors()[0]["loc"])), 60)
            return f"gave something other than a person's fields{f': see `{where}`' if where else ''}"

    def _call(self, function: Callable[[str], Any], person_id: str, call: Future[Any]) -> None:
        try:
            found = function(person_id)
            call.set_result(jsonable(asyncio.run(found) if inspect.iscoroutine(found) else found))
        except BaseException as error:
            call.set_exception(error)
        finally:
            self._calls.release()


@dataclass(frozen=True)
class Roles:
    """Any method may raise `LookupFailed`."""

    directory: Directory
    day: date
    since: float  # a monotonic time; lookups that are newer are used again

    @classmethod
    def under(cls, config: Config, policy: str | None, directory: Directory, now: datetime, since: float) -> Self:
        """Days begin and end in the time zone of the policy's calendar, or else in UTC."""
        known = config.by_name.get(policy or "")
        return cls(directory, now.astimezone((config.time_of(known) if known else WallTime()).zone).date(), since)

    def entry(self, person_id: str) -> Person | None:
        return self.directory.find(person_id, self.since)

    def stand_in(self, person_id: str) -> str:
        """The person or, while they are away, whoever takes their place. Raises `Unresolved` if nobody does."""
        chain = [person_id]
        while (person := self.entry(chain[-1])) and (absence := person.absence_on(self.day)):
            if (other := absence.delegate or person.manager) is None:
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
        return user.translate(_LOWER) == address.translate(_LOWER)

    def is_requester(self, person_id: str, requester: str | None) -> bool:
        """In doubt they are: it is enough that an id or an address is the same, in any case of letters."""
        return requester is not None and bool(self._names_of(person_id) & self._names_of(requester))

    def _names_of(self, person_id: str) -> set[str]:
        person = self.entry(person_id) or Person()
        return {normalize("NFKC", name).casefold() for name in (person_id, person.email, person.slack) if name}

    def decider(self, row: WaitRow, is_them: Callable[[str], bool]) -> str:
        """The id under which somebody may decide the wait. Raises `NotEntitled`."""
        if (person_id := next(filter(is_them, self._deciders(row)), None)) is None:
            raise NotEntitled("this request is not yours to decide; it may have been given to somebody else")
        self.refuse_requester(person_id, row)
        return person_id

    def refuse_requester(self, person_id: str, row: WaitRow) -> None:
        if self.is_requester(person_id, row.requester):
            raise NotEntitled("nobody may decide a request of their own")

    def _deciders(self, row: WaitRow) -> Iterator[str]:
        """Somebody whom an escalation reached as the assignee loses that right when the wait is reassigned."""
        yield from filter(None, [row.assignee])
        yield from (person for person, assignee in (row.escalated or {}).items() if assignee in (None, row.assignee))
        try:
            yield from [self.stand_in(row.assignee)] if row.assignee else []
        except LookupFailed:
            raise
        except Unresolved:
            return
