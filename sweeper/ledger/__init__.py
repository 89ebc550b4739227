"""Our own tables. Replicas, workers and guards coordinate through them and through nothing else."""

import copy
from datetime import datetime

from sweeper.ledger import migrate
from sweeper.ledger.controls import Controls, Pairing
from sweeper.ledger.decisions import Decisions
from sweeper.ledger.finals import Finals
from sweeper.ledger.outbox import Outbox, Receivers
from sweeper.ledger.reports import Endings, Reports
from sweeper.ledger.threads import Threads
from sweeper.ledger.trash import Trash
from sweeper.postgres import Database, Executor
from sweeper.postgres.embedded import EmbeddedServer

STATEMENT_TIMEOUT = 10.0  # seconds, for statements that reach their rows by key
BULK_TIMEOUT = 30.0  # for those that read or write a whole table
MOST_LOCKS = 64  # in one process. Each keeps a connection for as long as its run lasts.


class Ledger:
    """The ledger in one schema, with an attribute for each group of statements."""

    def __init__(self, dsn: str, schema: str, *, read_only: bool = False, server: EmbeddedServer | None = None) -> None:
        """If the DSN is that of an embedded `server`, the server runs from the first statement until `close`."""
        self.server, start = server, server.join if server else None
        # Locks have a pool of their own, or their holders could leave none for their own statements.
        self._statements, self._locks = Database(dsn, start=start), Database(dsn, MOST_LOCKS, "answers", start)
        self._name, self._read_only = schema, read_only
        self._connect(STATEMENT_TIMEOUT)

    def _connect(self, timeout: float, bulk_timeout: float = BULK_TIMEOUT) -> None:
        self.schema = Executor(self._statements, self._name, self._read_only, timeout)
        in_bulk = Executor(self._statements, self._name, self._read_only, bulk_timeout)
        both = self.schema, in_bulk
        self.threads, self.finals, self.outbox = Threads(*both), Finals(*both), Outbox(*both)
        self.receivers, self.controls, self.pairing = Receivers(*both), Controls(*both), Pairing(*both)
        self.endings, self.trash = Endings(in_bulk, in_bulk), Trash(in_bulk, in_bulk)
        self.reports = Reports(in_bulk, in_bulk)
        self.decisions = Decisions(self.schema, Executor(self._locks, self._name, self._read_only, timeout))

    def within(self, seconds: float) -> "Ledger":
        """The same ledger on the same connections, for a caller that cannot wait as long for each statement."""
        twin = copy.copy(self)
        twin._connect(seconds)
        return twin

    def apart(self, seconds: float) -> "Ledger":
        """The same ledger on connections of its own, which can only read, and for no longer than so many seconds."""
        twin = copy.copy(self)
        twin._statements = twin._locks = self._statements.another()
        twin.server, twin._read_only = None, True
        twin._connect(seconds, seconds)
        return twin

    def is_same_as(self, other: "Ledger | None") -> bool:
        """Going by their DSNs and schemas alone."""
        return other is not None and (other._statements.address, other._name) == (self._statements.address, self._name)

    def now(self) -> datetime:
        now: datetime = self.schema("SELECT ledger_now()")[0][0]
        return now

    def version(self) -> int:
        """0 if there is no ledger yet."""
        return 0 if self.server and not self.server.exists else migrate.version(self.schema)

    def exists(self) -> bool:
        """For whoever does not migrate it. Raises `DatabaseError` if it exists, and has another format than today's."""
        if found := self.version():
            migrate.require_format(found, self.schema)
        return bool(found)

    def migrate(self) -> None:
        """Create the ledger, or bring it to today's format. Raises if a later release has migrated it."""
        if self.server:
            self.server.join(create=True)
        migrate.migrate(self.schema)

    def close(self) -> None:
        self._statements.close()
        self._locks.close()
        if self.server:
            self.server.leave()
