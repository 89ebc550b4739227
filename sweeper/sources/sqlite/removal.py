"""The `Removal` over a SQLite file.

The agent cannot write while we do. So a batch is first read and handed to the trash, and only then deleted, in a
transaction that waits for nothing and that leaves out any thread which has changed in between.
"""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from typing import Any

import ormsgpack

from sweeper.base.errors import DatabaseError
from sweeper.sources import Finished
from sweeper.sources.decoding import Decoder
from sweeper.sources.reading import MALFORMED
from sweeper.sources.rows import NEWEST_FORMAT, SENDS, is_finished
from sweeper.sources.sqlite.file import File, explained
from sweeper.sources.sqlite.tables import SQL, slices

PAGE = 2_000  # checkpoints that one statement looks at
_TABLES = ("checkpoints", "writes")
_STARTERS = ("branch:", "join:", "__start__", SENDS)  # how the names of the channels that start nodes begin


class SqliteRemoval:
    """A thread's content is a MessagePack list of [table, row], in the order in which the rows were written."""

    def __init__(self, file: File, decode: Decoder) -> None:
        self._file, self._decode = file, decode

    def finished(self, idle_since: datetime) -> Iterator[list[Finished]]:
        for bounds in slices(self._file, PAGE):
            yield [
                Finished(thread_id, head)
                for thread_id, head, kind, data in self._file.read(SQL["quiet_heads"], bounds)
                if _is_finished(self._decode(kind, data), idle_since)
            ]

    def sizes(self, thread_ids: Sequence[str]) -> dict[str, int]:
        rows = self._file.read(SQL["sizes"], {"threads": json.dumps(thread_ids)})
        return {thread_id: int(size) for thread_id, size in rows}

    def with_input_after(self, known: Sequence[tuple[str, str]]) -> set[str]:
        return {row[0] for row in self._file.read(SQL["with_input_after"], _given(known))}

    def take_out(self, threads: Sequence[Finished], keep: Callable[[dict[Finished, bytes]], None]) -> list[str]:
        before, contents = self._copy(threads)
        keep({thread: contents[thread.thread_id] for thread in threads if thread.thread_id in contents})
        with self._file.writing() as connection:
            unchanged = [row[0] for row in connection.execute(SQL["unchanged"], _given(threads)) if row in before]
            _delete(connection, unchanged)
        return unchanged

    def _copy(self, threads: Sequence[Finished]) -> tuple[set[tuple[str, str]], dict[str, bytes]]:
        """The threads that are as they were found, with their checksums, and their contents from the same snapshot."""
        rows: dict[str, list[Any]] = defaultdict(list)
        with explained(self._file.path), closing(self._file.connect("ro")) as connection:
            connection.execute("BEGIN")
            found = set(connection.execute(SQL["unchanged"], _given(threads)))
            for thread_id, _ in found:
                for table in _TABLES:
                    cursor = connection.execute(
                        f"SELECT * FROM {table} WHERE thread_id = ? ORDER BY rowid", [thread_id]
                    )
                    names = [column[0] for column in cursor.description]
                    rows[thread_id] += [(table, dict(zip(names, row, strict=True))) for row in cursor]
        return found, {thread_id: ormsgpack.packb(own) for thread_id, own in rows.items()}

    def gone_on(self, removed: Sequence[Finished]) -> list[Finished]:
        return [Finished(*row) for row in self._file.read(SQL["gone_on"], _given(removed))] if removed else []

    def put_back(self, content: bytes) -> None:
        rows = ormsgpack.unpackb(content)
        with self._file.writing() as connection:
            for table, row in rows:
                names, marks = ", ".join(row), ", ".join("?" * len(row))
                connection.execute(f"INSERT OR IGNORE INTO {table} ({names}) VALUES ({marks})", [*row.values()])

    def delete(self, thread_id: str) -> None:
        with self._file.writing() as connection:
            _delete(connection, [thread_id])

    def check(self) -> None:
        if self._file.path.exists() and not os.access(self._file.path, os.W_OK):
            raise DatabaseError(
                f"this user cannot write {self._file.path}, so it cannot remove threads or put them back"
            )


def _is_finished(checkpoint: Any, idle_since: datetime) -> bool:
    with suppress(*MALFORMED):
        triggers = (value for name, value in checkpoint["channel_values"].items() if name.startswith(_STARTERS))
        return checkpoint["v"] == NEWEST_FORMAT and is_finished(checkpoint["ts"], triggers, idle_since)
    return False


def _delete(connection: Any, thread_ids: Sequence[str]) -> None:
    for table in _TABLES:
        connection.executemany(f"DELETE FROM {table} WHERE thread_id = ?", [[thread_id] for thread_id in thread_ids])


def _given(threads: Sequence[tuple[str, str]]) -> dict[str, str]:
    return {"given": json.dumps(threads)}
