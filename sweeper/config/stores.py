"""Open the ledger and the agent's store that a configuration names. Nothing connects until it is used."""

from asyncio import AbstractEventLoop

from sweeper.ledger import Ledger
from sweeper.policy.schema import Config
from sweeper.postgres.embedded import EmbeddedServer
from sweeper.sources import Location, Signing, Source
from sweeper.sources.decoding import configured_serde
from sweeper.sources.savers import support_for
from sweeper.sources.stores import located
from sweeper.sources.worker_savers import WorkerSavers


def open_ledger(config: Config, *, read_only: bool = False) -> Ledger:
    database = config.database
    server = EmbeddedServer(config.ledger_folder) if database.has_embedded_ledger else None
    given = database.ledger_dsn or database.dsn
    dsn = server.dsn if server else given.get_secret_value() if given else ""
    return Ledger(dsn, database.ledger_schema, read_only=read_only, server=server)


def open_source(config: Config, statement_timeout: float | None = None) -> Source:
    source = config.database.store.source.open_source(_location(config))
    configure_source(source, config, statement_timeout)
    return source


def configure_source(source: Source, config: Config, statement_timeout: float | None = None) -> None:
    """Apply the settings that may change while it is open."""
    source.limit(statement_timeout or config.scan.statement_timeout.total_seconds(), config.scan.max_bytes)
    if isinstance(source, Signing):
        source.sign_with(config.server_access.secrets)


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
    if not database.dsn:
        return Location("", None, None, None, config.server_access)
    dsn = located(database.dsn.get_secret_value(), config.folder)
    return Location(dsn, database.schema_name, scan_dsn, configured_serde(database.serde, config.folder))
