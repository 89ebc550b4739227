"""Views of the ledger for metrics, the page and the commands, and the endings of ended waits."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from sweeper.base.causes import words_for
from sweeper.base.model import OPEN_STATES, Entry, Keyed, State
from sweeper.base.plain import as_text
from sweeper.ledger.controls import PRUNE_BATCH
from sweeper.ledger.parsing import parse
from sweeper.ledger.records import SQL, Statements, Status, ThreadRow, WaitRow

AGES = ("0-15m", "15m-1h", "1h-4h", "4h-1d", "1d-3d", "3d-7d", "7d+")
AGE_BOUNDS = [timedelta(hours=hours) for hours in (0.25, 1, 4, 24, 72, 168)]
MAX_TYPES = 50
MAX_TYPE_LENGTH = 64
OTHER = "other"
AUDIT_PAGE = 2000
KEYS = ("policy", "type", "assignee", "actor")
OUTCOMES = ("met", "breached", "timed_out", "other")
GroupKey = tuple[str | None, ...]  # a value for each of KEYS, and one for a `show` field


@dataclass(frozen=True, slots=True)
class Group:
    """Waits that are alike."""

    type: str | None
    policy: str | None
    state: State
    cause: str | None
    overdue: bool
    age: int  # an index into AGES
    count: int
    since: datetime  # of the oldest
    past_target: bool = False

    @property
    def is_waiting(self) -> bool:
        return self.state in OPEN_STATES


@dataclass(frozen=True, slots=True)
class Backlog:
    """The counts behind the metrics and the page, as they were at one moment."""

    status: Status
    groups: tuple[Group, ...] = ()
    alarms: Mapping[str, int] = field(default_factory=dict)
    read_at: datetime = field(default_factory=lambda: datetime.now(UTC))  # by this process's clock

    @classmethod
    def of(cls, status: Status, rows: Collection[WaitRow]) -> "Backlog":
        """For rows that are at hand. The statement `backlog` counts the ledger's in the same way."""
        common = Counter(row.type for row in rows if row.type and len(row.type) <= MAX_TYPE_LENGTH)
        named, now = {None, *(kind for kind, _ in common.most_common(MAX_TYPES))}, status.now

        def group(row: WaitRow) -> Group:
            about = row.type if row.type in named else OTHER, row.policy, row.state, row.cause, row.is_overdue(now)
            return Group(*about, bisect_right(AGE_BOUNDS, now - row.since), 1, row.since, row.is_past_target(now))

        return cls(status, tuple(map(group, rows)))

    def attention(self) -> dict[str, int]:
        """By reason."""
        counts = Counter(self.alarms)
        for group in self.groups:
            if group.cause:
                counts[words_for(group.cause).reason] += group.count
        return counts

    def is_stale(self, now: datetime) -> bool:
        """Whether two scans in a row are missing."""
        scanned, expected = self.status.scanned_at, self.status.next_scan_at
        if scanned is None or expected is None:
            return True
        return now > expected + max(2 * (expected - scanned), timedelta(seconds=10))


@dataclass(frozen=True, slots=True)
class Alarm:
    """Something that needs attention and is not an open wait."""

    reason: str
    thread_id: str | None
    policy: str | None
    detail: str | None


@dataclass(frozen=True, slots=True)
class Retries:
    """Notices that one receiver has not taken, for one reason."""

    receiver: str
    detail: str
    count: int
    next_at: datetime


@dataclass(frozen=True, slots=True)
class Selection:
    """Which open or ended waits a page lists. A filter that is "" finds those that have no such value."""

    policy: str | None = None
    type: str | None = None
    assignee: str | None = None
    field: str | None = None  # the path of a `show` field, which has to have that value
    value: str = ""
    thread: str | None = None  # a part of the id
    search: str | None = None  # a part of the id or of a `show` field, in any case of letters
    only: str | None = None  # open, overdue, past_target, attention or held
    by_age: bool = False  # the oldest first, and not the nearest deadline
    actor: str | None = None  # this and the next three are for ended waits
    outcome: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    limit: int = 50
    offset: int = 0

    @property
    def params(self) -> dict[str, Any]:
        search = self.search and self.search.lower()
        smalls = "".join({letter for letter in search or "" if not letter.isascii() and len(letter.upper()) == 1})
        # `endings.searched` is JSON, so its quotes are escaped, and its letters outside ASCII may still be capitals.
        # The clue is the longest part of the search that has neither.
        clue = max(re.split(rf'["\\\x00-\x1f{smalls}]', search or ""), key=len) or None
        return asdict(self) | {"search": search, "smalls": smalls, "capitals": smalls.upper(), "clue": clue}

    def admits(self, row: WaitRow, now: datetime, held: Collection[str]) -> bool:
        """For rows that are in no ledger. `is_selected` in reports.sql is the same rule."""
        kinds = {
            "open": row.state in OPEN_STATES,
            "overdue": row.is_overdue(now),
            "past_target": row.is_past_target(now),
            "attention": row.attention is not None,
            "held": row.thread_id in held,
        }
        return (
            self.policy in (None, row.policy or "")
            and self.type in (None, row.type or "")
            and self.assignee in (None, row.assignee or "")
            and (self.field is None or as_text(row.fields.get(self.field, "")) == self.value)
            and (self.thread or "") in row.thread_id
            and any((self.search or "").lower() in text for text in _searched(row))
            and kinds.get(self.only or "", True)
        )

    def rank(self, row: WaitRow) -> tuple[bool, bool, datetime]:
        """The order of `list_waits` in reports.sql."""
        is_exact, deadline = (self.search or "").lower() in _searched(row), None if self.by_age else row.deadline
        return not (self.search and is_exact), deadline is None, deadline or row.since


def _searched(row: WaitRow) -> list[str]:
    return [as_text(value).lower() for value in (row.thread_id, *row.fields.values())]


class Reports(Statements):
    """The statements of reports.sql."""

    def backlog(self, known_types: Collection[str]) -> Backlog:
        caps = {"type_length": MAX_TYPE_LENGTH, "type_count": MAX_TYPES, "open": list(OPEN_STATES)}
        rows = self._run(SQL["backlog"], {"ages": AGE_BOUNDS, "types": list(known_types), **caps})
        return parse(Backlog, rows[0][0])

    def alarms(self, thread_id: str | None = None, limit: int = 20) -> list[Alarm]:
        return self.selected_alarms(Selection(limit=limit), thread_id)[1]

    def selected_alarms(self, selection: Selection, thread_id: str | None = None) -> tuple[int, list[Alarm]]:
        """How many match, and one page of them."""
        given = {**selection.params, "id": thread_id, "open": list(OPEN_STATES)}
        count, rows = self._run(SQL["list_alarms"], given)[0]
        return count, parse(list[Alarm], rows)

    def retries(self, thread_id: str | None = None, limit: int = 20) -> list[Retries]:
        rows = self._run(SQL["list_retries"], {"thread": thread_id, "limit": limit, "open": list(OPEN_STATES)})
        return [parse(Retries, row[0]) for row in rows]

    def waits(self, selection: Selection) -> tuple[int, list[WaitRow]]:
        """How many match, and one page of them."""
        count, rows = self._run(SQL["list_waits"], {**selection.params, "open": list(OPEN_STATES)})[0]
        return count, parse(list[WaitRow], rows)

    def holds(self) -> list[ThreadRow]:
        return parse(list[ThreadRow], self._run(SQL["list_holds"])[0][0])

    def named(self, to_decide: bool) -> list[tuple[str, str | None]]:
        """With `to_decide`, this and the next method leave out those who have only asked or have decided already."""
        return [(person, policy) for person, policy in self._run(SQL["list_named"], {"to_decide": to_decide})]

    def waits_naming(self, people: Collection[str], to_decide: bool, limit: int) -> list[tuple[WaitRow, list[str]]]:
        given = {"people": list(people), "to_decide": to_decide, "limit": limit, "open": list(OPEN_STATES)}
        return [(parse(WaitRow, row), actors) for row, actors in self._run(SQL["list_waits_naming"], given)]

    def unfinished(self) -> list[str]:
        return [row[0] for row in self._run(SQL["unfinished"])]

    def audit(
        self,
        since: datetime | None = None,
        thread_id: str | None = None,
        *,
        until: datetime | None = None,
        policy: str | None = None,
    ) -> Iterator[Entry]:
        at, last, given = since or "-infinity", 0, {"thread": thread_id, "until": until, "policy": policy}
        while rows := self._run(SQL["read_audit"], {**given, "at": at, "id": last, "limit": AUDIT_PAGE}):
            yield from (parse(Entry, row[2]) for row in rows)
            at, last, _ = rows[-1]


@dataclass(frozen=True, slots=True, kw_only=True)
class Ending(Keyed):
    """A row of `endings`: a wait that has ended. The table's definition explains the columns."""

    ended_at: datetime
    outcome: str
    ending: str
    seconds: float | None = None
    policy: str | None = None
    type: str | None = None
    assignee: str | None = None
    requester: str | None = None
    since: datetime | None = None
    target_at: datetime | None = None
    actor: str | None = None
    approvers: tuple[str, ...] | None = None
    choice: str | None = None
    fields: Mapping[str, Any] | None = None


class Period(NamedTuple):
    """Its end is not a part of it."""

    since: datetime
    until: datetime


class Found(NamedTuple):
    """One page of ended waits. Those that have been made anonymous are only counted."""

    total: int
    anonymous: int
    waits: list[Ending]


def _grouping(by: Collection[str]) -> dict[str, Any]:
    return {key: key in by for key in KEYS} | {"field": next((key for key in by if key not in KEYS), None)}


class Erased(NamedTuple):
    """What `forget` has found of a thread."""

    rows: int
    unsent_notices: int
    open_incidents: int


class Endings(Statements):
    """The statements of endings.sql."""

    def ended(self, period: Period, by: Collection[str]) -> dict[GroupKey, tuple[list[int], list[float] | None]]:
        """For each group, the count of each outcome, and the median and the 95th percentile of the answered."""
        rows = self._run(SQL["report_ended"], {**period._asdict(), **_grouping(by)})
        return {row[:5]: (list(row[5:9]), row[9]) for row in rows}

    def open_past_target(self, by: Collection[str]) -> dict[GroupKey, int]:
        rows = self._run(SQL["report_open"], {"open": list(OPEN_STATES), **_grouping(by)})
        return {row[:5]: row[5] for row in rows}

    def over_time(self, period: Period, start: datetime, step: timedelta) -> dict[int, list[int]]:
        given = {**period._asdict(), "start": start.timestamp(), "step": step.total_seconds()}
        return {row[0]: list(row[1:]) for row in self._run(SQL["report_over_time"], given)}

    def count_in_audit(self, period: Period) -> int:
        return int(self._run(SQL["count_unrecorded"], period._asdict())[0][0])

    def find(self, selection: Selection, people: Collection[str] | None = None) -> Found:
        given = {**selection.params, "people": None if people is None else list(people)}
        total, anonymous, page = self._run(SQL["list_endings"], given)[0]
        return Found(total, anonymous, parse(list[Ending], page))

    def of(self, thread_ids: Sequence[str]) -> list[Ending]:
        return parse(list[Ending], self._run(SQL["endings_of"], {"threads": list(thread_ids)})[0][0])

    def make_anonymous(self, older_than: timedelta) -> None:
        while self._run(SQL["age_endings"], {"retention": older_than, "limit": PRUNE_BATCH})[0][0] == PRUNE_BATCH:
            pass

    def forget(self, thread_id: str, is_stored: bool) -> Erased:
        return Erased(*self._run(SQL["forget"], {"thread": thread_id, "is_stored": is_stored})[0])
