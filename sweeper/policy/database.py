"""The configuration's `database` and `server` sections."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field, SecretStr

from sweeper.policy.fields import Dsn, Fault, Hidden, HttpUrl, Reference, Section, StoreDsn
from sweeper.sources import Store, server
from sweeper.sources.stores import lacks_key, store_of


class DatabaseSection(Section):
    """Where LangGraph's tables and the ledger are."""

    dsn: StoreDsn | None = None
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
        yield from (((key,), f"this {why}; remove it") for key in given if (why := lacks_key(self.store, key)))

    @property
    def store(self) -> Store:
        """Without a `dsn`, the threads are read through the `server`."""
        return store_of(self.dsn.get_secret_value()) if self.dsn else server.STORE

    @property
    def has_embedded_ledger(self) -> bool:
        return not (self.ledger_dsn or self.store.can_hold_ledger)


def _header_value(value: SecretStr) -> SecretStr:
    if not re.fullmatch("[ -~]+", value.get_secret_value()):
        raise ValueError("this is empty, or has a character that a header cannot hold")
    return value


_HeaderValue = Annotated[Hidden, AfterValidator(_header_value)]


class ServerSection(Section):
    """The Agent Server or Aegra that runs the agent."""

    url: HttpUrl
    api_key: _HeaderValue | None = None
    """Sent as X-Api-Key, as a LangSmith deployment expects."""
    headers: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")], _HeaderValue] = Field(default={})
    """For a server with authentication of its own, such as {Authorization: "Bearer ${TOKEN}"}."""

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        if re.search(r"[?#@\s]", self.url.get_secret_value()):
            yield ("url",), "write the server's address alone, with no query, user or space; a key goes in `api_key`"

    @property
    def all_headers(self) -> dict[str, str]:
        given = {**self.headers, **({"x-api-key": self.api_key} if self.api_key else {})}
        return {name.lower(): value.get_secret_value() for name, value in given.items()}
