"""Make sure that the ledger belongs to this database, and notice when either has been moved, restored or lost.

On the wrong database every wait would look deleted. Postgres gives tables new oids whenever they are copied, so a
change of identity shows a copy but not whose. Whether it has the threads that the ledger knows tells the rest.
"""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property

from sweeper.base.errors import WrongDatabase
from sweeper.base.logs import log
from sweeper.base.model import SWEEPER
from sweeper.ledger import Ledger
from sweeper.sources import Indexed, Source

_RESTORED = (
    "the ledger has been restored or copied, and may lack decisions, pauses and holds that came after its backup; "
    'grace has started again; see "The ledger was restored" in docs/recovery.md'
)
_MOVED = (
    "the database has been moved, or restored from a backup, together with its ledger; grace has started again; if "
    'it is an older backup, see "The database has moved" in docs/recovery.md'
)
_LOST = (
    "the ledger was dropped, and has been made again empty: its audit, decisions, pauses, holds and queued notices "
    'are lost; grace has started again; see "The ledger was dropped" in docs/recovery.md'
)


class Comparison:
    """The ledger and the agent's database as they are now, beside what the ledger has noted of them."""

    def __init__(self, ledger: Ledger, source: Source) -> None:
        self._ledger, self._source = ledger, source
        self.known = ledger.pairing.sources()
        self.found, self.own = source.identity(), ledger.pairing.own_identity()
        self._is_beside = (self.own.address, self.own.database) == (self.found.address, self.found.database)
        self._has_same_tables = any(known.identity.tables == self.found.tables for known in self.known)

    @property
    def is_as_noted(self) -> bool:
        return (self.found, self.own.tables) in self.known

    @property
    def has_moved(self) -> bool:
        return bool(self.known) and not self._has_same_tables

    @property
    def was_restored(self) -> bool:
        """A ledger that was copied together with the agent's tables is as new as they are."""
        moved_together = self._is_beside and self.has_moved
        return any(known.ledger != self.own.tables for known in self.known) and not moved_together

    @cached_property
    def _sample(self) -> Sequence[tuple[str, str, str]]:
        return [thread for thread in next(self._ledger.threads.watched(""), []) if thread[1]]

    @cached_property
    def missing(self) -> int:
        """How many of a sample of the ledger's waiting threads the database does not have."""
        return self._source.count_missing([(thread_id, head) for thread_id, head, _ in self._sample])

    def require_same_data(self) -> None:
        """Raises `WrongDatabase` unless the evidence says that these are the ledger's threads. It only reads."""
        if any(known.identity == self.found for known in self.known):
            return
        if not self.known:
            is_same = self._is_beside or not self._sample or self.missing < len(self._sample)
        elif self._has_same_tables:  # at a new address, which may also be that of a clone of the server's disk
            is_same = self._is_beside or not self.missing
        else:  # a staging database may be a copy too, so only one that the ledger has moved with is believed
            is_same = self._is_beside and self.found.schema == self.known[0].identity.schema and not self.missing
        if not is_same:
            raise WrongDatabase(self._refusal())

    def _refusal(self) -> str:
        there = self.known[0].identity.place if self.known else "another database"
        here = "the tables that are there now" if there == self.found.place else self.found.place
        lacks = f"; {self.missing} of {len(self._sample)} waiting threads that the ledger knows are missing"
        return (
            f"this ledger belongs to {there}, and not to {here}{lacks * bool(self.missing)}. If database.dsn or "
            "database.ledger_dsn is a mistake, correct it. If the same data has been moved or restored, run "
            "`sweeper adopt`"
        )

    def accept(self, approving: Sequence[str]) -> None:
        """From now on the ledger belongs to this database. If either is a copy, the `approving` policies halt."""
        if self.was_restored:
            self._ledger.pairing.note_restore(approving)
        elif self.has_moved:
            self._ledger.pairing.restart_grace(approving)
        self._ledger.pairing.note_source(self.found, self.own)
        if self.was_restored:  # only now can the audit take a row, if logical replication has made the copy
            report_restore(self._ledger)


def report_restore(ledger: Ledger) -> None:
    ledger.controls.note("ledger", SWEEPER, outcome="restored")
    log.error("ledger restored", detail=_RESTORED)


class PairingCheck:
    """One replica's check, which it repeats for as long as it runs."""

    def __init__(self, ledger: Ledger, source: Source, approving: Callable[[], Sequence[str]]) -> None:
        self._ledger, self._source, self._approving = ledger, source, approving
        self._last: Comparison | None = None
        self._mutex, self.is_refused = threading.Lock(), False

    def run(self) -> None:
        """Raises `WrongDatabase`, and then nothing has been written."""
        with self._mutex:
            self._run()

    def _run(self) -> None:
        now, last = Comparison(self._ledger, self._source), self._last
        if not now.is_as_noted:
            self.is_refused = True
            now.require_same_data()
            now.accept(self._approving())
            if last and not now.known:
                self._ledger.pairing.restart_grace(self._approving())
                self._ledger.controls.note("ledger", SWEEPER, outcome="lost")
                log.error("ledger lost", detail=_LOST)
            elif now.has_moved:
                self._ledger.controls.note("ledger", SWEEPER, outcome="moved", detail=now.found.place)
                log.warning("database moved", detail=_MOVED)
        if last and (last.found, last.own) != (now.found, now.own) and isinstance(self._source, Indexed):
            self._source.start_over()
        self._last, self.is_refused = now, False
