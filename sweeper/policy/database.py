"""The configuration's `database` section."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from sweeper.policy.fields import Dsn, Fault, Reference, Section, StoreDsn
from sweeper.sources import Store
from sweeper.sources.stores import lacks_key, store_of


class DatabaseSection(Section):
    """Where LangGraph's tables and the ledger are."""

    dsn: StoreDsn
    """The agent's database: a Postgres DSN, or that of another store, such as sqlite:///agent.db."""
    schema_name: str | None = Field(default=None, alias="schema", min_length=1)
    """Where LangGraph's tables are. By default the connection's search path, which is normally public."""
    ledger_schema: str = Field(default="sweeper", min_length=1, max_length=63)
    ledger_dsn: Dsn | None = None
    """Keep the ledger in another database."""
    ledger_dir: str = Field(default=".sweeper", min_length=1)
    """The folder of the embedded ledger, which is used if `dsn` is not Postgres and there is no `ledger_dsn`."""
    scan_dsn: Dsn | None = None
    """Search on a read replica."""
    serde: Reference | None = None
    """The agent's serializer, or a function that returns it."""

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        if "ledger_dir" in self.model_fields_set and not self.has_embedded_ledger:
            yield ("ledger_dir",), "this is only for an embedded ledger; remove it"
        some = {"schema": self.schema_name, "scan_dsn": self.scan_dsn, "serde": self.serde}
        given = [key for key, value in some.items() if value]
        dsn = self.dsn.get_secret_value()
        yield from (((key,), f"this {why}; remove it") for key in given if (why := lacks_key(dsn, key)))

    @property
    def store(self) -> Store:
        return store_of(self.dsn.get_secret_value())

    @property
    def has_embedded_ledger(self) -> bool:
        return not (self.ledger_dsn or self.store.can_hold_ledger)
