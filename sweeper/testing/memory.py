"""A memory saver that can be read as the Postgres tables are, for `sweeper.testing`."""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver

from sweeper.base.model import AnswerEvidence, Key, Place, Thread
from sweeper.sources.decoding import Decoder
from sweeper.sources.pending import interpret
from sweeper.sources.rows import DECODED, TRIGGERS, Head, ThreadRows, Write


class RecordingSaver(InMemorySaver):
    """Notes what Postgres would tell us: the order of writes, and the time by the given clock."""

    def __init__(self, clock: Callable[[], datetime]) -> None:
        super().__init__()
        self._clock = clock
        self._ticks = itertools.count()
        self.times: dict[str, datetime] = {}
        self.log: list[tuple[str, Place, str, str, Write]] = []

    def put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        self.times[checkpoint["id"]] = self._clock()
        return super().put(config, checkpoint, metadata, new_versions)

    def put_writes(self, config: Any, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = "") -> None:
        where, age = config["configurable"], -next(self._ticks)
        place = Place(where.get("checkpoint_ns", ""), where["checkpoint_id"], task_id)
        for channel, value in writes:
            write = Write(age, self.plain(value) if channel in DECODED else None)
            self.log.append((where["thread_id"], place, task_path, channel, write))
        super().put_writes(config, writes, task_id, task_path)

    def plain(self, value: Any) -> Any:
        return Decoder()(*self.serde.dumps_typed(value))


class MemoryTables:
    """The `Reader` over a `RecordingSaver`."""

    def __init__(self, saver: RecordingSaver) -> None:
        self._saver = saver

    def read(
        self, ids: Sequence[str], breakpoints: Collection[str] | None = (), metadata: bool = False
    ) -> list[Thread]:
        return [self._thread(thread_id, breakpoints) for thread_id in ids]

    def evidence(self, asked: Sequence[tuple[Key, Place]]) -> dict[Key, AnswerEvidence]:
        """In a rehearsal, a question goes only by being answered."""
        return {key: AnswerEvidence(answered=True) for key, _ in asked}

    def _thread(self, thread_id: str, breakpoints: Collection[str] | None) -> Thread:
        saver, rows = self._saver, ThreadRows(thread_id)
        states: dict[str, dict[str, Any]] = {}
        for saved in saver.list({"configurable": {"thread_id": thread_id}}):  # newest first in each namespace
            namespace, checkpoint_id = saved.config["configurable"]["checkpoint_ns"], saved.checkpoint["id"]
            if not namespace:
                rows.metadata = {**saved.metadata, **rows.metadata}
            if namespace not in rows.heads:
                state = states[namespace] = {k: saver.plain(v) for k, v in saved.checkpoint["channel_values"].items()}
                triggers = {k: v for k, v in state.items() if k.startswith(TRIGGERS)}
                parents, is_edit = saved.metadata.get("parents", {}), saved.metadata.get("source") == "update"
                rows.heads[namespace] = Head(
                    checkpoint_id, saver.times[checkpoint_id], True, parents, triggers, is_edit
                )
        for owner, place, path, channel, write in saver.log:
            if owner == thread_id:
                rows.add(place, path, channel, write)
        thread = interpret(rows, breakpoints)
        waits = (
            replace(wait, values={k: v for name, _ in wait.lineage for k, v in states[name].items()})
            for wait in thread.waits
        )
        return replace(thread, waits=tuple(waits))
