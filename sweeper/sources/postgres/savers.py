"""LangGraph's Postgres savers: reading through the agent's own saver, and the savers of a worker process."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg import sql
from psycopg.rows import dict_row, tuple_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from sweeper.base.model import Identity
from sweeper.postgres import Database, Executor, Params, Rows, conninfo, hung_up
from sweeper.postgres import explain as explain
from sweeper.postgres.connections import OUTAGES, PATIENCE, AsyncConnection, Connection
from sweeper.postgres.pool import identify
from sweeper.sources import Location
from sweeper.sources.decoding import Decoder, copies_for_thread
from sweeper.sources.postgres.removal import PostgresRestoring
from sweeper.sources.postgres.tables import Tables
from sweeper.sources.reading import NO_LIMIT
from sweeper.sources.savers import WaitFor

_READ_TIMEOUT = 10.0  # seconds; a worker reads only by key
_POOL: dict[str, Any] = {
    "kwargs": {"autocommit": True, "prepare_threshold": None, "row_factory": dict_row, "client_encoding": "utf8"},
    "min_size": 0,
    "max_size": 1,
    "max_idle": 60,
    "timeout": 10,
    "reconnect_timeout": 2,
}
# Planning LangGraph's queries costs more than running them, so psycopg is told to prepare them. This gives a row only
# if the connection goes straight to the server, because behind a pooler nothing may be prepared.
_KEEP_PLANS = "SELECT set_config('plan_cache_mode', 'force_generic_plan', false) WHERE pg_backend_pid() = %s"


def is_outage(error: BaseException) -> bool:
    return isinstance(error, OUTAGES)


def reader_of(saver: Any, wait_for: WaitFor) -> Tables:
    return Tables(_query_of(saver, wait_for), Decoder(saver.serde), NO_LIMIT)


def removal_of(saver: Any, wait_for: WaitFor) -> PostgresRestoring:
    return PostgresRestoring(_query_of(saver, wait_for))


def has_tables(saver: Any, wait_for: WaitFor, known: Identity) -> bool:
    """Either side's role may be unable to read the server's identifier, and then only the rest is compared."""
    own = identify(_query_of(saver, wait_for), "checkpoints", "").tables
    return own.endswith(known.tables) or known.tables.endswith(own)


def _query_of(saver: Any, wait_for: WaitFor) -> Callable[[str, Params], Rows]:
    async def fetch(query: str, params: Params) -> Rows:
        async with saver._cursor() as cursor:
            cursor.row_factory = tuple_row
            return list(await (await cursor.execute(query, params)).fetchall())

    def run(query: str, params: Params) -> Rows:
        try:
            if isinstance(saver, AsyncPostgresSaver):
                return list(wait_for(fetch(query, params)))
            with saver._cursor() as cursor:
                cursor.row_factory = tuple_row
                return list(cursor.execute(query, params).fetchall())
        except psycopg.Error as error:
            raise explain(error) from None

    return run


def open_savers(location: Location, wait_for: WaitFor, patience: float, connections: Database | None) -> Any:
    run = Executor(connections or Database(location.dsn), location.schema, read_only=True, timeout=_READ_TIMEOUT)
    return PostgresWorkerSavers(location.dsn, run, location.serde, wait_for, patience)


class PostgresWorkerSavers:
    """A worker's two savers, for `invoke` and for `ainvoke`. Each connects when it is first used."""

    def __init__(self, dsn: str, run: Executor, serde: Any, wait_for: WaitFor, patience: float) -> None:
        self._run, self._serde, self._wait_for = run, serde, wait_for
        self._is_located = run.name is None
        self.reader = Tables(run)
        self._opening = dsn, serde, patience
        self.sync_saver, self.async_saver = SyncSaver.open(*self._opening), wait_for(AsyncSaver.open(*self._opening))

    def for_thread(self, thread_id: str) -> list[Any]:
        if not self._is_located:
            visible = "SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass('checkpoints')"
            if Executor(self._run.database, None)(visible) != [(self._run.name,)]:
                self.sync_saver.search_path = self.async_saver.search_path = self._run.name
            self._is_located = True
        savers = self.sync_saver, self.async_saver
        return copies_for_thread(savers, self._serde, lambda: self.reader.is_encrypted(thread_id))

    def reconnect(self) -> None:
        """After an outage. A connection that was opened while the database was read-only would stay so."""
        self.close()
        self.sync_saver.conn = SyncSaver.open(*self._opening).conn
        self.async_saver.conn = self._wait_for(AsyncSaver.open(*self._opening)).conn

    def close(self) -> None:
        self.sync_saver.conn.close()
        self._wait_for(self.async_saver.conn.close())


def _enter(schema: str) -> sql.Composed:
    """For each transaction, because PgBouncer keeps no setting of a session's."""
    return sql.SQL("SET LOCAL search_path = {}").format(sql.Identifier(schema))


class SyncSaver(PostgresSaver):
    """A saver on one connection, which can be pointed at a schema that is not on the role's search path."""

    search_path: str | None = None

    @classmethod
    def open(cls, dsn: str, serde: Any, patience: float = PATIENCE) -> Any:
        def check(connection: Any) -> None:
            if hung_up(connection):
                connection.close()
                raise ConnectionError

        def configure(connection: Any) -> None:
            connection.patience = patience
            if connection.execute(_KEEP_PLANS, [connection.info.backend_pid]).rowcount:
                connection.prepare_threshold = 0

        options: dict[str, Any] = {"check": check, "configure": configure, "open": True, "num_workers": 1, **_POOL}
        pool: Any = ConnectionPool(conninfo(dsn), connection_class=Connection, **options)
        return cls(pool, serde=serde)

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Iterator[Any]:
        if self.search_path is None:
            with super()._cursor(pipeline=pipeline) as cursor:
                yield cursor
            return
        with super()._cursor() as cursor, cursor.connection.transaction():
            yield cursor.execute(_enter(self.search_path))


class AsyncSaver(AsyncPostgresSaver):
    """The async twin of `SyncSaver`."""

    search_path: str | None = None

    @classmethod
    async def open(cls, dsn: str, serde: Any, patience: float = PATIENCE) -> "AsyncSaver":
        async def check(connection: Any) -> None:
            if hung_up(connection):
                await connection.close()
                raise ConnectionError

        async def configure(connection: Any) -> None:
            connection.patience = patience
            if (await connection.execute(_KEEP_PLANS, [connection.info.backend_pid])).rowcount:
                connection.prepare_threshold = 0

        pool: Any = AsyncConnectionPool(
            conninfo(dsn), connection_class=AsyncConnection, check=check, configure=configure, open=False, **_POOL
        )
        await pool.open()
        return cls(pool, serde=serde)

    async def setup(self) -> None:
        """This is the saver that a factory gets. It may call this, but the agent's tables are not ours to migrate."""

    @asynccontextmanager
    async def _cursor(self, *, pipeline: bool = False) -> AsyncIterator[Any]:
        if self.search_path is None:
            async with super()._cursor(pipeline=pipeline) as cursor:
                yield cursor
            return
        async with super()._cursor() as cursor, cursor.connection.transaction():
            yield await cursor.execute(_enter(self.search_path))
