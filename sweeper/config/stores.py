"""Open the ledger and the agent's store that a configuration names. Nothing connects until it is used."""

from asyncio import AbstractEventLoop

from sweeper.ledger import Ledger
from sweeper.policy.schema import Config
from sweeper.postgres.embedded import EmbeddedServer
from sweeper.sources import Location, Source
from sweeper.sources.decoding import configured_serde
from sweeper.sources.savers import support_for
from sweeper.sources.stores import located
from sweeper.sources.worker_savers import WorkerSavers


def open_ledger(config: Config, *, read_only: bool = False) -> Ledger:
    database = config.database
    server = EmbeddedServer(config.ledger_folder) if database.has_embedded_ledger else None
    dsn = server.dsn if server else (database.ledger_dsn or database.dsn).get_secret_value()
    return Ledger(dsn, database.ledger_schema, read_only=read_only, server=server)


def open_source(config: Config, statement_timeout: float | None = None) -> Source:
    source = config.database.store.source.open_source(_location(config))
    source.limit(statement_timeout or config.scan.statement_timeout.total_seconds(), config.scan.max_bytes)
    return source


def open_savers(config: Config, ledger: Ledger, loop: AbstractEventLoop) -> WorkerSavers:
    """For a worker. They import LangGraph, which the commands that only read have no need of."""
    database = config.database
    # A frozen connection has to be noticed well before the run is killed, which would count as a failure.
    patience = min(20, max(2, config.resume.timeout.total_seconds() / 3))
    shared = ledger.schema.database if database.store.can_hold_ledger and not database.ledger_dsn else None
    return WorkerSavers(*support_for(database.store).for_worker(_location(config), patience, shared), loop)


def _location(config: Config) -> Location:
    database = config.database
    scan_dsn = database.scan_dsn.get_secret_value() if database.scan_dsn else None
    dsn = located(database.dsn.get_secret_value(), config.folder)
    return Location(dsn, database.schema_name, scan_dsn, configured_serde(database.serde, config.folder))
