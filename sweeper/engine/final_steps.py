"""Final steps and answers: lease their threads, assess them afresh, attempt them side by side, and end the leases.

A final step's attempt takes a permit. A person's answer needs none, so no pause, halt, hold or limit delays it.
"""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from sweeper.base.causes import with_advice, words_for
from sweeper.base.errors import DatabaseError, Refused, describe
from sweeper.base.logs import log
from sweeper.base.model import SWEEPER, Cause, Outcome, Result
from sweeper.decisions import audit
from sweeper.decisions.sealing import unsealed_order
from sweeper.engine.context import Context
from sweeper.engine.tracking import each_tracked
from sweeper.ledger.finals import AttemptReport
from sweeper.ledger.threads import LEASE
from sweeper.planning.attempt_rules import Ready, next_group, on_first_fit, setback_after
from sweeper.runners.choice import Runners

# Leasing and assessing cost the ledger less in batches, so a replica leases this many threads for each worker.
LEASED_PER_WORKER = 4
# Seconds for which a leased thread may queue. After that its assessment is too old to act on, so it is given back.
STALE = 2.0


def log_halt(policy: str, why: str) -> None:
    log.error("halted", policy=policy, detail=why, advice=words_for(Cause.HALTED).advice)


class StepAttempts:
    """Makes attempts under one configuration. After a reload, the attempts that have not begun do nothing."""

    def __init__(self, context: Context, runners: Runners) -> None:
        self._context, self._runners = context, runners
        self._config, self.replica = context.config, context.replica()

    def make(self, thread_id: str, ready: list[Ready]) -> AttemptReport:
        report = AttemptReport(thread_id)
        if group := self._next_group(ready):
            self._attempt(group, report)
        return report

    def _next_group(self, ready: list[Ready]) -> list[Ready]:
        """A stopped policy's waits must not keep the others of their thread waiting."""
        if len({item.row.policy for item in ready}) > 1:
            status = self._context.ledger.threads.status()
            ready = [item for item in ready if item.person or not status.stopped(item.row.policy or "")]
        return next_group(ready)

    def _attempt(self, group: list[Ready], report: AttemptReport) -> None:
        context, permit, run_id = self._context, None, str(uuid.uuid4())
        try:
            if isinstance(first := group[0].orders, Refused):
                raise first
            group[0] = group[0]._replace(orders=tuple(unsealed_order(o, context.source.unseal) for o in first))
            with self._runners.reserve(first) as runners:
                policies = [str(item.row.policy) for item in group]
                if runners is None or context.stopping.is_set() or context.config is not self._config:
                    return
                if not first[0].person:
                    if not (permit := context.ledger.finals.take_permit(self.replica, first[0].thread_id, policies)):
                        time.sleep(0.05)  # the lease and the rate limit disagree only for a moment; do not spin on it
                        return
                    group, report.policies = group[: permit.waits], set(policies[: permit.waits])
                result = on_first_fit(
                    group,
                    lambda orders: runners[orders[0].graph].carry_out([replace(o, run_id=run_id) for o in orders]),
                    lambda orders: runners[orders[0].graph].check(orders),
                )
        except Refused as refusal:
            result = Result.refused(refusal)
        except DatabaseError as error:
            result = Result(Outcome.REFUSED, Cause.UNREACHABLE, str(error))
        if permit and result.outcome in (Outcome.REFUSED, Outcome.GONE, Outcome.BUSY):  # nothing ran
            context.ledger.finals.refund(permit)
        self._conclude(group, result, report, run_id, was_tried=permit is not None)

    def _conclude(
        self, group: list[Ready], result: Result, report: AttemptReport, run_id: str, was_tried: bool
    ) -> None:
        """A success or a trip gets its audit row when the decision is settled; the rest get theirs here."""
        context, outcome, order = self._context, result.outcome, group[0].order
        if result.traceback and self._config.resume.tracebacks:
            log.error("the graph raised", thread_id=group[0].row.thread_id, run_id=run_id, exception=result.traceback)
        for name in report.policies if outcome is Outcome.TRIPPED else ():
            log_halt(name, str(result.detail))
        if outcome in (Outcome.DONE, Outcome.TRIPPED):
            report.waits = {item.row.key: None for item in group}
            # A close by `otherwise` is no sign that the policy's answer works.
            report.success = (outcome is Outcome.DONE and not (order and order.otherwise)) or None
            return
        now, said = context.ledger.now(), str(outcome)
        if result.cause == Cause.TRIPPED:
            report.success, report.halt, said = False, result.detail, Outcome.TRIPPED
        for row, _, person in group:
            policy = self._config.by_name.get(row.policy or "")
            step, last = policy.final if policy else None, row.setback
            can_close = was_tried and bool(step and step.otherwise)
            new = setback_after(row, result, now, self._config.resume.max_attempts, can_close)
            report.waits[row.key] = replace(new, run_id=run_id)
            if new.counted and not (last and last.counted):
                report.success = False
            if outcome in (Outcome.FAILED, Outcome.REFUSED):
                action = "answer" if person else order.action if order else step.action if step else "reject"
                detail = with_advice(new.cause, new.detail, new.advice) if new.advice else new.detail
                entry = audit.attempt_failed(row, now, action, person or SWEEPER, said, detail, run_id)
                context.report([entry])
                is_news = outcome is Outcome.FAILED or last is None or new.detail != last.detail
                report.audit += [entry] if is_news else []


class FinalSteps:
    """The final steps that this replica has leased, and the threads that attempt them."""

    def __init__(self, context: Context, runners: Runners) -> None:
        self._context = context
        self._runners = runners
        self.has_run = False
        self._executor = self._open_executor()
        self._busy: set[str] = set()
        self._renewed_at = time.monotonic()

    def _open_executor(self) -> ThreadPoolExecutor:
        """It has two threads for each worker, so that the next job is ready when a worker falls free."""
        return ThreadPoolExecutor(2 * self._context.config.resume.workers, "final")

    def reconfigure(self, runners: Runners) -> None:
        """The old executor's threads end with their jobs."""
        old, self._runners, self._executor = self._runners, runners, self._open_executor()
        old.close()

    def close(self) -> None:
        """Jobs that have not begun will give their leases back."""
        self._runners.close()
        self._executor.shutdown(wait=False)

    @property
    def is_idle(self) -> bool:
        return not self._busy

    @property
    def is_full(self) -> bool:
        return len(self._busy) > self._context.config.resume.workers

    def start_due(self, only: str | None = None) -> int:
        """Gives the number of threads that were leased. With `only`, it is that thread, if it has an answer due."""
        if self.is_full:
            return 0
        context, attempts = self._context, StepAttempts(self._context, self._runners)
        room = max(1, LEASED_PER_WORKER * context.config.resume.workers - len(self._busy))
        claimed = context.ledger.finals.claim(attempts.replica, room, self._busy.copy(), only)
        ready = {assessment.thread.id: assessment.ready for assessment in each_tracked(context, claimed, claimed=True)}
        for thread_id in claimed:
            self._busy.add(thread_id)
            self.has_run = True
            self._executor.submit(self._job, attempts, thread_id, ready.get(thread_id, []), time.monotonic() + STALE)
        return len(claimed)

    def renew_leases(self) -> None:
        if self._busy and time.monotonic() > self._renewed_at + LEASE.total_seconds() / 4:
            self._renewed_at = time.monotonic()
            self._context.ledger.finals.renew(self._context.replica(), self._busy.copy())

    def _job(self, attempts: StepAttempts, thread_id: str, ready: list[Ready], start_by: float) -> None:
        try:
            report = attempts.make(thread_id, ready if time.monotonic() < start_by else [])
            for name, why in self._context.ledger.finals.conclude(attempts.replica, report).items():
                log_halt(name, why)
        except Exception as error:  # the lease runs out, and the thread is tried again
            log.error("a final step was cut short", thread_id=thread_id, error=describe(error))
            self._context.troubles += 1
        finally:
            self._busy.discard(thread_id)
            if not self.is_full:
                self._context.wake.set()
