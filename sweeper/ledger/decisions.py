"""The thread lock and the decision rows, shared by timeouts and by the guard.

The lock keeps two runs apart. The row outlives a lost lock and a dead process, and says who won.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

import psycopg

from sweeper.base.model import Entry, GuardMark, Identity
from sweeper.ledger.migrate import require_format
from sweeper.ledger.parsing import dump, parse
from sweeper.ledger.records import SQL, Claim, Decision, Record
from sweeper.postgres import Connection, Executor, hung_up

Moved = list[Decision]  # the decisions that a statement has written, as they now are
_UNCHANGED: dict[str, Any] = {**dict.fromkeys(["detail", "head", "not_taken", "released_by"]), "paused": False}


class Overview(NamedTuple):
    """What the guard has to know before it trusts the ledger with a thread."""

    sources: list[Identity]  # the checkpoint tables that the ledger belongs to, at each of their addresses
    is_in_trash: bool
    approver_policies: Sequence[str]  # those with `needs` or `distinct`
    stamp: str  # of the configuration that has them


class Lock(NamedTuple):
    """A try for a thread's lock, with the ledger's record of the thread as it was just afterwards."""

    held: bool  # False: somebody else has it
    now: datetime
    record: Record
    is_lost: Callable[[], bool]  # whether the server has since ended the connection that held it
    renew: Callable[[], object]  # starts its time limit anew
    asked_at: float  # by `time.monotonic`, just before `now`
    overview: Overview


def _is_lost(connection: Connection) -> bool:
    with connection.lock:  # or the reply to another thread's renewal would look like the server's goodbye
        return connection.closed or hung_up(connection)


def _renew(connection: Connection) -> None:
    with suppress(psycopg.Error):
        connection.execute("SELECT")


class Decisions:
    """The statements on locks and decisions. Only `decisions/transitions.py` may change a decision's state."""

    def __init__(self, run: Executor, locks: Executor) -> None:
        self._run = run
        self._locks = locks

    @contextmanager
    def lock(
        self, thread_id: str, limit: timedelta = timedelta(seconds=30), wait: float | None = None
    ) -> Iterator[Lock]:
        """Try once for the thread's lock, and keep it for `limit` at the most. `wait` is for a free connection."""
        params = {"thread": thread_id, "limit_ms": min(round(limit.total_seconds() * 1000), 2**31 - 1)}
        with self._locks.connection(wait) as connection:
            try:
                asked_at = time.monotonic()
                held, now, record, *rest = connection.run(SQL["lock"], params, self._run.settings)[0]
                overview = self._overview(*rest)
                is_lost, renew = partial(_is_lost, connection), partial(_renew, connection)
                yield Lock(held, now, parse(Record, record), is_lost, renew, asked_at, overview)
            finally:
                with suppress(psycopg.Error):  # a lost connection has let go already
                    connection.execute("ROLLBACK")

    def write(self, query: str, decisions: Sequence[Decision], audit: Sequence[Entry] = (), **more: Any) -> Moved:
        """Run one of the statements that move decisions. Only the audit rows of those that moved are written."""
        given = {"decisions": dump(decisions), "audit": dump(audit), "ids": [decision.id for decision in decisions]}
        given |= {"threads": [decision.thread_id for decision in decisions], **_UNCHANGED, **more}
        return [parse(Decision, row[0]) for row in (self._run(SQL[query], given) if decisions else ())]

    def write_claims(self, query: str, claims: Sequence[Claim]) -> list[Claim]:
        given = {"claims": dump(claims), "threads": [claim.thread_id for claim in claims]}
        return [parse(Claim, row[0]) for row in (self._run(SQL[query], given) if claims else ())]

    def look(self, thread_id: str) -> tuple[bool, Overview]:
        """Says first whether the thread may have a wait, or a decision that is not over."""
        is_contested, *rest = self._run(SQL["is_contested"], {"thread": thread_id})[0]
        return is_contested, self._overview(*rest)

    def _overview(self, version: int, sources: list[list[str]], is_in_trash: bool, rules: Any) -> Overview:
        require_format(version, self._run)
        return Overview([Identity(*source) for source in sources], is_in_trash, *(rules or ((), "")))

    def audit_unseen(self, entries: Sequence[Entry]) -> None:
        self._run(SQL["audit_unseen"], {"audit": dump(entries), "threads": [entries[0].thread_id]})

    def note_guard(self, mark: GuardMark) -> None:
        self._run(SQL["guard_seen"], {"name": mark.name, "nodes": dump(mark.nodes)})

    def claim_fork_checks(self, limit: int) -> list[Decision]:
        return [parse(Decision, row[0]) for row in self._run(SQL["claim_fork_checks"], {"limit": limit})]
