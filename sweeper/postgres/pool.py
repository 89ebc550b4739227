"""Run statements with the settings that they rely on, whatever has been set on the role or the database.

The pool of connections starts afresh after an outage, and a forked process does not share it.
"""

import copy
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg import sql
from psycopg_pool import ConnectionPool

from sweeper.base.errors import LimitReached
from sweeper.base.model import Identity
from sweeper.postgres import connections
from sweeper.postgres.connections import GRACE, PATIENCE, Connection, Params, Rows, explain, hung_up
from sweeper.postgres.dsn import address_of, conninfo

_OPTIONS = {
    "autocommit": True,
    "prepare_threshold": None,
    "cursor_factory": psycopg.ClientCursor,
    "client_encoding": "utf8",
    "context": connections.ADAPTERS,
}
POOL: dict[str, Any] = {"min_size": 0, "max_idle": 60, "timeout": 10, "reconnect_timeout": 2, "num_workers": 1}
_SETTINGS = (
    "datestyle = ISO",
    "timezone = 'UTC'",
    "extra_float_digits = 1",
    "transform_null_equals = off",
    "array_nulls = on",
    "lock_timeout = 0",  # statement_timeout is the limit
    "jit = off",
    "max_parallel_workers_per_gather = 0",
)
_IDENTIFY = """
SELECT d.oid, n.nspname, c.oid, has_function_privilege('pg_control_system()', 'EXECUTE')
FROM pg_database d, pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE d.datname = current_database() AND c.oid = %(table)s::regclass
"""


@dataclass
class _Pool:
    """One process's connections. Callers queue at `free`, so a timeout of the pool's own always means an outage."""

    connections: ConnectionPool[Connection]
    free: threading.Semaphore


class Database:
    """A pool of connections to one database. Nothing is opened until it is used."""

    def __init__(
        self, dsn: str, size: int = 8, purpose: str = "statements", start: Callable[[], None] | None = None
    ) -> None:
        """`start` is called before the first connection, and again after each outage."""
        self._start = start
        self._conninfo, self.address = conninfo(dsn), address_of(dsn)
        self._size, self._purpose = size, purpose
        self._pools: dict[int, _Pool] = {}  # by process, because a fork must not share sockets
        self._reachable = False

    @contextmanager
    def connection(self, wait: float = 10, patience: float | None = PATIENCE) -> Iterator[Connection]:
        """Raises `LimitReached` if all stay in use for `wait` seconds. `patience` is as in `Connection`."""
        pool = self._own_pool()
        if not pool.free.acquire(timeout=min(wait, threading.TIMEOUT_MAX)):
            limit = f"the limit of {self._size} {self._purpose} at once in one process"
            raise LimitReached(f"{limit} was reached, and none ended in time; try again, or run more processes")
        lender = connection = None
        try:
            while connection is None:
                connection = self._borrow(pool, lender := pool.connections)
            connection.patience = patience
            yield connection
        except psycopg.Error as error:
            if lender and connections.spoils_connections(error):
                self._start_afresh(pool, lender)
            raise explain(error) from None
        finally:
            if lender and connection:
                lender.putconn(connection)
            pool.free.release()

    def another(self) -> "Database":
        """A pool like this one, which shares no connection with it."""
        twin = copy.copy(self)
        twin._pools = {}
        return twin

    def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            self._start_afresh(pool, pool.connections)

    def _own_pool(self) -> _Pool:
        pid = os.getpid()
        return self._pools.get(pid) or self._pools.setdefault(
            pid, _Pool(self._unopened(), threading.Semaphore(self._size))
        )

    def _borrow(self, pool: _Pool, lender: ConnectionPool[Connection]) -> Connection | None:
        """None if the caller should try again with the pool's new connections."""
        if not self._reachable:
            if self._start:
                self._start()
            # A pool hides why it cannot connect, and takes its whole timeout to give up.
            psycopg.connect(self._conninfo).close()
            self._reachable = True
        try:
            lender.open()
            connection = lender.getconn()
        except psycopg.OperationalError:
            if lender is pool.connections:
                raise
            return None
        if not hung_up(connection):
            return connection
        self._start_afresh(pool, lender)  # the server has restarted, so the other idle ones are dead too
        lender.putconn(connection)
        return None

    def _start_afresh(self, pool: _Pool, spoiled: ConnectionPool[Connection]) -> None:
        """New connections are opened only when they are needed. One that was opened now might stay read-only."""
        if pool.connections is spoiled:
            pool.connections, self._reachable = self._unopened(), False
        spoiled.close(timeout=1)

    def _unopened(self) -> ConnectionPool[Connection]:
        return ConnectionPool(
            self._conninfo, connection_class=Connection, kwargs=_OPTIONS, max_size=self._size, open=False, **POOL
        )


class Executor:
    """Runs statements in one schema, or on the role's own search path when `name` is None."""

    def __init__(
        self,
        database: Database,
        name: str | None,
        read_only: bool = False,
        timeout: float = 30,
        tuning: Sequence[str] = (),
    ) -> None:
        self.database, self.name, self._timeout = database, name, timeout
        path = [] if name is None else [f"search_path = {sql.Identifier(name).as_string()}".replace("%", "%%")]
        settings = [f"statement_timeout = {max(1, round(timeout * 1000))}", *path, *_SETTINGS, *tuning]
        mode = f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED{', READ ONLY' if read_only else ''};"
        self.settings = mode + "".join(f"SET LOCAL {setting};" for setting in settings)

    def connection(self, wait: float | None = None) -> AbstractContextManager[Connection]:
        """`wait` is how long to queue for one. By default that is as long as a statement may take."""
        return self.database.connection(self._timeout if wait is None else wait, self._timeout + GRACE)

    def __call__(self, statements: str, params: Params | None = None) -> Rows:
        """Run statements as one transaction, and return the rows of the last that gave any."""
        with self.connection() as connection:
            return connection.run(statements, params, self.settings)

    def identify(self, table: str) -> Identity:
        return identify(self, table, self.database.address)


def identify(run: Callable[[str, Params], Rows], table: str, address: str) -> Identity:
    database, schema, table_id, is_allowed = run(_IDENTIFY, {"table": table})[0]
    cluster = run("SELECT system_identifier FROM pg_control_system()", {})[0][0] if is_allowed else ""
    return Identity(address, f"{cluster}/{database}", schema, str(table_id))
