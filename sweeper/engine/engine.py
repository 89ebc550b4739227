"""One replica's work, with no schedule of its own. The daemon, `run --once`, the demo and the tests drive it.

scan      finds new and changed threads, and tracks them: tables -> assessment -> ledger rows
dispatch  starts what the ledger says is due: assessments, notices and final steps
"""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import NamedTuple

from sweeper.base.errors import DatabaseError, NotReady, TablesMissing
from sweeper.base.logs import log
from sweeper.base.model import ABANDONED_AFTER, OPEN_STATES, SWEEPER
from sweeper.engine.context import Context
from sweeper.engine.final_steps import FinalSteps
from sweeper.engine.metrics import Metrics
from sweeper.engine.notices import NoticeSender
from sweeper.engine.retention import Progress, Pruning
from sweeper.engine.scan import Scanner
from sweeper.engine.staffing import StaffingCheck
from sweeper.engine.tracking import restore_gone_on, track_many
from sweeper.ledger.reports import Backlog, Selection
from sweeper.ledger.threads import LEASE
from sweeper.notify.destinations import open_destinations
from sweeper.people.directory import Directory
from sweeper.planning.timeline import obstacle, unpausing
from sweeper.policy.schema import Config
from sweeper.runners.choice import Runners
from sweeper.sources import BATCH, Indexed

POLL = 0.5  # seconds between looks at the ledger, for work that another process has put there
CONTENDED = 0.2  # seconds between looks at work that is due, and that another process has
ROLLING_DEPLOY = timedelta(minutes=5)  # two configurations on one ledger are in order for this long
_CONFLICT = (
    "another replica has been using this ledger with other policies for over five minutes, and only the policies of "
    "the one that scans are applied; give all replicas the same file, or each file its own database.ledger_schema"
)
MOST_LEFT = 10_000  # waits, of the nearest deadlines, that `run --once` looks at to say what it has left
_LIMITED = "safety.max_timeouts_per_minute allows no more for now, or another run has the thread"
PACING_PATIENCE = 300.0  # seconds for which `run --once` stays, while notices wait for their turn
RETENTION_EVERY = timedelta(hours=1)
GATHER = timedelta(seconds=0.2)  # while final steps are running, their outcomes collect for this long


class NextWake(NamedTuple):
    """How long the caller of `dispatch` may sleep, and why."""

    seconds: float
    is_idle: bool  # nothing is due, and nothing is in flight
    is_blocked: bool = False  # something is due, and another process has it
    is_paced: bool = False  # a notice would be due, but waits for its receiver's turn


class Engine:
    """Scans, sends notices and runs final steps when it is told to."""

    def __init__(self, config: Config, metrics: Metrics) -> None:
        """Raises `ConfigError` if a graph or a receiver is unusable. It does not touch the database."""
        self.context = Context(config, metrics)
        self._scanner = Scanner(self.context)
        self.check_forks = self._scanner.check_forks
        self._final_steps = FinalSteps(self.context, self._open_runners(config))
        self._staffing = StaffingCheck(self.context)
        self._notices = NoticeSender(self.context)
        self._is_conflict = False

    def _open_runners(self, config: Config) -> Runners:
        runners = Runners(config, self.context.ledger, self.context.source, self.context.http)
        self._guards = [mark for notes in runners.notes for mark in notes.guards]
        for warning in (warning for notes in runners.notes for warning in notes.warnings):
            log.warning(warning)
        return runners

    def prepare(self) -> None:
        """Nothing is created until LangGraph's tables show that this is the right database."""
        self.context.source.check()
        self.context.ledger.migrate()
        self._check_ledger()
        for mark in self._guards:
            self.context.ledger.decisions.note_guard(mark)
        self.context.ledger.controls.register(self.context.config.policy_set)
        self.context.ledger.controls.retry_now()
        status = self.context.ledger.threads.status()
        for name in self.context.config.by_name:
            if stopped := status.stopped(name):
                log.warning(stopped, policy=name, detail=f"it runs no final step until `{unpausing(status, name)}`")

    def check_ledger(self) -> None:
        """Raises `WrongDatabase`. If the ledger has been dropped, it is made again."""
        try:
            self.context.ledger.exists()  # a later release may have migrated it
            self._check_ledger()
        except TablesMissing:
            self.prepare()

    def _check_ledger(self) -> None:
        context = self.context
        context.pairing.run()
        is_conflict = context.ledger.pairing.note_configuration(context.config.stamp) > ROLLING_DEPLOY
        context.metrics.conflict.set(is_conflict)
        if is_conflict and not self._is_conflict:
            log.error("two configurations", detail=_CONFLICT)
        self._is_conflict = is_conflict

    def reconfigure(self, config: Config, *, keep_workers: bool = False) -> None:
        """Raises `ConfigError`, and then nothing has changed. Call `prepare` next."""
        destinations, directory = open_destinations(config, self.context.http), Directory(config)
        runners = None if keep_workers else self._open_runners(config)
        self.context.reconfigure(config, destinations, directory)
        if runners:
            self._final_steps.reconfigure(runners)

    def scan(self, *, force: bool = False) -> bool:
        with self._noting_outages():
            self.check_ledger()
            self.context.ledger.receivers.queue_resolutions()  # those that a crash has left out
            if self.context.config.retention:
                restore_gone_on(self.context, within=ABANDONED_AFTER)
            if has_scanned := self._scanner.scan(force=force):
                self._staffing.run()
            return has_scanned

    @contextmanager
    def _noting_outages(self) -> Iterator[None]:
        """After a failover, the ledger may have lost waits that a cheap search would not find again."""
        try:
            yield
        except NotReady:
            if isinstance(self.context.source, Indexed):
                self.context.source.start_over()
            raise

    def backlog(self) -> Backlog:
        return self.context.ledger.reports.backlog(self.context.config.known_types)

    def prune(self) -> None:
        """Drop what the ledger no longer needs, and try once more the notices that final steps are waiting for."""
        self.context.ledger.controls.notify_again()
        self.context.ledger.controls.prune(retention := self.context.config.audit.retention)
        if retention:
            self.context.ledger.endings.make_anonymous(retention)

    def apply_retention(self) -> None:
        """If no replica has done so lately. The trash is looked after even when `retention` has left the file."""
        context, retention = self.context, self.context.config.retention
        interval = min(RETENTION_EVERY, retention.after, retention.trash) if retention else RETENTION_EVERY
        if not context.ledger.trash.claim_pruning(timedelta(seconds=interval.total_seconds())):
            return
        context.pairing.run()
        restore_gone_on(context)
        shown_at = time.monotonic()

        def show(progress: Progress) -> None:
            nonlocal shown_at
            if time.monotonic() > shown_at + 30:
                shown_at = time.monotonic()
                log.info("pruning", threads=progress.threads, bytes=progress.size)

        done = Pruning(context, retention, SWEEPER, show).run() if retention else Progress()
        context.troubles += done.failures
        if done.threads:
            log.info("pruned", threads=done.threads, bytes=done.size)

    def dispatch(self) -> NextWake:
        """Start what is due, and say how long to wait for `context.wake`."""
        context = self.context
        context.wake.clear()
        if context.pairing.is_refused:
            return NextWake(POLL, is_idle=True)
        self._final_steps.renew_leases()
        with self._noting_outages():
            due_at = context.ledger.finals.peek(context.replica())
        now, started = due_at.now, False
        notices = {name: max(due, due_at.turns.get(name, due)) for name, due in due_at.notices.items()}
        for name, due in notices.items():
            if due <= now:
                self._notices.start(name)
        if due_at.final and due_at.final <= now:  # first, because leasing a thread assesses it too
            started = self._final_steps.start_due() > 0
        gather = timedelta() if self._final_steps.is_idle else GATHER
        if due_at.assessment and due_at.assessment + gather <= now:
            started = bool(track_many(context, context.ledger.threads.claim_due(BATCH))) or started
        if started:
            return NextWake(0, False)
        times = [*filter(None, [due_at.assessment, due_at.final]), *notices.values()]
        pause = min([POLL, *((moment - now).total_seconds() if moment > now else CONTENDED for moment in times)])
        busy = bool(self._notices.sending) or not self._final_steps.is_idle or context.wake.is_set()
        blocked = any(moment <= now for moment in times)
        paced = any(
            due_at.notices[name] <= now < due and self._notices.is_working(name) for name, due in notices.items()
        )
        return NextWake(pause, not (busy or blocked), blocked and not busy, paced)

    def run_once(self) -> bool:
        """Scan, and carry out all that is due. False if anything failed, was refused or is left undone."""
        troubles = self.context.troubles
        self.prepare()
        self.scan(force=True)
        self.prune()
        self.drain()
        self.check_forks()
        self.apply_retention()
        return not self._report_what_is_left() and self.context.troubles == troubles

    def _report_what_is_left(self) -> bool:
        ledger, left = self.context.ledger, Counter[tuple[str | None, str]]()
        status, rows = ledger.threads.status(), ledger.reports.waits(Selection(limit=MOST_LEFT))[1]
        for row in rows:
            is_late = row.state in OPEN_STATES and row.deadline and row.deadline <= status.now
            if is_late or row.recovering:
                left[row.policy, obstacle(self.context.config, status, row) or _LIMITED] += 1
        for (policy, why), count in left.items():
            log.warning("due work is left", policy=policy, count=count, detail=why)
        for retries in (undelivered := ledger.reports.retries()):
            log.warning(
                "notices are undelivered", receiver=retries.receiver, count=retries.count, detail=retries.detail
            )
        return bool(left or undelivered)

    def drain(self) -> None:
        """Work that another process has leased is waited for, for as long as a dead one's lease would last."""
        context, patience = self.context, LEASE.total_seconds() + 2
        pace_until = time.monotonic() + PACING_PATIENCE
        while not context.stopping.is_set() and patience > 0:
            pause = self.dispatch()
            if pause.is_idle and self._notices.flush_digests():
                continue
            if pause.is_idle and not pause.is_paced:
                return
            if pause.is_idle and time.monotonic() > pace_until:
                log.warning("notices are left for the next run", detail="their receiver takes only so many a minute")
                context.troubles += 1
                return
            patience -= pause.seconds * pause.is_blocked
            context.wake.wait(pause.seconds)

    def stop(self) -> None:
        self.context.stopping.set()
        self.context.wake.set()

    def close(self) -> None:
        """Let work in flight finish, and start no more."""
        self.stop()
        self._final_steps.close()
        while self._notices.sending or not self._final_steps.is_idle:
            with suppress(DatabaseError):
                self._final_steps.renew_leases()
            time.sleep(0.02)
        with suppress(DatabaseError):
            if self._final_steps.has_run:  # so that the last runs are in the audit, and their notices queued
                track_many(self.context, self.context.ledger.threads.claim_due(BATCH))
            self.context.ledger.controls.resign_scan(self.context.replica_id)
        self.context.close()
