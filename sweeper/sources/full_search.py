"""What is the same for every store that has no clock of its own, and cannot search only for what has changed."""

import time
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain

from sweeper.sources import Search, Source, in_batches


class FullySearched(Source):
    """Every search is a full one."""

    _busy = 0.0

    @abstractmethod
    def _may_be_waiting(self, breakpoints: Collection[str]) -> Iterator[list[str]]: ...

    def now(self) -> datetime:
        return datetime.now(UTC)

    def search(self, now: datetime, breakpoints: Collection[str]) -> Search:
        return Search(self._timed(self._may_be_waiting(breakpoints)), True, lambda: None)

    def everything(self, breakpoints: Collection[str] = (), also: Sequence[str] = ()) -> Iterator[list[str]]:
        self.check()
        return in_batches(chain(self.search(self.now(), breakpoints).batches, [list(also)]))

    def _timed(self, parts: Iterator[list[str]]) -> Iterator[list[str]]:
        started = time.perf_counter()
        for part in parts:
            self._busy += time.perf_counter() - started
            yield part
            started = time.perf_counter()

    def busy_seconds(self) -> float:
        return self._busy
