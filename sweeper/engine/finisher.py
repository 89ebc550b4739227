"""Final steps: lease a thread, assess it afresh, get a permit, carry the orders out, and record how it went."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from sweeper.checkpoints.source import BATCH
from sweeper.engine.assess import Ready
from sweeper.engine.context import Context
from sweeper.engine.tracking import track
from sweeper.errors import DatabaseError, Refused, describe
from sweeper.ledger.finals import Claimant, Conclusion
from sweeper.ledger.records import Setback
from sweeper.ledger.threads import LEASE
from sweeper.logs import log
from sweeper.model import SWEEPER, Attention, Order, Outcome, Result
from sweeper.plain import one_line
from sweeper.resume.deciding import expire
from sweeper.resume.pool import Pool
from sweeper.resume.remote import Remote

Runner = Callable[[Sequence[Order]], Result]

# Leasing and assessing cost the ledger far less in batches, so a replica takes on as many threads as it has
# finished in this many seconds. If its graphs then turn slow, what has queued for too long is given back.
AHEAD = 0.4
STALE = 2.0


def backoff(count: int, outcome: Outcome) -> timedelta:
    """2 s, 6 s, 18 s, ... up to five minutes, or half of one while somebody else merely has the thread."""
    longest = 300 if outcome in (Outcome.FAILED, Outcome.REFUSED) else 30
    return timedelta(seconds=min(2 * 3 ** min(count, 10), longest))


def _log_halt(policy: str, why: str) -> None:
    log.error("halted", policy=policy, detail=f"{why}; `sweeper unpause` starts it again")


class Finisher:
    def __init__(self, context: Context, pool: Pool) -> None:
        self._context = context
        self._pool = pool
        self.has_run = False
        self._lanes = self._open_lanes()
        self._busy: set[str] = set()
        self._successes: deque[Conclusion] = deque()  # whose leases are yet to be ended
        self._finished_at: deque[float] = deque(maxlen=BATCH)
        self._refill_at = 0
        self._renewed_at = time.monotonic()

    def _open_lanes(self) -> ThreadPoolExecutor:
        """Twice as many as there are workers, so that the next job is ready when one falls free."""
        return ThreadPoolExecutor(2 * self._context.config.resume.workers, "final")

    def reconfigure(self, pool: Pool) -> None:
        old, self._pool, self._lanes = self._pool, pool, self._open_lanes()  # the old lanes end with their jobs
        old.close()

    def close(self) -> None:
        """Jobs that have not begun will give their leases back."""
        self._pool.close()
        self._lanes.shutdown(wait=False)

    @property
    def is_idle(self) -> bool:
        return not (self._busy or self._successes)

    @property
    def is_full(self) -> bool:
        return len(self._busy) > self._refill_at

    @property
    def pace(self) -> int:
        """How many final steps have succeeded in the last `AHEAD` seconds."""
        since = time.monotonic() - AHEAD
        return sum(moment > since for moment in self._finished_at.copy())

    @property
    def is_rushed(self) -> bool:
        return not self.is_idle and self.pace > self._context.config.resume.workers

    def start_due(self) -> int:
        context, claimant = self._context, self._context.claimant()
        if self.is_full:
            return 0
        workers, pace = context.config.resume.workers, self.pace
        self._refill_at = workers + pace // 3
        claimed = context.ledger.finals.claim(claimant, max(1, 2 * workers + pace - len(self._busy)), self._busy.copy())
        ready = {assessment.thread.id: assessment.ready for assessment in track(context, claimed, claimed=True)}
        for thread_id in claimed:
            self._busy.add(thread_id)
            self.has_run = True
            self._lanes.submit(self._job, claimant, thread_id, ready.get(thread_id, []), time.monotonic() + STALE)
        return len(claimed)

    def tend_leases(self) -> None:
        """End those of the successes that have collected, and renew the rest."""
        if successes := [self._successes.popleft() for _ in range(len(self._successes))]:
            self._context.ledger.finals.conclude(self._context.claimant(), Conclusion.of_successes(successes))
        if self._busy and time.monotonic() > self._renewed_at + LEASE.total_seconds() / 4:
            self._renewed_at = time.monotonic()
            self._context.ledger.finals.renew(self._context.claimant(), self._busy.copy())

    def _job(self, claimant: Claimant, thread_id: str, ready: list[Ready], start_by: float) -> None:
        context, conclusion = self._context, Conclusion([thread_id])
        try:
            if time.monotonic() < start_by and (group := self._next_group(ready)):
                self._attempt(claimant, group, conclusion)
            if conclusion.success and self.is_rushed:
                self._successes.append(conclusion)
            else:
                for name, why in context.ledger.finals.conclude(claimant, conclusion).items():
                    _log_halt(name, why)
        except Exception as error:  # the lease runs out, and the thread is tried again
            log.error("a final step was cut short", thread_id=thread_id, error=describe(error))
            context.troubles += 1
        finally:
            self._finished_at.extend([time.monotonic()] if conclusion.success else [])
            self._busy.discard(thread_id)
            if not self.is_full:
                context.wake.set()

    def _next_group(self, ready: list[Ready]) -> list[Ready]:
        """Those that one run can answer. Unfinished decisions come first, and a stopped policy's last."""

        def kind(item: Ready) -> object:
            order = item.order
            if isinstance(order, Refused):
                return str(order)
            return item.row.recovering, order.graph, order.action, order.close

        if len({item.row.policy for item in ready}) > 1:
            status = self._context.ledger.threads.status()
            ready = [item for item in ready if not status.stopped(item.row.policy or "")]
        ready = sorted(ready, key=lambda item: not item.row.recovering)
        return [item for item in ready if kind(item) == kind(ready[0])]

    def _attempt(self, claimant: Claimant, group: list[Ready], conclusion: Conclusion) -> None:
        context, permit = self._context, None
        try:
            if isinstance(first := group[0].order, Refused):
                raise first
            with self._runner(first) as run:
                policies = [str(item.row.policy) for item in group]
                if run is None or context.stopping.is_set():
                    return
                if not (permit := context.ledger.finals.permit(claimant, first.thread_id, policies)):
                    time.sleep(0.05)  # the claim and the permit disagree only for a moment; do not spin on it
                    return
                group, conclusion.policies = group[: permit.waits], set(policies[: permit.waits])
                result = run([item.order for item in group if isinstance(item.order, Order)])
        except Refused as refusal:
            result = Result(Outcome.REFUSED, refusal.reason, str(refusal))
        except DatabaseError as error:
            result = Result(Outcome.REFUSED, Attention.STUCK, str(error))
        if permit and result.outcome in (Outcome.REFUSED, Outcome.GONE, Outcome.BUSY):  # nothing ran
            context.ledger.finals.refund(permit)
        self._conclude(group, result, conclusion)

    @contextmanager
    def _runner(self, order: Order) -> Iterator[Runner | None]:
        context = self._context
        graph = context.config.graphs.get(order.graph or "")
        if not order.needs_graph:
            yield partial(expire, context.ledger, context.source.tables)
        elif graph is None:
            raise Refused(Attention.WRONG_GRAPH, f'the graph "{order.graph}" has left the configuration')
        elif graph.url:
            timeout = context.config.resume.timeout.total_seconds()
            yield Remote(context.ledger, context.source.tables, context.http, graph, timeout).carry_out
        else:
            with self._pool.borrow() as worker:
                yield worker.carry_out if worker else None

    def _conclude(self, group: list[Ready], result: Result, conclusion: Conclusion) -> None:
        """A success or a trip gets its audit row when the decision is settled; the rest get theirs here."""
        context, outcome = self._context, result.outcome
        for name in conclusion.policies if outcome is Outcome.TRIPPED else ():
            _log_halt(name, str(result.detail))
        if outcome in (Outcome.DONE, Outcome.TRIPPED):
            conclusion.waits = {item.row.key: None for item in group}
            conclusion.success = outcome is Outcome.DONE or None
            return
        now, detail = context.ledger.now(), result.detail and one_line(result.detail, 500)
        for row, _ in group:
            last = row.setback or Setback(0, now)
            failed = outcome is Outcome.FAILED
            if failed and not last.counted:
                conclusion.success = False
            retry_at = now + backoff(last.count, outcome)
            conclusion.waits[row.key] = Setback(
                last.count + 1, retry_at, result.attention, detail, last.counted or failed
            )
            if outcome in (Outcome.FAILED, Outcome.REFUSED):
                order = group[0].order
                action = order.action if isinstance(order, Order) else self._action_of(row.policy)
                entry = row.entry(now, action, outcome, actor=SWEEPER, detail=detail)
                context.report([entry])
                conclusion.audit += [entry] if failed or detail != last.detail else []

    def _action_of(self, policy: str | None) -> str:
        known = self._context.config.by_name.get(policy or "")
        return known.final.action if known and known.final else "reject"
