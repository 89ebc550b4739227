"""What the engine would do, worked out the same way and written nowhere. A read-only role is enough."""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sweeper.base.causes import with_advice
from sweeper.base.errors import DatabaseError, NotReady, Refused
from sweeper.base.logs import log
from sweeper.base.model import GuardMark, Key, Order, Outcome, Result, Thread
from sweeper.config.stores import configure_source, open_ledger, open_source
from sweeper.engine.context import read_in_parts
from sweeper.engine.pairing import Comparison
from sweeper.engine.scan import Pacer
from sweeper.ledger.records import PolicyRow, Record, Status, ThreadRow, WaitRow
from sweeper.ledger.reports import Backlog
from sweeper.planning.assess import assess
from sweeper.planning.attempt_rules import CarryOut, Ready, is_lasting, next_group, on_first_fit
from sweeper.planning.planner import Assessment
from sweeper.policy.schema import Config

MOST_CHECKED = 5000  # threads; loading each one into its graph takes several milliseconds


class Preview:
    """Assesses threads for the commands that only look: list, init, plan, explain and doctor."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.source = open_source(config)
        self.ledger = open_ledger(config, read_only=True)
        self.has_ledger = False
        self.warning: str | None = None

    def open(self, guards: Sequence[GuardMark] = ()) -> Status:
        """`guards` are those that importing the graphs has shown, which a daemon would note in the ledger."""
        self.warning = self.source.check()
        try:  # the ledger is used if there is one, the role may read it, and there are policies to use it for
            self.has_ledger = bool(self.config.policies) and self.ledger.exists()
            if self.has_ledger:
                Comparison(self.ledger, self.source).require_same_data()
                return replace(status := self.ledger.threads.status(), guards=(*status.guards, *guards))
        except NotReady:
            raise
        except DatabaseError as error:
            self.has_ledger, self.warning = False, f"as if nothing had been done yet, because: {error}"
        return Status(self.source.now(), guards=tuple(guards))

    def batches(self) -> Iterator[list[str]]:
        unfinished = self.ledger.reports.unfinished() if self.has_ledger else []
        return self.source.everything(self.config.breakpoints, unfinished)

    def read(self, thread_ids: Sequence[str]) -> Iterator[tuple[Record, Thread]]:
        """In any order."""
        known = self.ledger.threads.read(thread_ids)[1] if self.has_ledger else map(Record, map(ThreadRow, thread_ids))
        records = dict(zip(thread_ids, known, strict=True))
        return ((records[t.id], t) for part in read_in_parts(self.config, self.source, thread_ids) for t in part)

    def assess(self, status: Status, thread_ids: Sequence[str]) -> Iterator[Assessment]:
        return (assess(self.config, status, thread, record, {}) for record, thread in self.read(thread_ids))

    def close(self) -> None:
        self.source.close()
        self.ledger.close()


class DryRun:
    """Logs each step once, when it would be taken. It remembers in memory what the ledger would."""

    def __init__(self, config: Config) -> None:
        self.preview = Preview(config)
        self.stopping = threading.Event()
        self.progress_at = time.monotonic()
        self.rows: dict[Key, WaitRow] = {}
        self.holds: list[ThreadRow] = []
        self.status: Status | None = None
        self._told: set[Key] = set()
        self._pacer = Pacer(self.preview.source)
        self.stop, self.close = self.stopping.set, self.preview.close

    def reconfigure(self, config: Config, *, keep_workers: bool) -> None:
        self.preview.config = config
        configure_source(self.preview.source, config)

    def scan(self, *, force: bool = False) -> None:
        if self._pacer.is_resting and not force:
            return
        self._pacer.start()
        preview = self.preview
        config, status = preview.config, preview.open()
        status = replace(status, policies=dict(self._policies(status)))
        if self.status:
            status = replace(status, complete_at=self.status.now, breakpoint_nodes=config.breakpoints)
        rows: dict[Key, WaitRow] = {}
        for batch in preview.batches():
            if self.stopping.is_set():
                return
            for record, thread in preview.read(batch):
                if known := [self.rows[wait.key] for wait in thread.waits if wait.key in self.rows]:
                    record = replace(record, waits=tuple(known))
                assessment = assess(config, status, thread, record, {})
                rows |= {row.key: row for row in assessment.rows}
                self._tell(assessment, status)
            self.progress_at = time.monotonic()
        self._told &= rows.keys()
        self.rows, self.holds = rows, preview.ledger.reports.holds() if preview.has_ledger else []
        self.status = replace(status, scanned_at=status.now, next_scan_at=status.now + self._pacer.finish(config.scan))

    def _policies(self, status: Status) -> Iterator[tuple[str, PolicyRow]]:
        for name, version in self.preview.config.timings.items():
            known = (source.policies.get(name) for source in (status, self.status) if source)
            row = next((p for p in known if p and p.version == version), PolicyRow(status.now, version))
            real = status.policies.get(name, PolicyRow(status.now))
            yield name, replace(row, paused=real.paused, halted=real.halted)

    def _tell(self, assessment: Assessment, status: Status) -> None:
        for notice in assessment.change.notices:
            log.info(f"would {notice.action}", thread_id=notice.thread_id, policy=notice.policy, to=notice.receiver)
        for row, orders, person in assessment.ready:
            if not person and row.key not in self._told and not status.stopped(row.policy or ""):
                self._told.add(row.key)
                if isinstance(orders, Refused):
                    log.warning("would refuse", thread_id=row.thread_id, policy=row.policy, detail=str(orders))
                else:
                    log.info(f"would {orders[0].action}", thread_id=row.thread_id, policy=row.policy)

    def backlog(self) -> Backlog | None:
        return Backlog.of(self.status, list(self.rows.values())) if self.status else None


class Problem(NamedTuple):
    """Why a wait cannot be given its final step."""

    detail: str
    closes: bool  # `otherwise: close` will end the wait instead
    traceback: str | None = None


class Forecast:
    """Finds the final steps that could not succeed now. `check` tries orders on their graph, and runs no node."""

    def __init__(self, config: Config, check: CarryOut | None) -> None:
        self._config, self._check_graph = config, check
        self.checked: set[str] = set()  # threads
        self.is_cut_short = False

    def problems(self, assessment: Assessment) -> dict[Key, Problem]:
        found: dict[Key, Problem] = {}
        pending = [Ready(row, assessment.orders[row.key]) for row in assessment.rows if row.key in assessment.orders]
        while group := next_group([item for item in pending if item.row.policy == pending[0].row.policy]):
            done = {item.row.key for item in group}
            pending = [item for item in pending if item.row.key not in done]
            if problem := self._problem(group):
                found |= {item.row.key: problem for item in group}
        return found

    def _problem(self, group: list[Ready]) -> Problem | None:
        result, order = on_first_fit(group, self._check, self._check), group[0].order
        if result.outcome not in (Outcome.REFUSED, Outcome.FAILED):
            return Problem(order.otherwise, closes=True) if order and order.otherwise else None
        step, detail = self._config.by_name[str(group[0].row.policy)].final, str(result.detail)
        will_fail = is_lasting(result) or result.outcome is Outcome.FAILED
        if order and not order.close and step and step.otherwise and will_fail:
            closing = on_first_fit([_as_close(item, detail) for item in group], self._check, self._check)
            if closing.outcome is Outcome.DONE:
                return Problem(detail, closes=True)
            detail = f"{detail}, and it cannot be closed either: {closing.detail}"
        return Problem(with_advice(result.cause, detail, result.advice), closes=False, traceback=result.traceback)

    def _check(self, orders: Sequence[Order]) -> Result:
        order = orders[0]
        if not (self._check_graph and order.needs_graph and self._config.graphs[str(order.graph)].source):
            return Result(Outcome.DONE)
        if len(self.checked) >= MOST_CHECKED and order.thread_id not in self.checked:
            self.is_cut_short = True
            return Result(Outcome.DONE)
        self.checked.add(order.thread_id)
        return self._check_graph(orders)


def _as_close(item: Ready, reason: str) -> Ready:
    assert not isinstance(item.orders, Refused)
    closes = (replace(order, means="expire", close=True, update=None, otherwise=reason) for order in item.orders)
    return Ready(item.row, tuple(closes))
