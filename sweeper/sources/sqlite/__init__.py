"""The file of a `SqliteSaver` or an `AsyncSqliteSaver`. Nothing of ours is ever kept in it."""

import re
from pathlib import Path

from sweeper.sources import Store

_PREFIX = "sqlite:///"


def path_in(located: str) -> Path:
    return Path(located.removeprefix(_PREFIX)).resolve()


def _locate(dsn: str, folder: Path) -> str | None:
    """The DSN has SQLAlchemy's form."""
    if not (match := re.fullmatch(r"sqlite3?(?:\+\w+)?:(.*)", dsn.strip(), re.I | re.S)):
        return None
    rest = match[1].partition("?")[0]  # the options are for the agent's own connection
    if rest.endswith(":memory:"):
        raise ValueError("a SQLite database in memory can be read by no other process; give the agent a file")
    if not re.match("///.", rest):
        raise ValueError("write sqlite:///agent.db for a relative path, or sqlite:////srv/agent.db for an absolute one")
    return f"{_PREFIX}{(folder / Path(rest[3:]).expanduser()).absolute()}"


STORE = Store(
    name="SQLite",
    package=__name__,
    example="sqlite:///agent.db",
    locate=_locate,
    savers=("langgraph.checkpoint.sqlite.SqliteSaver", "langgraph.checkpoint.sqlite.aio.AsyncSqliteSaver"),
    driver="sqlite3",
    keys=("retention", "serde"),
    keeps_state_whole=True,
)
