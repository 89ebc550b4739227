"""Open the ledger and the agent's store that a configuration names. Nothing connects until it is used."""

import importlib.util
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sweeper.base.errors import ConfigError
from sweeper.ledger import STATEMENT_TIMEOUT, Ledger
from sweeper.policy.schema import Config
from sweeper.postgres import Database, Executor
from sweeper.postgres.embedded import EmbeddedServer
from sweeper.sources import Source
from sweeper.sources.decoding import configured_serde
from sweeper.sources.postgres.source import PostgresSource

if TYPE_CHECKING:
    from sweeper.sources.savers import WorkerSavers


def open_ledger(config: Config, *, read_only: bool = False) -> Ledger:
    database = config.database
    server = EmbeddedServer(config.ledger_folder) if database.has_embedded_ledger else None
    dsn = server.dsn if server else (database.ledger_dsn or database.dsn).get_secret_value()
    return Ledger(dsn, database.ledger_schema, read_only=read_only, server=server)


def open_source(config: Config, statement_timeout: float | None = None) -> Source:
    database = config.database
    scan_dsn = database.scan_dsn.get_secret_value() if database.scan_dsn else None
    serde = configured_serde(database.serde, config.folder)
    source: Source
    if config.sqlite_file:
        from sweeper.sources.sqlite.source import SqliteSource  # some Pythons are built without sqlite3

        source = SqliteSource(config.sqlite_file, serde)
    else:
        source = PostgresSource(database.dsn.get_secret_value(), database.schema_name, scan_dsn, serde)
    source.limit(statement_timeout or config.scan.statement_timeout.total_seconds(), config.scan.max_bytes)
    return source


def open_savers(config: Config, ledger: Ledger, wait_for: Callable[[Any], Any]) -> "WorkerSavers":
    """For a worker. They import LangGraph, which the commands that only read have no need of."""
    database, dsn = config.database, config.database.dsn.get_secret_value()
    serde = configured_serde(database.serde, config.folder)
    # A frozen connection has to be noticed well before the run is killed, which would count as a failure.
    patience = min(20, max(2, config.resume.timeout.total_seconds() / 3))
    if config.sqlite_file:
        if not importlib.util.find_spec("langgraph.checkpoint.sqlite"):
            raise ConfigError("to resume threads in a SQLite file, install langgraph-sla-sweeper's `sqlite` extra")
        from sweeper.sources.sqlite.file import File
        from sweeper.sources.sqlite.worker_savers import SqliteWorkerSavers

        return SqliteWorkerSavers(File(config.sqlite_file, patience), serde, wait_for)
    from sweeper.sources.postgres.savers import PostgresWorkerSavers

    connections = Database(dsn) if database.ledger_dsn else ledger.schema.database
    run = Executor(connections, database.schema_name, read_only=True, timeout=STATEMENT_TIMEOUT)
    return PostgresWorkerSavers(dsn, run, serde, wait_for, patience)
