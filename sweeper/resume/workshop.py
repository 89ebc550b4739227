"""What a worker process works with: the graphs, a saver of its own, and the ledger."""

import copy
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg import sql
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from sweeper.checkpoints.decoding import configured_serde, default_serde
from sweeper.checkpoints.tables import Tables
from sweeper.errors import DatabaseError, describe
from sweeper.ledger import Ledger
from sweeper.model import Attention, Order, Outcome, Result
from sweeper.policy.schema import Config
from sweeper.postgres import Database, Schema, conninfo, hung_up
from sweeper.resume import internals
from sweeper.resume.agent import Agent
from sweeper.resume.loading import Host, check_names, load_graph
from sweeper.resume.protocol import Protocol


class _Saver(AsyncPostgresSaver):
    """Async, because that runs sync and async nodes alike."""

    search_path: str | None = None

    async def setup(self) -> None:
        """A factory may call this, but the agent's tables are not ours to migrate."""

    @asynccontextmanager
    async def _cursor(self, *, pipeline: bool = False) -> AsyncIterator[Any]:
        if self.search_path is None:
            async with super()._cursor(pipeline=pipeline) as cursor:
                yield cursor
            return
        # For each transaction, because PgBouncer keeps no setting of a session's.
        async with super()._cursor() as cursor, cursor.connection.transaction():
            await cursor.execute(sql.SQL("SET LOCAL search_path = {}").format(sql.Identifier(self.search_path)))
            yield cursor


async def _open_saver(dsn: str, serde: Any) -> _Saver:
    async def check(connection: Any) -> None:
        if hung_up(connection):
            await connection.close()
            raise ConnectionError

    async def configure(connection: Any) -> None:
        """Prepared statements save planning, but behind a pooler the next transaction has another server."""
        server = await (await connection.execute("SELECT pg_backend_pid() AS pid")).fetchone()
        if server["pid"] == connection.info.backend_pid:
            await connection.execute("SET plan_cache_mode = force_generic_plan")
            connection.prepare_threshold = 0

    pool: Any = AsyncConnectionPool(
        conninfo(dsn),
        kwargs={"autocommit": True, "prepare_threshold": None, "row_factory": dict_row},
        min_size=0,
        max_size=1,
        max_idle=60,
        timeout=10,
        reconnect_timeout=2,
        check=check,
        configure=configure,
        open=False,
    )
    await pool.open()
    return _Saver(pool, serde=serde)


class Workshop:
    def __init__(self, config: Config) -> None:
        database = config.database
        dsn = database.dsn.get_secret_value()
        self._config = config
        self._host = Host()
        self._serde = configured_serde(database.serde, config.folder)
        self._saver: _Saver = self._host.wait_for(_open_saver(dsn, self._serde))
        self._ledger = Ledger((database.ledger_dsn or database.dsn).get_secret_value(), database.ledger_schema)
        shared = Database(dsn) if database.ledger_dsn else self._ledger.schema.database
        self._schema = Schema(shared, database.schema_name, read_only=True)
        self._located = database.schema_name is None
        self._graphs = {
            name: load_graph(name, spec, config.folder, self._saver, self._host)
            for name, spec in config.graphs.items()
            if spec.source
        }
        for name, loaded in self._graphs.items():
            check_names(config, name, loaded.graph)
        self.builders = [name for name, loaded in self._graphs.items() if loaded.is_builder]

    def carry_out(self, orders: Sequence[Order]) -> Result:
        loaded = self._graphs[str(orders[0].graph)]
        lock_for = timedelta(seconds=self._config.resume.timeout.total_seconds() + 5)
        try:
            graph = internals.clone(loaded.graph, type(loaded.graph), checkpointer=self._saver_for(orders[0].thread_id))
            return Protocol(self._ledger, Agent(graph), loaded.options, lock_for).carry_out(orders)
        except DatabaseError as error:
            return Result(Outcome.REFUSED, Attention.STUCK, str(error))
        except Exception as error:  # one thread's rows must not cost the others their worker
            return Result(Outcome.FAILED, Attention.STUCK, describe(error))

    def _saver_for(self, thread_id: str) -> _Saver:
        """A key in our environment does not mean that the agent has it: write as the thread was written."""
        if not self._located:
            visible = Schema(self._schema.database, None)(
                "SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass('checkpoints')"
            )
            self._saver.search_path = None if visible == [(self._schema.name,)] else self._schema.name
            self._located = True
        if self._serde or not default_serde() or not Tables(self._schema).is_encrypted(thread_id):
            return self._saver
        encrypting = copy.copy(self._saver)
        encrypting.serde = default_serde()
        return encrypting

    def close(self) -> None:
        pool: Any = self._saver.conn
        self._host.wait_for(pool.close())
        self._host.close()
        self._ledger.close()
