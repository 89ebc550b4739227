"""One scan: find the threads that are new or have changed, and track them.

One replica scans for all, and a thread that has not changed costs two index probes and no write.
"""

import math
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from sweeper.base.errors import DatabaseError
from sweeper.base.logs import log
from sweeper.decisions import audit, transitions
from sweeper.engine.context import Context
from sweeper.engine.tracking import track_many
from sweeper.ledger.threads import LEASE
from sweeper.planning.timeline import stamp_of
from sweeper.policy.schema import Scan
from sweeper.sources import BATCH, Source

REPORT_EVERY = 5.0  # seconds
INSPECT_EVERY = timedelta(minutes=5)
FORK_BATCH = 500
MANY = 2000  # threads to read, which take long enough for their number to be told at once


class Pacer:
    """Times each scan, and says how long the database is owed a rest."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._started = self._busy = self._rest_until = 0.0

    @property
    def is_resting(self) -> bool:
        return time.monotonic() < self._rest_until

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def start(self) -> None:
        self._started, self._busy = time.monotonic(), self._source.busy_seconds()

    def finish(self, scan: Scan) -> timedelta:
        """The time from this scan to the next: a whole number of intervals."""
        every = scan.every.total_seconds()
        ticks = math.ceil(max((self._source.busy_seconds() - self._busy) / scan.max_share, self.elapsed) / every)
        self._rest_until = self._started + (ticks - 0.5) * every if ticks > 1 else 0
        return timedelta(seconds=ticks * every)


class Stopped(Exception):
    """The daemon is shutting down."""


class Scanner:
    """Runs this replica's scans, whenever it is the replica that scans."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._pacer = Pacer(context.source)
        self._reported_at = 0.0
        self._warning: str | None = None
        self._inspected_at: datetime | None = None
        self._tracked = self._found = 0
        self._untracked: set[str] = set()  # found and not yet in the ledger; a cheap search would not find them again

    def scan(self, *, force: bool = False) -> bool:
        """False if another replica is the one that scans, or the database is owed a rest."""
        context, controls = self._context, self._context.ledger.controls
        config, source = context.config, context.source
        if self._pacer.is_resting and not force:
            return False
        if (now := controls.claim_scan(context.replica_id, LEASE, force)) is None:
            return False
        self._pacer.start()
        self._reported_at, self._tracked, self._found = time.monotonic(), 0, 0
        try:
            controls.register(config.policy_set)
            if force or self._inspected_at is None or now > self._inspected_at + INSPECT_EVERY:
                self._inspect(now)
            search = source.search(now, config.breakpoints)
            found = set(self._untracked)
            for batch in search.batches:
                found.update(batch)
                self._keep_alive()
            # After the search, or a thread that stopped being watched in between would be left out of both.
            for page in context.ledger.threads.watched(stamp_of(config, context.ledger.threads.status())):
                found.difference_update(thread_id for thread_id, _, _ in page)
                self._track(source.changed(page))
            self._untracked = found - self._track(sorted(found))
            self._track(context.ledger.threads.muted())
            search.done()
            self.check_forks()
        except BaseException:
            self._inspected_at = None  # so that the next try says what is wrong
            with suppress(DatabaseError):  # another replica may fare better
                controls.resign_scan(context.replica_id)
            raise
        took, rest = self._pacer.elapsed, self._pacer.finish(config.scan)
        lease = rest + min(config.scan.every / 2, LEASE)
        controls.finish_scan(context.replica_id, rest, lease, now if search.complete else None, config.breakpoints)
        context.metrics.scans.observe(took)
        context.changed = True
        (log.info if force else log.debug)("scanned", seconds=round(took, 3), threads_read=self._tracked)
        return True

    def _inspect(self, now: datetime) -> None:
        warning = self._context.source.check()
        if warning and warning != self._warning:
            log.warning(warning)
        self._warning, self._inspected_at = warning, now

    def check_forks(self) -> None:
        """Without the guard, a person and a timeout can both run. That forks the thread, which shows afterwards."""
        context = self._context
        while True:
            decisions = context.ledger.decisions.claim_fork_checks(FORK_BATCH)
            evidence = context.source.evidence([(decision.key, decision.place) for decision in decisions])
            if forked := [decision for decision in decisions if evidence[decision.key].forked]:
                entries = [audit.double_outcome(decision, context.ledger.now()) for decision in forked]
                transitions.flag_double_outcome(context.ledger, forked, entries)
                context.report(entries)
            if len(decisions) < FORK_BATCH:
                return
            self._keep_alive()

    def _track(self, thread_ids: Iterable[str]) -> set[str]:
        """Gives those that succeeded. Two batches go at once, so that one is assessed while the other is fetched."""
        pending = list(thread_ids)
        batches = [pending[start : start + BATCH] for start in range(0, len(pending), BATCH)]
        self._found += len(pending)
        if len(pending) > MANY:
            self._report()
        tracked, trackers = set[str](), ThreadPoolExecutor(2, "track")
        try:
            for ids in trackers.map(partial(track_many, self._context), batches):
                tracked.update(ids)
                self._tracked += len(ids)
                self._keep_alive()
        finally:
            trackers.shutdown(cancel_futures=True)
        self._keep_alive()
        return tracked

    def _keep_alive(self) -> None:
        context = self._context
        if context.stopping.is_set():
            raise Stopped
        context.progress_at = time.monotonic()
        if context.progress_at > self._reported_at + REPORT_EVERY:
            self._report()

    def _report(self) -> None:
        """It renews this replica's lease too."""
        context, self._reported_at = self._context, time.monotonic()
        context.ledger.controls.claim_scan(context.replica_id, LEASE, progress=[self._tracked, self._found])
        log.info("scanning", threads_read=self._tracked, threads_to_read=self._found)
