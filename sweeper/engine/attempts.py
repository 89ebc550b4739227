"""One attempt at a leased thread's final steps: get a permit, carry the orders out, and say how it went."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from sweeper.engine.assess import Ready
from sweeper.engine.context import Context
from sweeper.errors import DatabaseError, Refused
from sweeper.ledger.finals import Conclusion
from sweeper.ledger.records import Setback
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


def log_halt(policy: str, why: str) -> None:
    log.error("halted", policy=policy, detail=f"{why}; `sweeper unpause` starts it again")


class Attempts:
    """Under the configuration of the moment. After a reload, those that have not begun do nothing."""

    def __init__(self, context: Context, pool: Pool) -> None:
        self._context, self._pool = context, pool
        self._config, self.claimant = context.config, context.claimant()

    def make(self, thread_id: str, ready: list[Ready]) -> Conclusion:
        conclusion = Conclusion([thread_id])
        if group := self._next_group(ready):
            self._attempt(group, conclusion)
        return conclusion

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

    def _attempt(self, group: list[Ready], conclusion: Conclusion) -> None:
        context, permit = self._context, None
        try:
            if isinstance(first := group[0].order, Refused):
                raise first
            with self._runner(first) as run:
                policies = [str(item.row.policy) for item in group]
                if run is None or context.stopping.is_set() or context.config is not self._config:
                    return
                if not (permit := context.ledger.finals.permit(self.claimant, first.thread_id, policies)):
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
            log_halt(name, str(result.detail))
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
