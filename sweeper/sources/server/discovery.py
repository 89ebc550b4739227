"""Find the threads that may be waiting, by the server's list of threads.

A usual search makes two requests. One lists the threads that changed last, down to the first that was seen before. The
other counts the interrupted threads. If the count is not the one that follows from those changes, a thread has been
deleted or a change was missed, and the waiting threads are listed in full.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import takewhile
from typing import Any, NamedTuple

from sweeper.sources import Search
from sweeper.sources.reading import parse_time
from sweeper.sources.server.client import Api

PAGE, FIRST_PAGE = 1000, 20  # threads. The server gives no more than 1,000 at once.
OVERLAP = 0.02  # the share of a page with which the next one begins
MOST_RECENT = 10_000  # threads; a cancelled run can leave a question in an idle thread, which only this list finds
FULL_EVERY = 600.0  # seconds
INTERRUPTED = "interrupted"
_STATUSES = (INTERRUPTED, "error", "busy")
_FIELDS = ["thread_id", "status", "updated_at"]
_RECENT_FIELDS = [*_FIELDS, "created_at", "metadata", "interrupts"]

Listed = Mapping[str, Any]


class Version(NamedTuple):
    """A thread as the list shows it."""

    status: str
    updated_at: str


@dataclass
class Known:
    """What one search has left for the next."""

    versions: dict[str, Version] = field(default_factory=dict)  # of the threads that may be waiting
    newest: datetime | None = None  # the last change that it saw
    full_at: float = -FULL_EVERY  # by `time.monotonic`


def pages(fetch: Callable[[int, int], list[Listed]], size: int) -> Iterator[list[Listed]]:
    """The API pages by offset, so when threads leave the list, others slide back past us.

    Each page therefore begins inside the one before. If it begins with a thread that is new to us, we step back.
    """
    seen, offset = set[str](), 0
    while True:
        page = fetch(offset, size)
        if offset and not (page and page[0]["thread_id"] in seen):
            offset = max(0, offset - size // 2)
            continue
        yield page
        if len(page) < size:
            return
        seen.update(row["thread_id"] for row in page)
        offset, size = offset + size - max(1, int(size * OVERLAP)), PAGE


class Finder:
    """Searches, each of which goes on from the last that was finished."""

    def __init__(self, api: Api) -> None:
        self._api, self._finished = api, Known()
        self.latest, self.was_full = Known(), False  # of the last search that has reached its end
        self.busy = 0.0

    def start_over(self) -> None:
        self._finished = Known()

    def search(self) -> Search:
        return Search(self._search(self._finished), True, self._finish)

    def _finish(self) -> None:
        self._finished = self.latest

    def _search(self, before: Known) -> Iterator[list[str]]:
        recent: dict[str, Listed] = {}
        for page in self._pages(FIRST_PAGE, sort_by="updated_at", sort_order="desc", select=_RECENT_FIELDS):
            new = list(takewhile(lambda row: not before.newest or parse_time(row["updated_at"]) > before.newest, page))
            recent |= {row["thread_id"]: row for row in new}
            if len(new) < len(page) or len(recent) >= MOST_RECENT:
                break
            yield []
        asking = {name: _version(row) for name, row in recent.items() if _may_wait(row)}
        unchanged = {name: version for name, version in before.versions.items() if name not in recent}
        newest = max((parse_time(row["updated_at"]) for row in recent.values()), default=before.newest)
        after = Known(unchanged | asking, newest, before.full_at)
        is_full = len(recent) >= MOST_RECENT or time.monotonic() > before.full_at + FULL_EVERY or not self._fits(after)
        if is_full:
            after = replace(after, versions=asking, full_at=time.monotonic())
            for status in _STATUSES:
                for page in self._pages(PAGE, status=status, sort_by="thread_id", sort_order="asc", select=_FIELDS):
                    after.versions |= {row["thread_id"]: _version(row) for row in page}
                    yield []
        self.latest, self.was_full = after, is_full
        yield [name for name, version in after.versions.items() if before.versions.get(name) != version]

    def _fits(self, known: Known) -> bool:
        count = self._timed(self._api.sdk.threads.count, status=INTERRUPTED)
        return bool(count == sum(version.status == INTERRUPTED for version in known.versions.values()))

    def _pages(self, size: int, **query: Any) -> Iterator[list[Listed]]:
        search = self._api.sdk.threads.search
        return pages(lambda offset, limit: self._timed(search, offset=offset, limit=limit, **query), size)

    def _timed(self, request: Callable[..., Any], **query: Any) -> Any:
        started = time.perf_counter()
        try:
            return request(**query)
        finally:
            self.busy += time.perf_counter() - started


def _version(row: Listed) -> Version:
    return Version(row["status"], row["updated_at"])


def _may_wait(row: Listed) -> bool:
    """A thread that is merely busy changes again when its run ends. A copy looks new, but it has a graph."""
    may_be_copy = row["status"] == "idle" and row["updated_at"] == row["created_at"] and "graph_id" in row["metadata"]
    return row["status"] in (INTERRUPTED, "error") or bool(row.get("interrupts")) or may_be_copy
