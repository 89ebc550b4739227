"""One pass of retention: move old, finished threads from the agent's store to the trash, a batch at a time.

A batch is deleted in a transaction that commits only after the trash has its rows. So a crash leaves a thread in its
store, in the trash or in both. A run that began at that moment writes a row that refers to a removed checkpoint, and
`trash.py` then puts the thread back.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sweeper.base.errors import BadData, describe
from sweeper.base.logs import log
from sweeper.engine.context import Context
from sweeper.engine.tracking import restore_gone_on, track
from sweeper.policy.durations import spell
from sweeper.policy.schema import Retention
from sweeper.sources import Finished, removal_of

BATCH_BYTES = 4 << 20
LARGEST_THREAD = 200 << 20  # bytes. A copy is one value, and Postgres limits those to 1 GiB.
REST = 0.1  # after each batch, times as long as the batch took
LINGER = 1.0  # seconds for which the pass itself watches the threads that it has removed


@dataclass
class Progress:
    """What a pass has removed so far, or would have."""

    threads: int = 0
    size: int = 0
    failures: int = 0

    def __str__(self) -> str:
        return f"{self.threads:,} {'thread' if self.threads == 1 else 'threads'} ({self.size:,} bytes)"


class Pruning:
    """`show` is called after each batch."""

    def __init__(self, context: Context, retention: Retention, actor: str, show: Callable[[Progress], None]) -> None:
        self._context, self._retention, self._actor, self._show = context, retention, actor, show
        self._removal, self._progress = removal_of(context.source), Progress()
        self._has_ledger = context.ledger.exists()  # a dry run neither creates the ledger nor migrates it
        self._entry_id: int | None = None
        self._recent: deque[tuple[float, list[Finished]]] = deque()

    def count(self) -> Progress:
        """Changes nothing."""
        for _, size in self._batches(is_dry=True):
            self._add(size)
        return self._progress

    def run(self) -> Progress:
        self._removal.check()
        try:
            for batch, size in self._batches(is_dry=False):
                self._remove(batch, size)
                self._watch_recent()
        finally:
            while self._recent:
                time.sleep(0.05)
                self._watch_recent()
        return self._progress

    def _batches(self, is_dry: bool) -> Iterator[tuple[list[Finished], dict[str, int]]]:
        context, started = self._context, time.monotonic()
        now = context.ledger.now() if self._has_ledger else context.source.now()
        for page in self._removal.finished(now - self._retention.after):
            threads = self._removable(page, is_dry) if page else []
            sizes = self._removal.sizes([thread.thread_id for thread in threads]) if threads else {}
            for batch in _by_size([thread for thread in threads if self._is_small(thread, sizes)], sizes):
                if batch:
                    yield batch, {thread.thread_id: sizes[thread.thread_id] for thread in batch}
                self._show(self._progress)
                if context.stopping.wait(REST * (time.monotonic() - started)):
                    return
                started = time.monotonic()

    def _removable(self, threads: list[Finished], is_dry: bool) -> list[Finished]:
        if not self._has_ledger:
            return threads if self._retention.threads == "finished" else []
        protected = self._context.ledger.trash.protected(
            [thread.thread_id for thread in threads], self._retention.after
        )
        if not is_dry and (behind := [thread_id for thread_id, is_behind in protected.items() if is_behind]):
            track(self._context, behind)  # their waits get their endings while the questions can be read
            protected = self._context.ledger.trash.protected(list(protected), self._retention.after)
        threads = [thread for thread in threads if thread.thread_id not in protected]
        return self._timed_out(threads) if self._retention.threads == "timed_out" else threads

    def _timed_out(self, threads: list[Finished]) -> list[Finished]:
        """Those whose last wait a final step ended, and that have had no new input or answer since."""
        ledger, ids = self._context.ledger, [thread.thread_id for thread in threads]
        last = {r.thread.thread_id: r.decisions[-1] for r in ledger.threads.read(ids)[1] if r.decisions}
        last = {name: decision for name, decision in last.items() if decision.by_timeout and decision.is_carried_out}
        outcomes = {c.thread_id: c.outcome for c in ledger.endings.of(list(last))}
        ended = {name: d.head for name, d in last.items() if outcomes.get(name, "timed_out") == "timed_out"}
        wanted = ended.keys() - self._removal.with_input_after(list(ended.items()))
        return [thread for thread in threads if thread.thread_id in wanted]

    def _is_small(self, thread: Finished, sizes: dict[str, int]) -> bool:
        if not (is_small := sizes[thread.thread_id] <= LARGEST_THREAD):
            log.warning("a thread is too large for the trash", thread_id=thread.thread_id)
        return is_small

    def _remove(self, batch: list[Finished], sizes: dict[str, int]) -> None:
        trash, span = self._context.ledger.trash, self._retention.trash
        self._recent.append((time.monotonic(), batch))
        try:
            removed = self._removal.take_out(batch, lambda contents: trash.add(contents.items(), span))
        except BadData as error:  # one bad thread never stops a scan
            if len(batch) == 1:
                log.error("cannot remove a thread", thread_id=batch[0].thread_id, error=describe(error))
                self._progress.failures += 1
            for thread in batch if len(batch) > 1 else ():
                self._remove([thread], sizes)
            return
        self._recent[-1] = time.monotonic(), batch
        if removed:
            self._add({thread_id: sizes[thread_id] for thread_id in removed})
            detail = f"{self._progress} moved to the trash, after {spell(self._retention.after)} without a run"
            self._entry_id = trash.note_pruning(self._entry_id, self._actor, detail)

    def _add(self, sizes: dict[str, int]) -> None:
        self._progress.threads += len(sizes)
        self._progress.size += sum(sizes.values())

    def _watch_recent(self) -> None:
        """The newest batch each time, and every batch once more when its time is up."""
        watched = list(self._recent[-1][1]) if self._recent else []
        while self._recent and time.monotonic() > self._recent[0][0] + LINGER:
            watched += self._recent.popleft()[1]
        if gone_on := self._removal.gone_on(watched):
            restore_gone_on(self._context, [thread.thread_id for thread in gone_on])


def _by_size(threads: Sequence[Finished], sizes: dict[str, int]) -> Iterator[list[Finished]]:
    """At least one batch, which may be empty."""
    batch: list[Finished] = []
    total = 0
    for thread in threads:
        if batch and total + sizes[thread.thread_id] > BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(thread)
        total += sizes[thread.thread_id]
    yield batch
