"""LangGraph's Postgres savers: reading through the agent's own saver, and the savers of a worker process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, cast

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg import sql
from psycopg.rows import dict_row, tuple_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from sweeper.base.model import Identity
from sweeper.postgres import Database, Executor, Params, Rows, conninfo, hung_up
from sweeper.postgres import explain as explain
from sweeper.postgres.connections import OUTAGES as OUTAGES
from sweeper.postgres.connections import Connection
from sweeper.postgres.pool import POOL, identify
from sweeper.sources import Location
from sweeper.sources.decoding import Decoder
from sweeper.sources.postgres.removal import PostgresRestoring
from sweeper.sources.postgres.tables import Tables
from sweeper.sources.reading import NO_LIMIT
from sweeper.sources.savers import WaitFor

_READ_TIMEOUT = 10.0  # seconds; a worker reads only by key
_POOL: dict[str, Any] = {
    "kwargs": {"autocommit": True, "prepare_threshold": None, "row_factory": dict_row, "client_encoding": "utf8"},
    "max_size": 1,
    **POOL,
}
# Planning LangGraph's queries costs more than running them, so psycopg is told to prepare them. This gives a row only
# if the connection goes straight to the server, because behind a pooler nothing may be prepared.
_KEEP_PLANS = "SELECT set_config('plan_cache_mode', 'force_generic_plan', false) WHERE pg_backend_pid() = %s"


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


def for_worker(location: Location, patience: float, connections: Database | None) -> tuple[Callable[[], Any], Tables]:
    run = Executor(connections or Database(location.dsn), location.schema, read_only=True, timeout=_READ_TIMEOUT)

    @cache
    def search_path() -> str | None:
        """None if the role's own leads to the tables, which saves a transaction for each call."""
        visible = "SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass('checkpoints')"
        return run.name if run.name and Executor(run.database, None)(visible) != [(run.name,)] else None

    return partial(_Saver, location, patience, search_path), Tables(run)


class _Saver(PostgresSaver):
    """A saver on one connection, which can be pointed at a schema that is not on the role's search path."""

    def __init__(self, location: Location, patience: float, search_path: Callable[[], str | None]) -> None:
        def check(connection: Any) -> None:
            if hung_up(connection):
                connection.close()
                raise ConnectionError

        def configure(connection: Any) -> None:
            connection.patience = patience
            if connection.execute(_KEEP_PLANS, [connection.info.backend_pid]).rowcount:
                connection.prepare_threshold = 0

        options: dict[str, Any] = {"check": check, "configure": configure, "connection_class": Connection, **_POOL}
        super().__init__(ConnectionPool(conninfo(location.dsn), open=True, **options), serde=location.serde)
        self._search_path = search_path

    async def async_pool(self) -> Any:
        await (pool := AsyncConnectionPool(cast(Any, self.conn).conninfo, open=False, **_POOL)).open()
        return pool

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Iterator[Any]:
        if (schema := self._search_path()) is None:
            with super()._cursor(pipeline=pipeline) as cursor:
                yield cursor
            return
        # For each transaction, because PgBouncer keeps no setting of a session's.
        with super()._cursor() as cursor, cursor.connection.transaction():
            yield cursor.execute(sql.SQL("SET LOCAL search_path = {}").format(sql.Identifier(schema)))
