"""What the parts of one replica share."""

import threading
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from sweeper.engine.pairing import PairingCheck
from sweeper.ledger.finals import Replica
from sweeper.logs import log
from sweeper.metrics import Metrics
from sweeper.model import SWEEPER, Entry, Thread
from sweeper.notify.destinations import open_destinations
from sweeper.outbound import Outbound
from sweeper.people.roles import Directory
from sweeper.policy.governing import state_needed
from sweeper.policy.schema import Config
from sweeper.sources import Source
from sweeper.stores import open_ledger, open_source

_TROUBLE = ("failed", "refused", "tripped", "double_outcome")


def read_threads(config: Config, source: Source, thread_ids: Sequence[str]) -> list[Thread]:
    """With as much of their state and metadata as the policies name."""
    threads = source.read(thread_ids, config.breakpoints, config.reads_metadata)
    return source.with_state(threads, partial(state_needed, config)) if config.reads_state else threads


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

    @property
    def has_pager(self) -> bool:
        return any(destination.has_incidents for destination in self.destinations.values())

    def replica(self) -> Replica:
        safety = self.config.safety
        return Replica(
            self.replica_id, self.config.versions, safety.max_timeouts_per_minute, safety.halt_after_failures
        )

    def report(self, entries: Iterable[Entry]) -> None:
        """Log and count what has happened. An answer stays out of the log."""
        for entry in entries:
            trouble = entry.outcome in _TROUBLE
            self.troubles += trouble
            self.changed = True
            if entry.actor == SWEEPER:
                self.metrics.actions.labels(entry.policy, entry.action, entry.outcome).inc()
            names = ("outcome", "thread_id", "interrupt_id", "policy", "waited_seconds", "detail")
            details = {name: value for name in names if (value := getattr(entry, name)) is not None}
            (log.error if trouble else log.info)(entry.action, **details)
            if self.listener:
                self.listener(entry)

    def close(self) -> None:
        self.source.close()
        self.ledger.close()
        self.http.close()
