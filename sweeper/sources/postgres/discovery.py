"""Find the ids of threads that may be waiting, reading keys and no payloads.

A full search walks the stock primary key in slices, so that no statement is long, and probes each question that was
ever asked. Later searches are cheaper, in one of two ways:

- With no DDL, they still walk the key, but probe only recent questions. Each slice also gives a digest of its older
  ones. If that has changed, as after a slow node, a late commit or a slow clock, the slice is searched in full.
- With the optional index, they poll only the newest checkpoint ids, and compare a digest of the index as often as
  is cheap.

Neither sees a row that is overwritten in place: the caller watches known threads with `changed`.
"""

import json
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from sweeper.base.errors import DatabaseError
from sweeper.postgres import Executor, Rows
from sweeper.sources import Search
from sweeper.sources.postgres.inspection import has_index
from sweeper.sources.postgres.tables import SQL
from sweeper.sources.rows import BRANCH, GREGORIAN

SLICE = 50_000  # index entries
LOOK_BACK = timedelta(minutes=2)
FULL_EVERY = timedelta(hours=6)  # with the index
RENEW_EVERY = timedelta(hours=1)  # without it, so that few questions count as recent
DIGEST_AT_LEAST_EVERY = timedelta(minutes=5)
DIGEST_REST = 10_000  # times as long as it took
CHEAP = 0.005  # seconds: a digest this quick is taken at every search

Digest = dict[str, tuple[int, int]]
Slice = tuple[str | None, str | None]  # the thread ids after the first, up to the second; None is open


class Finder:
    """Searches one database, and remembers enough of each search to make the next one cheaper."""

    def __init__(self, run: Executor, slice_size: int = SLICE) -> None:
        self.run = run
        self._slice_size = slice_size
        self._bounds: list[str] = []
        self._bounds_until = 0.0
        self._digest: Digest | None = None
        self._slice_digests: dict[Slice, tuple[int, int]] = {}
        self._starts_over = False
        self.busy = 0.0  # seconds spent in the database, ever
        self._polled_at = self._digest_due = self._full_due = self._renewed_at = datetime.min.replace(tzinfo=UTC)

    def start_over(self) -> None:
        """It takes effect at the next search, so that the end of one that is under way cannot undo it."""
        self._starts_over = True

    def search(self, now: datetime) -> Search:
        if self._starts_over:
            self._starts_over, self._digest, self._slice_digests = False, None, {}
        if not has_index(self.run):
            self._digest = None
            return self._search_by_key(now)
        recent = (_id_prefix(self._polled_at - LOOK_BACK), "g") if self._digest is not None else None
        if recent and now < min(self._digest_due, self._full_due):
            return Search(self._between([recent]), False, partial(setattr, self, "_polled_at", now))

        before = self.busy
        digest: Digest = {row[0]: (row[1], row[2]) for row in self._timed("digest", {})}
        took = self.busy - before
        known = self._digest if self._digest is not None and now < self._full_due else None

        def done() -> None:
            rest = timedelta(seconds=0 if took < CHEAP else took * DIGEST_REST)
            self._digest, self._polled_at = digest, now
            self._digest_due = now + min(rest, DIGEST_AT_LEAST_EVERY)
            if known is None:
                self._full_due = now + FULL_EVERY

        if known is None:
            return Search(self.asking(), True, done)
        spans = [(prefix, prefix + "g") for prefix, sums in digest.items() if known.get(prefix) != sums]
        return Search(self._between(spans), True, done)

    def _search_by_key(self, now: datetime) -> Search:
        is_renewal = not (self._slice_digests and self._renewed_at <= now < self._renewed_at + RENEW_EVERY)
        known, renewed_at = ({}, now) if is_renewal else (self._slice_digests, self._renewed_at)
        digests: dict[Slice, tuple[int, int]] = {}

        def look(part: Slice, at_all: bool) -> list[str]:
            params = {"after": part[0], "until": part[1], "recent": _id_prefix(renewed_at - LOOK_BACK), "all": at_all}
            ((count, checksum, ids),) = self._timed("digest_of_slice", params)
            digests[part] = count, checksum
            return look(part, True) if not at_all and digests[part] != known[part] else ids or []

        def done() -> None:
            self._slice_digests, self._renewed_at = digests, renewed_at

        return Search((look(part, part not in known) for part in self._slices()), True, done)

    def asking(self) -> Iterator[list[str]]:
        """Every thread with an interrupt row that may be open, or that `update_state` may have detached."""
        return (search() for search in self.full_search())

    def full_search(self) -> Iterator[Callable[[], list[str]]]:
        """The same, as one call for each slice."""
        for after, until in self._slices():
            yield partial(self._ids, "asking_in_slice", {"after": after, "until": until})

    def paused(self, nodes: Collection[str]) -> Iterator[list[str]]:
        """Every thread that may stand before one of the nodes."""
        params = {"branches": [BRANCH + n for n in nodes], "nodes": list(nodes)}
        for after, until in self._slices() if nodes else ():
            yield self._ids("paused_in_slice", {**params, "after": after, "until": until})

    def changed(self, known: Sequence[tuple[str, str, str]]) -> list[str]:
        return self._ids("changed", {"known": json.dumps(known)}) if known else []

    def _between(self, spans: Sequence[tuple[str, str]]) -> Iterator[list[str]]:
        for start in range(0, len(spans), 8):
            lows, highs = map(list, zip(*spans[start : start + 8], strict=True))
            yield self._ids("asking_between", {"lows": lows, "highs": highs})

    def _slices(self) -> Iterator[Slice]:
        """Bounds are kept for an hour. The last slice is open, and is split anew as the table grows."""
        if time.monotonic() > self._bounds_until:
            self._bounds, self._bounds_until = self._known_bounds(), time.monotonic() + 3600
        after, index = None, 0
        while True:
            if index == len(self._bounds):
                self._bounds += self._ids("next_bound", {"after": after or "", "size": self._slice_size})
            until = self._bounds[index] if index < len(self._bounds) else None
            yield after, until
            if until is None:
                return
            after, index = until, index + 1

    def _known_bounds(self) -> list[str]:
        """Counting out the slices costs half as much as the search, so statistics are used if they will do."""
        with suppress(DatabaseError):  # a role may be barred from pg_stats; any other fault will show again
            for cuts, part in self._timed("known_bounds", {}):
                if part <= 2 * self._slice_size:
                    step = max(1, int(self._slice_size / part))
                    return list(dict.fromkeys(cuts[step::step]))
        return []

    def _ids(self, query: str, params: dict[str, Any]) -> list[str]:
        return list(dict.fromkeys(row[0] for row in self._timed(query, params)))

    def _timed(self, query: str, params: dict[str, Any]) -> Rows:
        started = time.perf_counter()
        rows = self.run(SQL[query], params)
        self.busy += time.perf_counter() - started
        return rows


def _id_prefix(moment: datetime) -> str:
    """How a checkpoint id (a version 6 UUID) made at this moment begins, to within half a minute."""
    return f"{int(moment.timestamp() * 1e7) + GREGORIAN:015x}"[:8]
