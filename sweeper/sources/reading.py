"""Read threads by id: their waits, the state that policies name, and what became of past questions.

This is the part that is the same for every store. A store's own reader supplies the rows.
"""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple, Self

from sweeper.base.model import AnswerEvidence, Cause, Key, Opaque, Place, State, Thread, Wait
from sweeper.base.plain import jsonable
from sweeper.sources.breakpoints import with_detached
from sweeper.sources.decoding import Decoder
from sweeper.sources.pending import UNREADABLE_ID, interpret
from sweeper.sources.rows import Head, TaskRows, ThreadRows, read_marks

SIZE_LIMIT = 1 << 20
SMALL = 32 << 10  # bytes; a whole batch of threads can have values of this size
NO_LIMIT = 2**31 - 1  # for reading beside a graph, which loads every value anyway
MALFORMED = (ValueError, TypeError, LookupError, AttributeError)  # what rows in a shape that we do not know raise

Row = tuple[Any, ...]
Query = Callable[[str, Mapping[str, Any]], Iterable[Row]]
Asked = Sequence[tuple[Key, Place]]


class Cell(NamedTuple):
    """One channel at one checkpoint."""

    thread_id: str
    namespace: str
    checkpoint_id: str
    channel: str


class Wanted(NamedTuple):
    """What a read needs besides the heads and the tasks."""

    triggers: bool
    metadata: bool
    before_edits: bool  # read the thread as if update_state had written nothing


class Aftermath(NamedTuple):
    """What has been written at and after the place of a question."""

    ran: bool  # its task has output
    kind: str | None  # of its task's answers
    answers: bytes | None
    ts: str | None  # of the first checkpoint that follows it
    steps: int  # the checkpoints that runs have added to its own
    others: int  # and those that input or an edit has
    sources: Collection[str | None]  # of the root's later checkpoints
    marks: Collection[str]
    is_lost: bool = False  # as in `AnswerEvidence`


class RowReader(ABC):
    """A `Reader` that gets its rows from a subclass."""

    def __init__(self, decoder: Decoder | None = None, size_limit: int = SIZE_LIMIT) -> None:
        self._decode, self._limit = decoder or Decoder(), size_limit
        self._large: Counter[str] | None = None

    def sparing(self, large: Counter[str]) -> Self:
        twin = copy.copy(self)
        twin._limit, twin._large, twin._decode = min(self._limit, SMALL), large, copy.copy(self._decode)
        return twin

    @abstractmethod
    def is_encrypted(self, thread_id: str) -> bool: ...

    def seal(self, thread_id: str, text: str) -> str | None:
        return self._decode.seal(text) if self._decode.can_seal and self.is_encrypted(thread_id) else None

    def unseal(self, sealed: str) -> str | None:
        return self._decode.unseal(sealed)

    @abstractmethod
    def _rows(self, thread_ids: Sequence[str], wanted: Wanted) -> Iterable[Row]:
        """Each row begins with the thread's id, and has a checkpoint's id or None in its fourth place."""

    @abstractmethod
    def _arrange(self, thread_id: str, rows: Sequence[Row]) -> ThreadRows: ...

    @abstractmethod
    def _values(self, cells: Sequence[Cell]) -> Iterable[tuple[Cell, Row]]:
        """Each value is in a tuple, which is empty if the channel has none. A deleted checkpoint is left out."""

    @abstractmethod
    def _aftermaths(self, asked: Asked) -> Iterable[Aftermath]: ...

    @abstractmethod
    def _past_rows(self, asked: Asked) -> Iterable[Row]:
        """Each row begins with the index of its question."""

    @abstractmethod
    def _past_parts(self, place: Place, *row: Any) -> tuple[Head, Mapping[str, Any], str, Any]:
        """From the rest of such a row: the checkpoint, its metadata, the task's path and the task's questions."""

    def read(
        self, ids: Sequence[str], breakpoints: Collection[str] | None = (), metadata: bool = False
    ) -> list[Thread]:
        threads = self._read(ids, breakpoints, Wanted(breakpoints is None or bool(breakpoints), metadata, False))
        edited = [thread.id for thread in threads if any(thread.edited.values())]
        earlier = {thread.id: thread.waits for thread in self._read(edited, (), Wanted(False, False, True))}
        return [with_detached(thread, earlier.get(thread.id, ())) for thread in threads]

    def _read(self, thread_ids: Sequence[str], breakpoints: Collection[str] | None, wanted: Wanted) -> list[Thread]:
        found: dict[str, list[Row]] = {thread_id: [] for thread_id in thread_ids}
        for row in self._rows(list(found), wanted) if found else ():
            found[row[0]].append(row)
        return [self._thread(thread_id, found[thread_id], breakpoints) for thread_id in thread_ids]

    def _thread(self, thread_id: str, rows: Sequence[Row], breakpoints: Collection[str] | None) -> Thread:
        try:
            skipped, arranged = self._decode.skipped, self._arrange(thread_id, rows)
            if self._large is not None and self._decode.skipped > skipped:
                self._large[thread_id] += self._decode.skipped - skipped
            return interpret(arranged, breakpoints)
        except MALFORMED:  # show the thread, never act on it, and go on to the next
            return unreadable(thread_id, max(str(row[3] or "") for row in rows))

    def with_state(self, threads: Sequence[Thread], needs: Callable[[Thread, Wait], Collection[str]]) -> list[Thread]:
        wanted = [
            (wait.key, Cell(thread.id, namespace, checkpoint_id, channel))
            for thread in threads
            for wait in thread.waits_and_detached
            for channel in needs(thread, wait)
            for namespace, checkpoint_id in wait.lineage
        ]
        if not wanted:
            return list(threads)
        found: dict[Cell, Row] = {cell: (Opaque(),) for _, cell in wanted}  # parallel waits share their cells
        found.update(self._values(list(found)))
        if self._large is not None:
            self._large.update(cell.thread_id for cell, value in found.items() if _is_oversized(*value))
        values: dict[Key, dict[str, Any]] = {}
        for key, cell in wanted:
            for value in found[cell]:
                values.setdefault(key, {})[cell.channel] = value

        def filled(waits: Sequence[Wait]) -> tuple[Wait, ...]:
            return tuple(replace(wait, values=values.get(wait.key, {})) for wait in waits)

        return [replace(thread, waits=filled(thread.waits), detached=filled(thread.detached)) for thread in threads]

    def _updated_value(self, kind: str, data: bytes | None) -> Any:
        """A caller's update. Whether it replaces a collection or adds to it is up to a reducer, which we cannot see."""
        update = self._decode(kind, data)
        return update if isinstance(update, str | int | float | Decimal | None) or _is_oversized(update) else Opaque()

    def evidence(self, asked: Asked) -> dict[Key, AnswerEvidence]:
        found = self._aftermaths(asked) if asked else ()
        return {key: self._evidence(key, after) for (key, _), after in zip(asked, found, strict=True)}

    def _evidence(self, key: Key, after: Aftermath) -> AnswerEvidence:
        restarted = bool(set(after.sources) - {"loop"})
        answers = self._decode(after.kind, after.answers) if after.kind else []
        stored = tuple(jsonable(answers[key.ordinal : key.ordinal + 1])) if isinstance(answers, list) else ()
        try:
            ended_at = parse_time(after.ts or "")
        except ValueError:
            ended_at = None
        return AnswerEvidence(
            answered=bool(after.ran or stored or after.steps or not (after.others or restarted or after.is_lost)),
            is_lost=after.is_lost,
            finished=bool(after.ran or after.steps),
            stored=stored,
            encrypted="+" in (after.kind or ""),
            ended_at=ended_at,
            forked=after.steps > 1,
            restarted=restarted,
            new_input="input" in after.sources,
            timeout=read_marks(after.marks, key),
        )

    def past(self, asked: Asked) -> dict[Key, Thread]:
        found = {}
        for index, *row in self._past_rows(asked) if asked else ():
            key, place = asked[index]
            with suppress(*MALFORMED):
                found[key] = _as_asked(key, place, *self._past_parts(place, *row))
        return found


class SqlReader(RowReader):
    """`query` runs a statement, on our connection or on a saver's."""

    def __init__(self, query: Query, decoder: Decoder | None = None, size_limit: int = SIZE_LIMIT) -> None:
        super().__init__(decoder, size_limit)
        self._query = query


def unreadable(thread_id: str, head: str) -> Thread:
    """A thread of which nothing can be read, with one wait that shows it."""
    place = Place("", head, "")
    wait = Wait(thread_id, UNREADABLE_ID, 0, State.UNREADABLE, place, datetime.now(UTC), False, None, Opaque())
    return Thread(thread_id, (wait,), head=head, unsettled=True)


def _is_oversized(value: Any = None) -> bool:
    return isinstance(value, Opaque) and value.reason is Cause.OVERSIZED


def parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


def _as_asked(key: Key, place: Place, head: Head, metadata: Mapping[str, Any], path: str, questions: Any) -> Thread:
    """An answered question, with its checkpoint as `head`. Raises `LookupError` or `TypeError` if it cannot be read."""
    rows = ThreadRows(key.thread_id)
    rows.add_head(place.namespace, head, metadata)
    if place.is_breakpoint:
        node, payload = key.interrupt_id.split(":", 2)[2], None
    else:
        entries = questions if isinstance(questions, list) else [questions]
        node = rows.node(TaskRows(place, path)) or ""
        payload = {entry["id"]: entry["value"] for entry in entries}.get(key.interrupt_id, Opaque())
    lineage = (*((name, head.parents[name]) for name in rows.ancestors(place.namespace)), place[:2])
    wait = Wait(*key, State.WAITING, place, head.ts, True, node or None, payload, lineage=lineage)
    return Thread(key.thread_id, (wait,), metadata=metadata)
