"""Final steps: lease a thread, assess it afresh, get a permit, carry the orders out, and record how it went."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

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


def backoff(count: int, outcome: Outcome) -> timedelta:
    """2 s, 6 s, 18 s, ... up to five minutes, or half of one while somebody else merely has the thread."""
    longest = 300 if outcome in (Outcome.FAILED, Outcome.REFUSED) else 30
    return timedelta(seconds=min(2 * 3 ** min(count, 10), longest))


def _log_halt(policy: str, why: str) -> None:
    log.error("halted", policy=policy, detail=f"{why}; `sweeper unpause` starts it again")


class Finisher:
    def __init__(self, context: Context, pool: Pool) -> None:
        self._context = context
        self.pool = pool
        self.has_run = False
        self._busy: set[str] = set()
        self._renewed_at = time.monotonic()

    @property
    def is_idle(self) -> bool:
        return not self._busy

    def start_due(self) -> int:
        """Twice as many as there are workers, so that the next job is ready when one falls free."""
        context, claimant = self._context, self._context.claimant()
        workers = context.config.resume.workers
        if len(self._busy) > workers:
            return 0
        claimed = context.ledger.finals.claim(claimant, 2 * workers - len(self._busy), self._busy.copy())
        ready = {assessment.thread.id: assessment.ready for assessment in track(context, claimed, claimed=True)}
        for thread_id in claimed:
            self._busy.add(thread_id)
            self.has_run = True
            job = partial(self._job, claimant, thread_id, ready.get(thread_id, []))
            threading.Thread(target=job, name="final", daemon=True).start()
        return len(claimed)

    def renew_leases(self) -> None:
        if self._busy and time.monotonic() > self._renewed_at + LEASE.total_seconds() / 4:
            self._renewed_at = time.monotonic()
            self._context.ledger.finals.renew(self._context.claimant(), self._busy.copy())

    def _job(self, claimant: Claimant, thread_id: str, ready: list[Ready]) -> None:
        context, conclusion = self._context, Conclusion(thread_id)
        try:
            if group := self._next_group(ready):
                self._attempt(claimant, group, conclusion)
            for name, why in context.ledger.finals.conclude(claimant, conclusion).items():
                _log_halt(name, why)
        except Exception as error:  # the lease runs out, and the thread is tried again
            log.error("a final step was cut short", thread_id=thread_id, error=describe(error))
            context.troubles += 1
        finally:
            self._busy.discard(thread_id)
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
        context = self._context
        try:
            if isinstance(first := group[0].order, Refused):
                raise first
            with self._runner(first) as run:
                policies = [str(item.row.policy) for item in group]
                if run is None or context.stopping.is_set():
                    return
                if not (granted := context.ledger.finals.permit(claimant, conclusion.thread_id, policies)):
                    time.sleep(0.05)  # the claim and the permit disagree only for a moment; do not spin on it
                    return
                group, conclusion.policies = group[:granted], set(policies[:granted])
                result = run([item.order for item in group if isinstance(item.order, Order)])
        except Refused as refusal:
            result = Result(Outcome.REFUSED, refusal.reason, str(refusal))
        except DatabaseError as error:
            result = Result(Outcome.REFUSED, Attention.STUCK, str(error))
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
            with self.pool.borrow() as worker:
                yield worker.carry_out if worker else None

    def _conclude(self, group: list[Ready], result: Result, conclusion: Conclusion) -> None:
        """A success or a trip gets its audit row when the decision is settled; the rest get theirs here."""
        context, outcome = self._context, result.outcome
        conclusion.refund = bool(conclusion.policies) and outcome in (Outcome.REFUSED, Outcome.GONE, Outcome.BUSY)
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
