"""What the parts of one replica share."""

import copy
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial

from sweeper.base.logs import log
from sweeper.base.model import SWEEPER, Entry, Thread
from sweeper.base.outbound import Outbound
from sweeper.config.stores import configure_source, open_ledger, open_source
from sweeper.engine.metrics import NO_POLICY, Metrics
from sweeper.engine.pairing import PairingCheck
from sweeper.ledger.finals import Replica
from sweeper.notify.delivery import Destination
from sweeper.notify.destinations import open_destinations
from sweeper.people.directory import Directory
from sweeper.policy.governing import state_needed
from sweeper.policy.schema import Config
from sweeper.sources import Source

LARGE_BYTES = 8 << 20  # that the large values of the threads which are read at once may add up to
_READING_LARGE = threading.Lock()  # on their way in, values take several times their size
PAGE_SECONDS = 15.0  # for one statement of a page
_TROUBLE = ("failed", "refused", "tripped", "double_outcome")


def read_threads(config: Config, source: Source, thread_ids: Sequence[str]) -> list[Thread]:
    """With as much of their state and metadata as the policies name."""
    threads = source.read(thread_ids, config.breakpoints, config.reads_metadata)
    return source.with_state(threads, partial(state_needed, config)) if config.reads_state else threads


def read_in_parts(
    config: Config, source: Source, thread_ids: Sequence[str], apart: Collection[str] = ()
) -> Iterator[list[Thread]]:
    """The same, in any order. Threads with large values come a few at a time, and so do those `apart`."""
    if len(thread_ids) == 1:
        yield read_threads(config, source, thread_ids)
        return
    large = Counter(apart)  # how many such values each has
    if small := [name for name in thread_ids if name not in large]:
        yield [thread for thread in read_threads(config, source.sparing(large), small) if thread.id not in large]
    for part in _parts([name for name in thread_ids if name in large], large, LARGE_BYTES // config.scan.max_bytes):
        with _READING_LARGE:
            threads = read_threads(config, source, part)
        yield threads
        del threads


def _parts(names: Sequence[str], sizes: Mapping[str, int], most: int) -> Iterator[list[str]]:
    part, room = list[str](), most
    for name in names:
        if sizes[name] > room and part:
            yield part
            part, room = [], most
        part, room = [*part, name], room - sizes[name]
    yield from [part] if part else []


class Context:
    """The configuration, the two databases and the signals of one replica."""

    def __init__(self, config: Config, metrics: Metrics) -> None:
        self.config = config
        self.metrics = metrics
        self.http = Outbound()
        self.destinations = open_destinations(config, self.http)
        self.directory = Directory(config)
        self.source = open_source(config)
        self.ledger = open_ledger(config)
        self.pairing = PairingCheck(self.ledger, self.source, lambda: self.config.approving)
        self.replica_id = uuid.uuid4().hex
        self.wake = threading.Event()  # there may be new work
        self.stopping = threading.Event()
        self.changed = False  # the backlog, since it was last read
        self.troubles = 0
        self.progress_at = time.monotonic()
        self.listener: Callable[[Entry], None] | None = None
        # For reading pages, which must never take the connections or the lookups of the engine and of deciding.
        self.for_pages = pages = copy.copy(self)
        pages.directory, pages.source = Directory(config), open_source(config, PAGE_SECONDS)
        pages.ledger = self.ledger.apart(PAGE_SECONDS)

    def reconfigure(self, config: Config, destinations: dict[str, Destination], directory: Directory) -> None:
        self.config, self.destinations, self.directory = config, destinations, directory
        self.for_pages.config, self.for_pages.directory = config, Directory(config)
        configure_source(self.source, config)
        configure_source(self.for_pages.source, config, PAGE_SECONDS)

    @property
    def has_pager(self) -> bool:
        return any(destination.has_incidents for destination in self.destinations.values())

    def replica(self) -> Replica:
        safety = self.config.safety
        return Replica(self.replica_id, self.config.timings, safety.max_timeouts_per_minute, safety.halt_after_failures)

    def report(self, entries: Iterable[Entry]) -> None:
        """Log and count what has happened. An answer stays out of the log."""
        for entry in entries:
            trouble = entry.outcome in _TROUBLE
            self.troubles += trouble
            self.changed = True
            if entry.actor == SWEEPER:
                self.metrics.actions.labels(entry.policy or NO_POLICY, entry.action, entry.outcome).inc()
            names = ("outcome", "thread_id", "interrupt_id", "policy", "run_id", "waited_seconds", "detail")
            details = {name: value for name in names if (value := getattr(entry, name)) is not None}
            (log.error if trouble else log.info)(entry.action, **details)
            if self.listener:
                self.listener(entry)

    def close(self) -> None:
        self.for_pages.source.close()
        self.for_pages.ledger.close()
        self.source.close()
        self.ledger.close()
        self.http.close()
