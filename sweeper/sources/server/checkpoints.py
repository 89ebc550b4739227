"""Read threads from lists of their checkpoints, for a store that cannot be queried row by row."""

import json
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sweeper.base.model import Cause, Opaque, Place
from sweeper.base.plain import digest
from sweeper.sources.reading import Aftermath, Asked, Cell, Row, RowReader, Wanted, parse_time
from sweeper.sources.rows import INTERRUPT, MARK, NOT_OUTPUT, RESUME, TRIGGERS, Head, ThreadRows, Write, steps
from sweeper.sources.unordered import give_ages


class Saved(NamedTuple):
    """One checkpoint, in values that JSON can hold."""

    namespace: str
    id: str
    parent: str | None
    ts: str
    metadata: dict[str, Any]
    values: dict[str, Any]  # the channels that start nodes, and those that were asked for
    hidden: list[str]  # those that were asked for, and cannot be read
    writes: list[tuple[str, str, str, Any]]  # task id, task path, channel, and the value if it matters

    @property
    def source(self) -> str | None:
        return self.metadata.get("source")

    def of_task(self, task_id: str) -> dict[str, tuple[str, Any]]:
        """Its path and its value, for each channel that the task has written."""
        return {channel: (path, value) for task, path, channel, value in self.writes if task == task_id}


class Needed(NamedTuple):
    """What is wanted besides the checkpoints from the root's newest step on."""

    since: str | None = None  # every checkpoint from this id on
    channels: Sequence[str] = ()
    first_input: bool = False  # the checkpoint with which the thread's last new input began


def last_step(checkpoints: Iterable[tuple[str, str, str | None]]) -> str:
    """Of (namespace, id, source), the root's newest checkpoint that is no edit. Nothing before it can be waiting."""
    return max((name for namespace, name, source in checkpoints if not namespace and source != "update"), default="")


class CheckpointReader(RowReader):
    """A subclass supplies the checkpoints."""

    @abstractmethod
    def checkpoints(self, thread_id: str, needed: Needed) -> list[Saved]:
        """Oldest first."""

    def is_encrypted(self, thread_id: str) -> bool:
        """The server does any encrypting, where we cannot see it."""
        return False

    def _rows(self, thread_ids: Sequence[str], wanted: Wanted) -> Iterable[Row]:
        for thread_id in thread_ids:
            yield from rows_of(thread_id, self.checkpoints(thread_id, Needed(first_input=wanted.metadata)), wanted)

    def _arrange(self, thread_id: str, rows: Sequence[Row]) -> ThreadRows:
        thread, checkpoints = ThreadRows(thread_id), list[Saved](row[4] for row in rows)
        if not any(saved.namespace == "" for saved in checkpoints):
            return thread
        began = [saved for saved in checkpoints if (saved.namespace, saved.source) == ("", "input")]
        thread.metadata = began[-1].metadata if began else {}
        base = last_step((saved.namespace, saved.id, saved.source) for saved in checkpoints)
        current = [saved for saved in checkpoints if saved.id >= base]
        heads = {saved.namespace: saved for saved in current}
        for namespace, saved in heads.items():
            thread.add_head(namespace, _head(saved), saved.metadata)
        for saved in (saved for saved in current if saved.namespace or saved is heads[""]):
            for task_id, path, channel, value in saved.writes:
                thread.add(Place(saved.namespace, saved.id, task_id), path, channel, Write(0, self._limited(value)))
        thread.fingerprint = digest([(saved.id, sorted(map(_outline, saved.writes))) for saved in current])
        give_ages(thread)
        return thread

    def _limited(self, value: Any) -> Any:
        if len(json.dumps(value, ensure_ascii=False).encode(errors="replace")) <= self._limit:
            return value
        self._decode.skipped += 1
        return Opaque(Cause.OVERSIZED)

    def _values(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Row]]:
        by_thread = defaultdict[str, list[Cell]](list)
        for cell in cells:
            by_thread[cell.thread_id].append(cell)
        for thread_id, own in by_thread.items():
            needed = Needed(min(cell.checkpoint_id for cell in own), sorted({cell.channel for cell in own}))
            found = {saved[:2]: saved for saved in self.checkpoints(thread_id, needed)}
            for cell in own:
                if (saved := found.get(cell[1:3])) and cell.channel not in saved.hidden:
                    yield cell, (self._limited(saved.values[cell.channel]),) if cell.channel in saved.values else ()

    def _since(self, asked: Asked) -> dict[str, list[Saved]]:
        """By thread, from the first of its places on."""
        first: dict[str, str] = {}
        for key, place in asked:
            first[key.thread_id] = min(place.checkpoint_id, first.get(key.thread_id, place.checkpoint_id))
        return {thread_id: self.checkpoints(thread_id, Needed(since)) for thread_id, since in first.items()}

    def _aftermaths(self, asked: Asked) -> Iterator[Aftermath]:
        found = self._since(asked)
        return (_aftermath(found[key.thread_id], place) for key, place in asked)

    def _past_rows(self, asked: Asked) -> Iterable[Row]:
        found = self._since(asked)
        for index, (key, place) in enumerate(asked):
            yield from ((index, saved) for saved in found[key.thread_id] if saved[:2] == place[:2])

    def _past_parts(self, place: Place, *row: Any) -> tuple[Head, Mapping[str, Any], str, Any]:
        (saved,) = row
        path, questions = saved.of_task(place.task_id).get(INTERRUPT, ("", None))
        return _head(saved), saved.metadata, path, self._limited(questions)


def rows_of(thread_id: str, checkpoints: Iterable[Saved], wanted: Wanted) -> Iterator[Row]:
    kept = (saved for saved in checkpoints if not (wanted.before_edits and saved.source == "update"))
    return ((thread_id, None, None, saved.id, saved) for saved in kept)


def _head(saved: Saved) -> Head:
    triggers = {name: value for name, value in saved.values.items() if name.startswith(TRIGGERS)}
    return Head(saved.id, parse_time(saved.ts), triggers=triggers)


def _outline(write: tuple[str, str, str, Any]) -> str:
    """What changes when a task asks or is answered. It leaves out the values, which two readers may spell apart."""
    task_id, _, channel, value = write
    items = value if channel in (INTERRUPT, RESUME) and isinstance(value, list) else ()
    return f"{task_id} {channel} {[item.get('id') if isinstance(item, dict) else '' for item in items]}"


def _aftermath(checkpoints: Collection[Saved], place: Place) -> Aftermath:
    if place.namespace and not any(saved.namespace == place.namespace for saved in checkpoints):
        # The API's history is the root's alone, so the task that called the subgraph stands in for the one that asked.
        before = (saved.id for saved in checkpoints if not saved.namespace and saved.id <= place.checkpoint_id)
        place = Place("", max(before, default=""), steps(place.namespace)[0][1])
    own = next((saved.of_task(place.task_id) for saved in checkpoints if saved[:2] == place[:2]), {})
    later = [s for s in checkpoints if s.id > place.checkpoint_id and s.namespace in ("", place.namespace)]
    children = [saved for saved in later if (saved.namespace, saved.parent) == place[:2]]
    steps_taken = sum(child.source == "loop" for child in children)
    return Aftermath(
        ran=bool(own.keys() - NOT_OUTPUT),
        kind="json" if RESUME in own else None,
        answers=json.dumps(own[RESUME][1]).encode() if RESUME in own else None,
        ts=children[0].ts if children else None,
        steps=steps_taken,
        others=len(children) - steps_taken,
        sources={saved.source for saved in later if not saved.namespace},
        marks={saved.metadata[MARK] for saved in later if MARK in saved.metadata},
    )
