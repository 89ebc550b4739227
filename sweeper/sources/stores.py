"""The kinds of store that the sweeper reads. No message here may quote a password."""

import re
from pathlib import Path

from sweeper.sources import Store, postgres, redis, server, sqlite

STORES = (postgres.STORE, sqlite.STORE, redis.STORE, server.STORE)


def store_of(dsn: str) -> Store:
    """Raises `ValueError` unless the DSN is for a store that we can read."""
    if store := next((store for store in STORES if store.locate(dsn, Path())), None):
        return store
    known = " or ".join(f"{store.name} ({store.example})" for store in STORES if store.example)
    if re.match(r"\s*https?://", dsn, re.I):
        raise ValueError("this is a URL; name Agent Server with `server: {url: ...}` in the file, or with --server")
    if scheme := re.match(r"\s*([a-zA-Z][a-zA-Z0-9]{0,19})(\+\w+)?://", dsn):
        raise ValueError(f'"{scheme[1]}" is not a store that the sweeper supports; it reads {known}')
    raise ValueError(f"not a Postgres DSN, or that of any other store; write one for {known}")


def located(dsn: str, folder: Path) -> str:
    """A DSN that means the same from any working directory."""
    return store_of(dsn).locate(dsn, folder) or dsn


def lacks_key(store: Store, key: str) -> str | None:
    """Why this key of the configuration cannot go with the store, if it cannot."""
    having = " and ".join(other.name for other in STORES if key in other.keys)
    return None if key in store.keys else f"is only for {having}, and the threads are in {store.name}"


def check_postgres(dsn: str) -> None:
    """Raises `ValueError` unless the DSN is for Postgres."""
    if not postgres.STORE.locate(dsn, Path()):
        raise ValueError(f"not a Postgres DSN, as this one has to be; write {postgres.STORE.example}")
