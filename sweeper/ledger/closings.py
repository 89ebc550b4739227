"""The closing records of ended waits: reports, searches and erasure."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sweeper.ledger.controls import PRUNE_BATCH
from sweeper.ledger.parsing import parse
from sweeper.ledger.records import SQL, Closing
from sweeper.ledger.reports import Selection
from sweeper.model import OPEN_STATES
from sweeper.postgres import Executor

KEYS = ("policy", "type", "assignee")
OUTCOMES = ("met", "breached", "timed_out", "other")
GroupKey = tuple[str | None, ...]  # a value for each of KEYS


class Period(NamedTuple):
    """Its end is not a part of it."""

    since: datetime
    until: datetime


class Erased(NamedTuple):
    """What `forget` has found of a thread."""

    rows: int
    unsent_notices: int
    open_incidents: int


class Closings:
    """The statements of closings.sql."""

    def __init__(self, run: Executor) -> None:
        self._run = run

    def ended(self, period: Period, by: Collection[str]) -> dict[GroupKey, tuple[list[int], list[float] | None]]:
        """For each group, the count of each outcome, and the median and the 95th percentile of the answered."""
        rows = self._run(SQL["report_ended"], {**period._asdict(), **{key: key in by for key in KEYS}})
        return {row[:3]: (list(row[3:7]), row[7]) for row in rows}

    def open_past_target(self, by: Collection[str]) -> dict[GroupKey, int]:
        rows = self._run(SQL["report_open"], {"open": list(OPEN_STATES), **{key: key in by for key in KEYS}})
        return {row[:3]: row[3] for row in rows}

    def over_time(self, period: Period, start: datetime, step: timedelta) -> dict[int, list[int]]:
        given = {**period._asdict(), "start": start.timestamp(), "step": step.total_seconds()}
        return {row[0]: list(row[1:]) for row in self._run(SQL["report_over_time"], given)}

    def count_in_audit(self, period: Period) -> int:
        return int(self._run(SQL["count_unrecorded"], period._asdict())[0][0])

    def find(self, selection: Selection) -> list[Closing]:
        return parse(list[Closing], self._run(SQL["find_closings"], selection.params)[0][0])

    def of(self, thread_ids: Sequence[str]) -> list[Closing]:
        return parse(list[Closing], self._run(SQL["closings_of"], {"threads": list(thread_ids)})[0][0])

    def make_anonymous(self, older_than: timedelta) -> None:
        while self._run(SQL["age_closings"], {"retention": older_than, "limit": PRUNE_BATCH})[0][0] == PRUNE_BATCH:
            pass

    def forget(self, thread_id: str, is_stored: bool) -> Erased:
        return Erased(*self._run(SQL["forget"], {"thread": thread_id, "is_stored": is_stored})[0])
