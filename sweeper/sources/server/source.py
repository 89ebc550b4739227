"""The `Source` over the server's API."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from sweeper.base.errors import ConfigError, DatabaseError
from sweeper.base.model import Identity, Thread
from sweeper.base.plain import one_line
from sweeper.sources import BATCH, Location, Search, ServerAccess, Source, in_batches
from sweeper.sources.reading import MALFORMED, Row, Wanted, unreadable
from sweeper.sources.server import DATABASE, view
from sweeper.sources.server.checkpoints import CheckpointReader, Needed, Saved, last_step, rows_of
from sweeper.sources.server.client import Api, RequestRefused
from sweeper.sources.server.discovery import INTERRUPTED, Finder, Listed
from sweeper.sources.server.states import checkpoints_in

AT_ONCE = 4  # requests for the threads of one batch
HISTORY_LIMITS = (5, 50, 1000)  # checkpoints, tried in turn. Each comes with its whole state.
FIRST_WITH_OWN_IDS = (1, 2, 25)  # the LangGraph from which on two questions of one node have different ids
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_IS_AEGRA = "this server is Aegra, whose threads are read from its database; name that with `database.dsn` or --dsn"
_SHARES_IDS = "the server lacks Python's LangGraph 1.2.25, so a node's second question may be timed from its first"


def open_source(location: Location) -> Source:
    assert location.server
    return ServerSource(location.server)


class _Fetched(NamedTuple):
    """All that was learnt of one thread."""

    listed: Listed
    checkpoints: list[Saved]
    has_guard: bool = False
    fault: str | None = None


class ServerSource(CheckpointReader, Source):
    """A thread's fingerprint ends with its time in the server's list, so that `changed` needs no request."""

    def __init__(self, access: ServerAccess) -> None:
        super().__init__()
        self._api, self._secrets = Api(access), access.secrets
        self._finder = Finder(self._api)

    def limit(self, statement_timeout: float, size_limit: int) -> None:
        self._api.limit(statement_timeout)
        self._limit = size_limit

    def sign_with(self, secrets: Mapping[str, str]) -> None:
        if secrets != self._secrets:
            self._secrets = secrets
            self.start_over()

    def close(self) -> None:
        self._api.close()

    def check(self) -> str | None:
        if (info := self._api.info()).get("name") == "Aegra":
            raise ConfigError(_IS_AEGRA)
        numbers = tuple(map(int, re.findall(r"\d+", str(info.get("langgraph_py_version")))[:3]))
        return _SHARES_IDS if numbers < FIRST_WITH_OWN_IDS else None

    def diagnose(self, scan_every: float, must_write: bool) -> Iterator[tuple[str, str]]:
        warning, count = self.check(), self._api.sdk.threads.count()
        yield "ok", f"Agent Server at {self._api.address} answers, and shows this key {count:,} threads"
        yield from [("warn", warning)] if warning else ()

    def identity(self) -> Identity:
        """A server has no id of its own."""
        return Identity(self._api.address, DATABASE, "", "threads")

    def count_missing(self, known: Sequence[tuple[str, str]]) -> int:
        return len(known) - len(self._listed([thread_id for thread_id, _ in known]))

    def now(self) -> datetime:
        return datetime.now(UTC)

    def search(self, now: datetime, breakpoints: Collection[str]) -> Search:
        return self._finder.search()

    def everything(self, breakpoints: Collection[str] = (), also: Sequence[str] = ()) -> Iterator[list[str]]:
        return in_batches(chain(Finder(self._api).search().batches, [list(also)]))

    def start_over(self) -> None:
        self._finder.start_over()

    def build_index(self) -> str:
        return "Agent Server has no index of the sweeper's, and needs none"

    def busy_seconds(self) -> float:
        return self._finder.busy

    def changed(self, known: Sequence[tuple[str, str, str]]) -> list[str]:
        return [thread_id for thread_id, _, fingerprint in known if self._has_changed(thread_id, fingerprint)]

    def _has_changed(self, thread_id: str, fingerprint: str) -> bool:
        """A guard may have been added, or its secret corrected, which a full search finds out."""
        version = self._finder.latest.versions.get(thread_id)
        read_at, _, unguarded_graph = fingerprint.partition(" ")[2].partition(" ")  # as `_thread` has joined them
        may_have_guard = self._finder.was_full and unguarded_graph in self._secrets
        return version is None or version.updated_at != read_at or may_have_guard

    def _listed(self, thread_ids: Sequence[str]) -> dict[str, Listed]:
        """Those that exist. The server refuses a whole request for one id that is no UUID."""
        ids, found = [thread_id for thread_id in thread_ids if _UUID.fullmatch(thread_id)], dict[str, Listed]()
        for batch in (ids[start : start + BATCH] for start in range(0, len(ids), BATCH)):
            fields = ["thread_id", "status", "updated_at", "metadata"]
            found |= {
                r["thread_id"]: r for r in self._api.sdk.threads.search(ids=batch, limit=len(batch), select=fields)
            }
        if found.keys() - {*ids}:
            raise DatabaseError("this Agent Server is too old to search for threads by their ids; upgrade it")
        return found

    def _rows(self, thread_ids: Sequence[str], wanted: Wanted) -> Iterator[Row]:
        """The list is asked first. A thread that changes afterwards then has an older time, and is read again."""
        listed, pool = self._listed(thread_ids), ThreadPoolExecutor(AT_ONCE, "read")
        try:
            for fetched in pool.map(partial(self._fetch, needed=Needed(first_input=wanted.metadata)), listed.values()):
                yield (thread_id := fetched.listed["thread_id"]), None, None, None, fetched
                yield from rows_of(thread_id, fetched.checkpoints, wanted)
        finally:
            pool.shutdown(cancel_futures=True)

    def _thread(self, thread_id: str, rows: Sequence[Row], breakpoints: Collection[str] | None) -> Thread:
        if not rows:
            return Thread(thread_id)
        listed, _, has_guard, fault = rows[0][4]
        if fault:
            waits = unreadable(thread_id, "?").waits if listed["status"] == INTERRUPTED else ()
            return Thread(thread_id, waits, head="?", fault=fault)
        thread = super()._thread(thread_id, rows[1:], breakpoints)
        parts = thread.fingerprint, listed["updated_at"], "" if has_guard else _graph_of(listed)
        return replace(thread, fingerprint=" ".join(parts), lacks_guard=not has_guard)

    def checkpoints(self, thread_id: str, needed: Needed) -> list[Saved]:
        listed = self._listed([thread_id]).get(thread_id)
        return self._fetch(listed, needed).checkpoints if listed else []

    def _fetch(self, listed: Listed, needed: Needed) -> _Fetched:
        thread_id, graph = listed["thread_id"], _graph_of(listed)
        try:
            if secret := self._secrets.get(graph):
                request = view.request(thread_id, needed, secret)
                found = view.replied(self._api.sdk.threads.get_history(thread_id, limit=1, checkpoint=request))
                if found is not None:
                    return _Fetched(listed, found, has_guard=True)
            shown = self._shown(thread_id, needed)
        except RequestRefused as error:
            if not self._listed([thread_id]):
                return _Fetched(listed, [])
            return _Fetched(listed, [], fault=f'{error} when asked for this thread of the graph "{graph}"')
        except MALFORMED:
            return _Fetched(listed, [], fault="the server shows this thread in a form that the sweeper does not know")
        roots = [saved for saved in shown if not saved.namespace]
        if roots and (own := one_line(roots[-1].metadata.get("graph_id", graph))) != graph:
            fault = f'the server shows nothing of this thread of "{own}", because "{graph}" was the last to run on it'
            return _Fetched(listed, [], fault=fault)
        return _Fetched(listed, shown)

    def _shown(self, thread_id: str, needed: Needed) -> list[Saved]:
        """The state, and as much of the root's history as is needed."""
        threads, found = self._api.sdk.threads, dict[str, Saved]()

        def add(states: Sequence[Any]) -> None:
            for saved in (saved for state in states for saved in checkpoints_in(state, needed.channels)):
                found.setdefault(saved.id, saved)

        add([threads.get_state(thread_id, subgraphs=True)])
        for limit in HISTORY_LIMITS if found else ():
            base = last_step((saved.namespace, saved.id, saved.source) for saved in found.values())
            if base and min(found) <= (needed.since or base):
                break
            add(history := threads.get_history(thread_id, limit=limit))
            if len(history) < limit:
                break
        if found and needed.first_input:
            add(threads.get_history(thread_id, limit=1, metadata={"source": "input"}))
        return [found[name] for name in sorted(found)]


def _graph_of(listed: Listed) -> str:
    return one_line(listed["metadata"].get("graph_id", ""))
