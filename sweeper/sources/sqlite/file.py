"""Connections to the agent's file. Each lasts for one call, so that none can leave a transaction open."""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sweeper.base.errors import BadData, DatabaseError, NotReady

_ANY_FILE = "the agent's SQLite file"
_OUTAGES = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR}


@dataclass(frozen=True)
class File:
    """`timeout` is the seconds for which a statement may run, or wait for the agent to finish a write."""

    path: Path
    timeout: float = 30

    def connect(self, mode: Literal["ro", "rw"]) -> sqlite3.Connection:
        """Neither mode creates the file."""
        if not self.path.is_file():
            raise NotReady(
                f"there is no file {self.path}; check the path in the DSN, and that the agent has run once. "
                "sqlite:///agent.db is a relative path, and sqlite:////srv/agent.db an absolute one"
            )
        uri = f"{self.path.as_uri()}?mode={mode}"
        return sqlite3.connect(uri, timeout=self.timeout, check_same_thread=False, uri=True)

    def read(self, statement: str, params: Mapping[str, Any] | None = None) -> Iterator[tuple[Any, ...]]:
        """The rows come one at a time, because each may hold a thread's whole state."""
        deadline = time.monotonic() + self.timeout
        with explained(self.path), closing(self.connect("ro")) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
            yield from connection.execute(statement, params or {})

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction. The agent cannot write until it ends, so the caller must wait for nothing inside it."""
        with explained(self.path), closing(self.connect("rw")) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def explain(error: BaseException, file: object = _ANY_FILE) -> DatabaseError:
    if _code(error) in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
        return NotReady(
            f"{file}: {error}; run the sweeper as the agent's user, since SQLite also writes beside the file"
        )
    if _code(error) in _OUTAGES:
        return NotReady(f"{file} cannot be used now: {error}")
    if _code(error) == sqlite3.SQLITE_INTERRUPT:
        return DatabaseError(f"reading {file} took longer than scan.statement_timeout")
    if isinstance(error, sqlite3.DataError):
        return BadData(f"SQLite refused a value: {error}")
    return DatabaseError(f"{file}: {error}")


@contextmanager
def explained(file: object = _ANY_FILE) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise explain(error, file) from None
