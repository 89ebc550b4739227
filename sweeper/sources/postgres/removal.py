"""The `Removal` over LangGraph's tables in Postgres."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import psycopg

from sweeper.base.errors import DatabaseError
from sweeper.base.statements import named_sql
from sweeper.postgres import Executor
from sweeper.sources import Finished
from sweeper.sources.decoding import Decoder
from sweeper.sources.postgres.inspection import inspect, table_grant
from sweeper.sources.reading import Query
from sweeper.sources.rows import NEWEST_FORMAT, is_finished

SQL = named_sql(__package__, "removal.sql")
PAGE = 500  # threads that one statement looks at


class PostgresRestoring:
    """A thread's content is its rows as JSON, each with the number of its table, joined by commas."""

    def __init__(self, run: Query) -> None:
        self._run = run

    def gone_on(self, removed: Sequence[Finished]) -> list[Finished]:
        return [Finished(*row) for row in self._run(SQL["gone_on"], _given(removed))] if removed else []

    def put_back(self, content: bytes) -> None:
        self._run(SQL["put_back"], {"rows": f"[{content.decode()}]"})


class PostgresRemoval(PostgresRestoring):
    """On connections of our own."""

    def __init__(self, read: Executor, write: Executor, decode: Decoder) -> None:
        super().__init__(write)
        self._read, self._write, self._decode = read, write, decode

    def finished(self, idle_since: datetime) -> Iterator[list[Finished]]:
        given = {
            "day": (idle_since + timedelta(days=2)).date().isoformat(),
            "format": str(NEWEST_FORMAT),
            "count": PAGE,
        }
        after = None
        while rows := self._read(SQL["heads"], {**given, "after": after}):
            yield [
                Finished(thread_id, head)
                for thread_id, head, ts, types, blobs in rows
                if head and is_finished(ts, map(self._decode, types or (), blobs or ()), idle_since)
            ]
            after = rows[-1][0]

    def sizes(self, thread_ids: Sequence[str]) -> dict[str, int]:
        return {thread_id: int(size) for thread_id, size in self._read(SQL["sizes"], {"threads": list(thread_ids)})}

    def with_input_after(self, known: Sequence[tuple[str, str]]) -> set[str]:
        return {row[0] for row in self._read(SQL["with_input_after"], _given(known))}

    def take_out(self, threads: Sequence[Finished], keep: Callable[[dict[Finished, bytes]], None]) -> list[str]:
        by_id = {thread.thread_id: thread for thread in threads}
        with self._write.connection() as connection:
            try:
                rows = connection.run(SQL["take_out"], _given(threads), self._write.settings)
                keep({by_id[thread_id]: content.encode() for thread_id, content in rows})
            except BaseException:
                with suppress(psycopg.Error):  # a lost connection has rolled back already
                    connection.execute("ROLLBACK")
                raise
            connection.execute("COMMIT")
        return [thread_id for thread_id, _ in rows]

    def delete(self, thread_id: str) -> None:
        self._write(SQL["delete"], {"thread": thread_id})

    def check(self) -> None:
        if not self._read(SQL["may_remove"])[0][0]:
            grant = table_grant(self._read, "INSERT, DELETE", inspect(self._read).schema)
            raise DatabaseError(f"the role cannot remove threads from LangGraph's tables and put them back; {grant}")


def _given(threads: Sequence[tuple[str, str]]) -> dict[str, Any]:
    return {"threads": [thread_id for thread_id, _ in threads], "heads": [head for _, head in threads]}
