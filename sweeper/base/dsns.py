"""Tell which store a DSN names. No message here may quote a password."""

import re
from pathlib import Path

_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://|\w+\s*=")
_SQLITE = re.compile(r"sqlite3?(?:\+\w+)?:(.*)", re.I | re.S)
_FORMS = "postgresql://USER:PASSWORD@HOST/DATABASE or 'host=... dbname=...'"


def sqlite_path(dsn: str) -> Path | None:
    """The file that a DSN in SQLAlchemy's form names, or None if it is not for SQLite. Raises `ValueError`."""
    if not (match := _SQLITE.fullmatch(dsn.strip())):
        return None
    rest = match[1].partition("?")[0]  # the options are for the agent's own connection
    if rest.endswith(":memory:"):
        raise ValueError("a SQLite database in memory can be read by no other process; give the agent a file")
    if not re.match("///.", rest):
        raise ValueError("write sqlite:///agent.db for a relative path, or sqlite:////srv/agent.db for an absolute one")
    return Path(rest[3:]).expanduser()


def check_store(dsn: str) -> None:
    """Raises `ValueError` unless the DSN is for a store that we can read."""
    if sqlite_path(dsn) or _POSTGRES.match(dsn.strip()):
        return
    if scheme := re.match(r"\s*([a-zA-Z][a-zA-Z0-9]{0,19})(\+\w+)?://", dsn):
        raise ValueError(
            f'"{scheme[1]}" is not a store that the sweeper supports; it reads only Postgres (postgresql://...) and '
            "SQLite (sqlite:///agent.db)"
        )
    raise ValueError(f"not a Postgres DSN or a SQLite one; write sqlite:///agent.db for a file, or else {_FORMS}")


def check_postgres(dsn: str) -> None:
    """Raises `ValueError` unless the DSN is for Postgres."""
    if not _POSTGRES.match(dsn.strip()):
        raise ValueError(f"not a Postgres DSN, as this one has to be; write {_FORMS}")
