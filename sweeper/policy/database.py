"""The configuration's `database` section."""

from typing import Self

from pydantic import Field, model_validator

from sweeper.policy.fields import Dsn, Faults, Reference, Section, StoreDsn
from sweeper.sources import Store
from sweeper.sources.stores import lacks_key, store_of


class DatabaseSection(Section):
    """Where LangGraph's tables and the ledger are."""

    dsn: StoreDsn
    """The agent's database: a Postgres DSN, or sqlite:///agent.db."""
    schema_name: str | None = Field(default=None, alias="schema", min_length=1)
    """Where LangGraph's tables are. By default the connection's search path, which is normally public."""
    ledger_schema: str = Field(default="sweeper", min_length=1, max_length=63)
    ledger_dsn: Dsn | None = None
    """Keep the ledger in another database."""
    ledger_dir: str = Field(default=".sweeper", min_length=1)
    """The folder of the embedded ledger, which a SQLite agent has unless it is given a `ledger_dsn`."""
    scan_dsn: Dsn | None = None
    """Search on a read replica."""
    serde: Reference | None = None
    """The agent's serializer, or a function that returns it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "ledger_dir" in self.model_fields_set and not self.has_embedded_ledger:
            raise Faults([(("ledger_dir",), "this is only for a SQLite `dsn` with no `ledger_dsn`; remove it")])
        given = [key for key, value in (("schema", self.schema_name), ("scan_dsn", self.scan_dsn)) if value]
        dsn = self.dsn.get_secret_value()
        if faults := [((key,), f"this {why}; remove it") for key in given if (why := lacks_key(dsn, key))]:
            raise Faults(list(faults))
        return self

    @property
    def store(self) -> Store:
        return store_of(self.dsn.get_secret_value())

    @property
    def has_embedded_ledger(self) -> bool:
        return not (self.ledger_dsn or self.store.can_hold_ledger)
