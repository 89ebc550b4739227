"""Read a DSN as agents have it. No message here may quote a password."""

import re

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from sweeper.base.errors import ConfigError

# A peer that vanished is noticed within about half a minute, rather than TCP's hours.
_DEFAULTS = {
    "application_name": "sweeper",
    "connect_timeout": "5",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
# Parameters of other drivers and ORMs that have a counterpart.
_INSTEAD = {
    "ssl": "write sslmode=require instead",
    "schema": "set database.schema (or --schema) instead",
    "currentSchema": "set database.schema (or --schema) instead",
    "pgbouncer": "remove it, since PgBouncer needs no setting",
}


def conninfo(dsn: str) -> str:
    """A URL, SQLAlchemy's form of one, or key=value pairs, made ready for libpq."""
    dsn = re.sub(r"^postgres(ql)?\+\w+://", "postgresql://", dsn.strip())
    if dsn.lower().startswith("sqlite"):
        raise ConfigError("the ledger is in Postgres, also for a SQLite agent; `sweeper doctor` prints its DSN")
    try:
        given = conninfo_to_dict(dsn)
    except psycopg.Error as error:
        if name := _unknown_parameter(dsn, str(error)):
            advice = _INSTEAD.get(name, "remove it")
            raise ConfigError(f'the DSN has the parameter "{name}", which Postgres does not know; {advice}') from None
        given = {}
    # An unescaped @ or / in a password ends up in the host or the port, and from there in error messages.
    host, port = str(given.get("host", "")), str(given.get("port", ""))
    if not given or "@" in host[1:] or not re.fullmatch(r"[\d,]*", port):
        raise ConfigError(
            "the DSN cannot be read; write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with special "
            "characters in the password percent-encoded, or 'host=HOST dbname=DATABASE user=USER'"
        )
    return make_conninfo("", **{**_DEFAULTS, **given})


def _unknown_parameter(dsn: str, complaint: str) -> str | None:
    """The parameter that libpq names, unless it may be the tail of a password that was not quoted."""
    if not (named := re.search(r'invalid (?:URI query parameter:|connection option) "([\w-]+)"', complaint)):
        return None
    name = named[1]
    follows_password = re.search(rf"password\s*=\s*[^\s&]*[\s&]+{name}\s*=", dsn)
    is_after_credentials = re.search(rf"(^|[?&\s]){name}\s*=", dsn.rpartition("@")[2] if "://" in dsn else dsn)
    return name if is_after_credentials and (name in _INSTEAD or not follows_password) else None


def address_of(dsn: str) -> str:
    """Where the DSN leads, as HOST:PORT/DATABASE."""
    given = conninfo_to_dict(conninfo(dsn))
    return f"{given.get('host') or given.get('hostaddr', '')}:{given.get('port', 5432)}/{given.get('dbname', '')}"
