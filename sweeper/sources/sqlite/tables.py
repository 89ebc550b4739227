"""The rows of threads, from LangGraph's tables in SQLite. Each checkpoint there is one value, with the whole state."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import ormsgpack

from sweeper.base.model import Cause, Opaque, Place
from sweeper.base.statements import named_sql
from sweeper.sources.decoding import Decoder
from sweeper.sources.reading import MALFORMED, Aftermath, Asked, Cell, Row, SqlReader, Wanted, parse_time
from sweeper.sources.rows import (
    DECODED,
    INTERRUPT,
    NEWEST_FORMAT,
    NULL_TASK,
    RESUME,
    SENDS,
    TRIGGERS,
    Head,
    TaskRows,
    ThreadRows,
    Write,
    time_in,
)
from sweeper.sources.sqlite.file import File

SQL = named_sql(__package__, "queries.sql")
SLICE = 20_000  # checkpoints


class SqliteTables(SqlReader):
    """The `Reader` over those tables."""

    def _rows(self, thread_ids: Sequence[str], wanted: Wanted) -> Iterator[Row]:
        params = {"threads": json.dumps(thread_ids), "limit": self._limit, **wanted._asdict()}
        for row in self._query(SQL["read_threads"], params):
            # A checkpoint is cut down at once, or a batch would hold the states of all its threads.
            yield (*row[:8], self._outline(*row[7:9]), *row[9:]) if row[1] == "head" else row

    def _outline(self, kind: str, data: bytes) -> dict[str, Any] | None:
        """What the pending rule needs of a checkpoint, or None if it cannot be read."""
        with suppress(*MALFORMED):
            checkpoint = self._decode(kind, data)
            triggers = {name: v for name, v in checkpoint["channel_values"].items() if name.startswith(TRIGGERS)}
            return {
                "ts": parse_time(checkpoint["ts"]),
                "readable": checkpoint["v"] <= NEWEST_FORMAT,
                "triggers": triggers,
            }
        return None

    def _head(self, checkpoint_id: str, outline: dict[str, Any] | None) -> Head:
        return Head(checkpoint_id, **outline) if outline else Head(checkpoint_id, time_in(checkpoint_id), False)

    def _arrange(self, thread_id: str, rows: Sequence[Row]) -> ThreadRows:
        thread = ThreadRows(thread_id)
        for _, kind, namespace, checkpoint_id, task_id, path, name, type_, data, rowid, document in rows:
            if kind == "write":
                value = self._decode(type_, data) if name in DECODED else None
                thread.add(Place(namespace, checkpoint_id, task_id), path, name, Write(-rowid, value))
            elif kind == "head":
                thread.add_head(namespace, self._head(checkpoint_id, data), json.loads(document))
            else:
                thread.fingerprint, thread.is_writable = name, not path or os.access(path, os.W_OK)
                thread.metadata = {**json.loads(document or "{}"), **thread.metadata}
        for task in thread.tasks.values():
            _date_answers(thread, task)
        return thread

    def _values(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Row]]:
        by_checkpoint: dict[Row, list[Cell]] = defaultdict(list)
        for cell in cells:
            by_checkpoint[*cell[:3], NULL_TASK].append(cell)
        places = list(by_checkpoint)
        updates = {(n, channel): stored for n, channel, *stored in self._at("read_updates", places)}
        for n, kind, data, document, *_ in self._at("read_checkpoints", places):
            with suppress(*MALFORMED):
                values = self._decode(kind, data)["channel_values"]
                deltas = json.loads(document).get("counters_since_delta_snapshot", ())
                for cell in by_checkpoint[places[n]]:
                    if update := updates.get((n, cell.channel)):
                        yield cell, (self._updated_value(*update),)
                    elif cell.channel in deltas:  # only its reducer could rebuild it
                        yield cell, (Opaque(),)
                    else:
                        yield cell, (self._within_limit(values[cell.channel]),) if cell.channel in values else ()

    def _within_limit(self, value: Any) -> Any:
        size = len(ormsgpack.packb(value, default=str, option=ormsgpack.OPT_NON_STR_KEYS))
        return value if size <= self._limit else Opaque(Cause.OVERSIZED)

    def is_encrypted(self, thread_id: str) -> bool:
        ((found,),) = self._query(SQL["is_encrypted"], {"thread": thread_id})
        return bool(found)

    def _aftermaths(self, asked: Asked) -> Iterator[Aftermath]:
        for ran, kind, data, child, steps, others, sources, marks in self._at("read_evidence", _places(asked)):
            ts = None
            with suppress(*MALFORMED):
                ts = time_in(child).isoformat()
            yield Aftermath(ran, kind, data, ts, steps, others, json.loads(sources), json.loads(marks))

    def _past_rows(self, asked: Asked) -> Iterable[Row]:
        return self._at("read_checkpoints", _places(asked))

    def _past_parts(self, place: Place, *row: Any) -> tuple[Head, Mapping[str, Any], str, Any]:
        kind, data, document, path, *questions = row
        head = self._head(place.checkpoint_id, self._outline(kind, data))
        return head, json.loads(document), path, self._decode(*questions)

    def _at(self, query: str, places: Sequence[Row]) -> Iterable[Row]:
        return self._query(SQL[query], {"places": json.dumps(places), "limit": self._limit})


def _date_answers(thread: ThreadRows, task: TaskRows) -> None:
    """Give a task's answers the age of the row that they were written with.

    SQLite records no transactions, but the rows of one call have neighbouring rowids. LangGraph writes the answers
    either just before an error or an output, or just after a question. If both fit, the question's id decides.
    """
    if answers := task.writes.get(RESUME):
        channels = {write.age: channel for channel, write in task.writes.items()}
        precedes_an_end = channels.get(answers.age - 1, INTERRUPT) != INTERRUPT
        was_asked_after = isinstance(answers.value, list) and thread.answers_when_asked(task) == len(answers.value)
        if channels.get(answers.age + 1) == INTERRUPT and (not precedes_an_end or was_asked_after):
            task.writes[RESUME] = answers._replace(age=answers.age + 1)
        elif precedes_an_end:
            task.writes[RESUME] = answers._replace(age=answers.age - 1)


def _places(asked: Asked) -> list[Row]:
    return [(key.thread_id, *place) for key, place in asked]


def slices(file: File, size: int = SLICE) -> Iterator[dict[str, str]]:
    """The first and the last thread id of each slice of about `size` checkpoints."""
    first = ""
    while True:
        ((last,),) = file.read(SQL["next_bound"], {"first": first, "size": size})
        if last is None:
            return
        yield {"first": first, "last": last}
        first = last + "\0"  # the next text in SQLite's order


def may_be_waiting(file: File, decode: Decoder, breakpoints: Collection[str]) -> Iterator[list[str]]:
    """Every search is a full one, and the part that decodes states goes in slices."""
    asking = file.read(SQL["asking"])
    yield [thread_id for thread_id, kind, edit in asking if not kind or _may_be_due(decode(kind, edit), None)]
    for bounds in slices(file) if breakpoints else ():
        heads = file.read(SQL["heads_in_slice"], bounds)
        yield [thread_id for thread_id, kind, head in heads if _may_be_due(decode(kind, head), breakpoints)]


def _may_be_due(checkpoint: Any, nodes: Collection[str] | None) -> bool:
    """Whether one of the nodes, or with None any node, may run next."""
    try:
        return any(
            name.startswith(TRIGGERS)
            and value != []
            and (not nodes or name == SENDS or name.rpartition(":")[2] in nodes)
            for name, value in checkpoint["channel_values"].items()
        )
    except MALFORMED:
        return False
