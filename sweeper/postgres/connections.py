"""Connections that give up on a server which has gone silent.

A proxy can stop forwarding and still keep its connections open. TCP then sees nothing wrong, and the server's own
`statement_timeout` never hears of the statement, so the deadline has to be on our side.
"""

import select
import threading
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import psycopg
from psycopg import errors
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader

from sweeper.base.errors import BadData, DatabaseError, NotReady, TablesMissing

Rows = list[tuple[Any, ...]]
Params = Mapping[str, Any]
_Steps = Generator[Any, Any, Any]  # psycopg's: it yields what to wait for, and is sent what has become ready

GRACE = 2.0  # seconds past a statement's timeout, in which the server should have reported it
PATIENCE = 15.0  # seconds, unless a connection is given another
# A database that is away, busy or read-only is no fault of a policy or a thread.
OUTAGES = (psycopg.OperationalError, errors.ReadOnlySqlTransaction)


# Once this event is set, nobody wants the results of this thread's statements, and they are cancelled.
unwanted: ContextVar[threading.Event | None] = ContextVar("unwanted", default=None)


def _until_silent(steps: _Steps, patience: float | None, on_tick: Callable[[], None]) -> _Steps:
    """While psycopg waits, it sends a false value ten times a second, which lets us look at the clock."""
    heard_at = time.monotonic()
    try:
        wanted = next(steps)
        while True:
            if ready := (yield wanted):
                heard_at = time.monotonic()
            elif patience and time.monotonic() > heard_at + patience:
                raise Silent(f"it has not answered for {patience:g} s, although the connection is open")
            else:
                on_tick()
            wanted = steps.send(ready)
    except StopIteration as stop:
        return stop.value


class Silent(psycopg.OperationalError):
    """The server has sent nothing for too long. The statement may or may not have been carried out."""


class Connection(psycopg.Connection[Any]):
    """A connection that is closed when the server keeps it waiting for `patience` seconds."""

    patience: float | None = PATIENCE

    def wait(self, gen: _Steps, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().wait(_until_silent(gen, self.patience, self._cancel_if_unwanted), *args, **kwargs)
        except Silent:
            self.pgconn.finish()
            raise

    def _cancel_if_unwanted(self) -> None:
        if (event := unwanted.get()) and event.is_set():
            with suppress(psycopg.Error):  # the statement's own time limit ends it then
                self.cancel_safe(timeout=GRACE)

    def run(self, statements: str, params: Params | None = None, settings: str = "") -> Rows:
        """Send several statements as one message. Gives the rows of the last that gave any."""
        cursor = self.execute((settings + statements).encode(), params or {})
        rows: Rows = []
        while True:
            if cursor.pgresult and cursor.pgresult.nfields:
                rows = cursor.fetchall()
            if not cursor.nextset():
                return rows


def hung_up(connection: psycopg.BaseConnection[Any]) -> bool:
    """An idle connection has nothing to read, unless the server has said goodbye."""
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    return bool(poll.poll(0))


class _IsoTimes(Loader):
    """Every call asks for ISO times. psycopg's own loader goes by the role's DateStyle, and may refuse them."""

    def load(self, data: Buffer) -> datetime:
        try:
            return datetime.fromisoformat(text := bytes(data).decode())
        except ValueError:  # infinity, or a year that Python does not have
            return datetime(1970 if text.startswith("-") or text.endswith("BC") else 9000, 1, 1, tzinfo=UTC)


ADAPTERS = AdaptersMap(psycopg.adapters)
ADAPTERS.register_loader("timestamptz", _IsoTimes)


def explain(error: psycopg.Error) -> DatabaseError:
    """Only the primary message is kept, because the rest may quote data."""
    message = error.diag.message_primary or " ".join(str(error).split())
    if isinstance(error, errors.InsufficientPrivilege):
        return DatabaseError(f"{message}; docs/databases.md lists the grants that the role needs")
    if isinstance(error, errors.QueryCanceled):
        return DatabaseError(f"{message}; the database is slow, or a table is locked")
    if isinstance(error, psycopg.DataError | errors.ProgramLimitExceeded | errors.StatementTooComplex):
        return BadData(f"Postgres refused a value (SQLSTATE {error.sqlstate})")
    if isinstance(error, errors.UndefinedTable | errors.UndefinedColumn | errors.UndefinedFunction):
        return TablesMissing(message)
    if isinstance(error, errors.ReadOnlySqlTransaction):
        return NotReady("the database is read-only, as it is during a failover; work goes on when it can be written")
    if isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08").startswith(("08", "57")):
        return NotReady(f"cannot reach the database: {message}")
    return DatabaseError(message)


def spoils_connections(error: psycopg.Error) -> bool:
    """Whether the pool's other connections are likely to be of no use either: dead, frozen, or on a demoted server."""
    return isinstance(error, OUTAGES) and (error.sqlstate or "08").startswith(("08", "57P", "25006"))
