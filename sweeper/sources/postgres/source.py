"""The `Source` over LangGraph's tables in Postgres."""

import json
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from itertools import chain
from typing import Any

from sweeper.base.errors import DatabaseError
from sweeper.base.model import Identity
from sweeper.postgres import Database, Executor
from sweeper.sources import Location, Search, Source, in_batches
from sweeper.sources.decoding import Decoder
from sweeper.sources.postgres.discovery import Finder
from sweeper.sources.postgres.inspection import INDEX, build_index, has_index, inspect, table_grant
from sweeper.sources.postgres.removal import PostgresRemoval
from sweeper.sources.postgres.tables import SQL, Tables
from sweeper.sources.reading import SIZE_LIMIT

# Every statement has an index to follow, and stale statistics must not tempt the planner to read a table instead.
BY_KEY = ("enable_seqscan = off", "enable_bitmapscan = off", "enable_sort = off")
INDEX_PAYS = 0.005  # the share of time that searching takes, from which the index is worth having


def open_source(location: Location) -> Source:
    return PostgresSource(location.dsn, location.schema, location.scan_dsn, location.serde)


class PostgresSource(Tables):
    """Searches go to the read replica, if there is one. Whatever is acted on is read from the primary."""

    def __init__(self, dsn: str, schema: str | None = None, scan_dsn: str | None = None, serde: Any = None) -> None:
        self._primary, self._schema = Database(dsn), schema
        self._replica = Database(scan_dsn) if scan_dsn else self._primary
        self.finder = Finder(Executor(self._replica, schema, read_only=True))
        super().__init__(lambda query, params: self.run(query, params), Decoder(serde))
        self.limit(30, SIZE_LIMIT)

    def limit(self, statement_timeout: float, size_limit: int) -> None:
        self._limit = size_limit
        self.run, self.finder.run = (
            Executor(database, self._schema, read_only=True, timeout=statement_timeout, tuning=BY_KEY)
            for database in (self._primary, self._replica)
        )
        write = Executor(self._primary, self._schema, timeout=statement_timeout, tuning=BY_KEY)
        self.removal = PostgresRemoval(self.run, write, self._decode)

    def check(self) -> str | None:
        if self._replica is not self._primary:
            inspect(self.finder.run)
        return inspect(self.run).warning

    def identity(self) -> Identity:
        return self.run.identify("checkpoints")

    def count_missing(self, known: Sequence[tuple[str, str]]) -> int:
        return int(self.run(SQL["count_missing"], {"known": json.dumps(known)})[0][0])

    def start_over(self) -> None:
        self.finder.start_over()

    def now(self) -> datetime:
        now: datetime = self.run("SELECT now()")[0][0]
        return now

    def search(self, now: datetime, breakpoints: Collection[str]) -> Search:
        search = self.finder.search(now)
        return search._replace(batches=chain(search.batches, self.finder.paused(breakpoints)))

    def everything(self, breakpoints: Collection[str] = (), also: Sequence[str] = ()) -> Iterator[list[str]]:
        self.check()
        return in_batches(chain(_ahead(self.finder.full_search()), self.finder.paused(breakpoints), [list(also)]))

    def changed(self, known: Sequence[tuple[str, str, str]]) -> list[str]:
        return self.finder.changed(known)

    def busy_seconds(self) -> float:
        return self.finder.busy

    def diagnose(self, scan_every: float, must_write: bool) -> Iterator[tuple[str, str]]:
        warning, found = self.check(), inspect(self.run)
        yield "ok", f"LangGraph's tables are in schema {found.schema!r}, and can be read"
        if warning:
            yield "warn", warning
        yield ("ok", "the optional index is there") if has_index(self.finder.run) else self._time_a_search(scan_every)
        if must_write and not found.writable:
            grant = table_grant(self.run, "INSERT, UPDATE", found.schema)
            raise DatabaseError(f"the role cannot write LangGraph's tables, so it cannot resume a thread; {grant}")

    def _time_a_search(self, scan_every: float) -> tuple[str, str]:
        stop_at = time.monotonic() + 5
        any(time.monotonic() > stop_at for _ in self.finder.asking())
        if (took := self.finder.busy) > max(0.1, INDEX_PAYS * scan_every):
            return "warn", f"a search takes {took:.1f} s or more; `sweeper index` would make it cheap"
        return "ok", f"a search takes {took * 1000:.0f} ms, so the optional index would not pay"

    def build_index(self) -> str:
        built = build_index(Executor(self._primary, self._schema))
        return f"Built {INDEX}; the next scan uses it" if built else f"{INDEX} is already there"

    def close(self) -> None:
        self._primary.close()
        self._replica.close()


def _ahead(searches: Iterator[Callable[[], list[str]]]) -> Iterator[list[str]]:
    """The database searches the next two slices while the caller reads and judges the threads of this one."""
    coming: deque[Future[list[str]]] = deque()
    with ThreadPoolExecutor(2, "search") as searchers:
        for search in searches:
            coming.append(searchers.submit(search))
            if len(coming) > 2:
                yield coming.popleft().result()
        yield from (found.result() for found in coming)
