"""What a worker process works with: the graphs, savers of its own, and the ledger."""

import copy
from collections.abc import Sequence
from datetime import timedelta

from sweeper.checkpoints.decoding import configured_serde, default_serde
from sweeper.checkpoints.tables import Tables
from sweeper.errors import DatabaseError, describe
from sweeper.ledger import Ledger
from sweeper.model import Attention, Order, Outcome, Result
from sweeper.policy.schema import Config
from sweeper.postgres import Database, Schema
from sweeper.resume import internals
from sweeper.resume.agent import Agent
from sweeper.resume.loading import Host, check_names, load_graph
from sweeper.resume.protocol import Protocol
from sweeper.resume.savers import AsyncSaver, SyncSaver


class Workshop:
    def __init__(self, config: Config) -> None:
        database = config.database
        dsn = database.dsn.get_secret_value()
        self._config = config
        self._host = Host()
        self._serde = configured_serde(database.serde, config.folder)
        self._sync_saver = SyncSaver.open(dsn, self._serde)
        self._async_saver: AsyncSaver = self._host.wait_for(AsyncSaver.open(dsn, self._serde))
        self._ledger = Ledger((database.ledger_dsn or database.dsn).get_secret_value(), database.ledger_schema)
        shared = Database(dsn) if database.ledger_dsn else self._ledger.schema.database
        self._schema = Schema(shared, database.schema_name, read_only=True)
        self._located = database.schema_name is None
        self._graphs = {
            name: load_graph(name, spec, config.folder, self._async_saver, self._host)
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
            self._locate_tables()
            saver = self._as_written(orders[0].thread_id, self._async_saver if loaded.is_async else self._sync_saver)
            graph = internals.clone(loaded.graph, type(loaded.graph), checkpointer=saver)
            return Protocol(self._ledger, Agent(graph), loaded.options, lock_for).carry_out(orders)
        except DatabaseError as error:
            return Result(Outcome.REFUSED, Attention.STUCK, str(error))
        except Exception as error:  # one thread's rows must not cost the others their worker
            return Result(Outcome.FAILED, Attention.STUCK, describe(error))

    def _locate_tables(self) -> None:
        if not self._located:
            visible = Schema(self._schema.database, None)(
                "SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass('checkpoints')"
            )
            if visible != [(self._schema.name,)]:
                self._sync_saver.search_path = self._async_saver.search_path = self._schema.name
            self._located = True

    def _as_written(self, thread_id: str, saver: SyncSaver | AsyncSaver) -> SyncSaver | AsyncSaver:
        """A key in our environment does not mean that the agent has it: write as the thread was written."""
        if self._serde or not default_serde() or not Tables(self._schema).is_encrypted(thread_id):
            return saver
        encrypting = copy.copy(saver)
        encrypting.serde = default_serde()
        return encrypting

    def close(self) -> None:
        self._sync_saver.conn.close()
        self._host.wait_for(self._async_saver.conn.close())
        self._host.close()
        self._ledger.close()
