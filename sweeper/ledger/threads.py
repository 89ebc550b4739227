"""The backlog's rows: read a batch of threads, and write back what changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from sweeper.base.model import Entry, Key
from sweeper.base.notice import Notice
from sweeper.ledger.parsing import dump, parse
from sweeper.ledger.records import SQL, Record, Statements, Status, ThreadRow, WaitRow
from sweeper.ledger.reports import Ending

LEASE = timedelta(seconds=15)
PAGE = 2000


@dataclass(slots=True)
class Change:
    """What to write for one thread, together, provided that nobody has changed it since it was read."""

    thread: ThreadRow
    waits: list[WaitRow] = field(default_factory=list)
    closed: list[Key] = field(default_factory=list)
    settled: list[str] = field(default_factory=list)  # the ids of decisions
    endings: list[Ending] = field(default_factory=list)
    reopened: list[Key] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    audit: list[Entry] = field(default_factory=list)


class Threads(Statements):
    """The statements of threads.sql."""

    def status(self) -> Status:
        return parse(Status, self._run(SQL["status"])[0][0])

    def read(self, thread_ids: Sequence[str]) -> tuple[Status, list[Record]]:
        status, records = self._run(SQL["read_records"], {"threads": list(thread_ids)})[0]
        return parse(Status, status), parse(list[Record], records)

    def record(self, thread_id: str) -> Record:
        return self.read([thread_id])[1][0]

    def commit(self, changes: Sequence[Change], digests: Mapping[str, float]) -> set[str]:
        """The threads whose changes were applied. `digests` says how long each receiver collects notices."""
        if not changes:
            return set()
        params = {
            "threads": [change.thread for change in changes],
            "waits": [row for change in changes for row in change.waits],
            "closed": [key._asdict() for change in changes for key in change.closed],
            "settled": [decision_id for change in changes for decision_id in change.settled],
            "endings": [ending for change in changes for ending in change.endings],
            "reopened": [key._asdict() for change in changes for key in change.reopened],
            "notices": [notice for change in changes for notice in change.notices],
            "audit": [entry for change in changes for entry in change.audit],
            "digests": digests,
        }
        return {row[0] for row in self._run(SQL["commit"], {name: dump(v) for name, v in params.items()})}

    def amend(self, thread: ThreadRow, row: WaitRow, entry: Entry) -> bool:
        """Write the row. False if the thread has changed since it was read, or is leased."""
        given = {"thread": thread.thread_id, "revision": thread.revision, "waits": dump([row]), "audit": dump([entry])}
        return self._run(SQL["amend"], given) == [(thread.thread_id,)]

    def teams(self) -> list[tuple[tuple[str, ...], str]]:
        return [(tuple(assignees), policy) for assignees, policy in self._in_bulk(SQL["list_teams"])]

    def restaffed(
        self, present: Mapping[tuple[tuple[str, ...], str], Sequence[str]], after: Key, every: bool
    ) -> list[WaitRow]:
        teams = [{"assignees": names, "policy": policy, "present": who} for (names, policy), who in present.items()]
        given = {"teams": dump(teams), "all": every, "limit": PAGE, **after._asdict()}
        return parse(list[WaitRow], self._in_bulk(SQL["list_restaffed"], given)[0][0])

    def set_staffing(self, rows: Sequence[WaitRow], to_assess: Sequence[str]) -> None:
        self._run(SQL["set_staffing"], {"waits": dump(rows), "threads": list(to_assess)})

    def touch(self, thread_ids: Sequence[str]) -> None:
        self._run(SQL["touch"], {"threads": list(thread_ids)})

    def announce(self, thread_id: str) -> None:
        self._run(SQL["announce"], {"threads": [thread_id]})

    def flag_damaged(self, thread_id: str, detail: str) -> None:
        self._run(SQL["flag_damaged"], {"thread": thread_id, "detail": detail})

    def watched(self, stamp: str) -> Iterator[list[tuple[str, str, str]]]:
        """Pages of (thread id, head, fingerprint). One assessed under another stamp has no fingerprint."""
        after = None
        while page := self._run(SQL["watched"], {"stamp": stamp, "after": after, "limit": PAGE}):
            yield page
            if len(page) < PAGE:
                return
            after = page[-1][0]

    def muted(self) -> list[str]:
        return [row[0] for row in self._run(SQL["muted"])]

    def claim_due(self, limit: int) -> list[str]:
        return [row[0] for row in self._run(SQL["claim_due"], {"limit": limit, "lease": LEASE})]
