"""The `Source` over a SQLite file."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from sweeper.base.errors import DatabaseError, NotReady
from sweeper.base.model import Identity
from sweeper.sources import Location, Source
from sweeper.sources.decoding import Decoder
from sweeper.sources.full_search import FullySearched
from sweeper.sources.reading import SIZE_LIMIT
from sweeper.sources.sqlite import path_in
from sweeper.sources.sqlite.file import File
from sweeper.sources.sqlite.removal import SqliteRemoval
from sweeper.sources.sqlite.tables import SQL, SqliteTables, may_be_waiting


def open_source(location: Location) -> Source:
    return SqliteSource(path_in(location.dsn), location.serde)


class SqliteSource(SqliteTables, FullySearched):
    """It opens the file read-only for everything but removal."""

    def __init__(self, path: Path, serde: Any = None) -> None:
        self._path = path
        super().__init__(lambda query, params: self._file.read(query, params), Decoder(serde))
        self.limit(30, SIZE_LIMIT)

    def limit(self, statement_timeout: float, size_limit: int) -> None:
        self._file, self._limit = File(self._path, statement_timeout), size_limit
        self.removal = SqliteRemoval(self._file, self._decode)

    def check(self) -> None:
        if sqlite3.sqlite_version_info < (3, 32):
            raise NotReady(f"this Python has SQLite {sqlite3.sqlite_version}, and the sweeper needs 3.32 or later")
        columns = set(self._file.read(SQL["columns"]))
        if not columns >= {("checkpoints", "checkpoint_ns"), ("writes", "task_id")}:
            raise NotReady(
                f"{self._path} has no LangGraph checkpoint tables; check the path in the DSN, and that the agent "
                "has run once"
            )
        if ("writes", "task_path") not in columns:
            raise NotReady(
                "the table `writes` has no task_path column; upgrade the agent to langgraph-checkpoint-sqlite 3.2 "
                "and run it once"
            )

    def identity(self) -> Identity:
        """A SQLite file holds no id of its own, so it is known by its path."""
        self.check()
        return Identity(str(self._path), "sqlite", "", str(self._path))

    def count_missing(self, known: Sequence[tuple[str, str]]) -> int:
        ((count,),) = self._file.read(SQL["count_missing"], {"given": json.dumps(known)})
        return int(count)

    def _may_be_waiting(self, breakpoints: Collection[str]) -> Iterator[list[str]]:
        return may_be_waiting(self._file, self._decode, breakpoints)

    def changed(self, known: Sequence[tuple[str, str, str]]) -> list[str]:
        return [thread_id for (thread_id,) in self._file.read(SQL["changed"], {"given": json.dumps(known)})]

    def diagnose(self, scan_every: float, must_write: bool) -> Iterator[tuple[str, str]]:
        self.check()
        yield "ok", f"LangGraph's tables are in {self._path}, and can be read"
        if must_write and not os.access(self._path, os.W_OK):
            raise DatabaseError(f"this user cannot write {self._path}, so it cannot resume a thread")
