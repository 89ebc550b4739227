"""The copies of threads that retention has removed, and what it must leave alone."""

import zlib
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sweeper.base.model import ABANDONED_AFTER
from sweeper.ledger.records import SQL, Statements

PAGE = 1000


class Copy(NamedTuple):
    """A row of `trash`, without its content."""

    thread_id: str
    head: str
    removed_at: datetime
    expires_at: datetime
    has_expired: bool
    is_recent: bool  # a run that loaded the thread before it was removed may still be alive


class Trash(Statements):
    """The statements of trash.sql."""

    def claim_pruning(self, interval: timedelta) -> bool:
        return bool(self._run(SQL["claim_pruning"], {"interval": interval}))

    def protected(self, thread_ids: Sequence[str], after: timedelta) -> dict[str, bool]:
        """True for a thread that may only be waiting for its next assessment."""
        return {row[0]: row[1] for row in self._run(SQL["protected"], {"threads": list(thread_ids), "after": after})}

    def add(self, contents: Collection[tuple[tuple[str, str], bytes]], span: timedelta) -> None:
        """They are given by thread id and head."""
        given = {"threads": [key[0] for key, _ in contents], "heads": [key[1] for key, _ in contents]}
        with self._run.connection() as connection, connection.transaction():
            now = connection.run(SQL["make_room"], given, self._run.settings)[0][0]
            with connection.cursor().copy(SQL["copy_to_trash"].encode()) as copy:
                copy.set_types(["text", "text", "timestamptz", "timestamptz", "bytea"])
                for key, content in contents:
                    copy.write_row((*key, now, now + span, zlib.compress(content, 1)))

    def pages(self, thread_ids: Sequence[str] | None = None, within: timedelta | None = None) -> Iterator[list[Copy]]:
        given = {"threads": None if thread_ids is None else list(thread_ids), "within": within, "limit": PAGE}
        given |= {"recent": ABANDONED_AFTER}
        thread, head = "", ""
        while page := [Copy(*row) for row in self._run(SQL["list_trash"], {**given, "thread": thread, "head": head})]:
            yield page
            thread, head = page[-1][:2]

    def of(self, thread_id: str) -> list[Copy]:
        return [copy for page in self.pages([thread_id]) for copy in page]

    def content(self, copy: Copy) -> bytes | None:
        """None if somebody else has taken it out."""
        rows = self._run(SQL["read_trash"], {"thread": copy.thread_id, "head": copy.head})
        return zlib.decompress(rows[0][0]) if rows else None

    def drop(self, copies: Sequence[Copy]) -> None:
        if copies:
            threads, heads, times, *_ = map(list, zip(*copies, strict=True))
            self._run(SQL["drop_trash"], {"threads": threads, "heads": heads, "times": times})

    def note_pruning(self, entry_id: int | None, actor: str, detail: str) -> int:
        return int(self._run(SQL["note_pruning"], {"id": entry_id, "actor": actor, "detail": detail})[0][0])
