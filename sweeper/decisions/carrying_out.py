"""Carry orders out on a graph in this process, which is a worker or the agent's own service.

1. Lock the thread, and finish any unfinished decision of ours first.
2. Read the waits again. Stop if they are gone, answered, in flight or failed.
3. Check the graph and the answers.
4. Commit a decision for each wait. The first writer wins. A person's answer has its decision already.
5. Resume by id, in a provisional run that stores nothing until the node has taken the answer.
6. Read the tables again: only a question that is gone counts as success.

A timeout whose run stored nothing takes its decision back, so that a person can still answer. A person's decision
stands, unless it is certain that no node can read it. A crash after step 4 leaves the decision `RUNNING`, and whoever
locks the thread next finishes it.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta

from sweeper.base.errors import Busy, DatabaseError, ReadOnly, Refused
from sweeper.base.model import ALL_NODES, Cause, Key, Order, Outcome, Result, State, Thread
from sweeper.decisions import transitions
from sweeper.decisions.recovery import Recovery
from sweeper.decisions.sealing import unsealed_order
from sweeper.decisions.standing import undecided, with_ledger
from sweeper.graph.handle import GraphHandle
from sweeper.graph.node_blocker import Host
from sweeper.graph.options import Options
from sweeper.graph.run import Run, result_of
from sweeper.ledger import Ledger
from sweeper.ledger.decisions import Lock
from sweeper.ledger.records import Decision, pack_order

_ROLLED_BACK = "its run was rolled back on the server, so nodes that may have run are not started again"
_AFTER_A_ROLLBACK = (
    "Check what that run has done. `sweeper retry THREAD` runs all that follows the question a second time. Otherwise "
    "give the decision up, and send the thread new input."
)


@dataclass(frozen=True)
class LocalRunner:
    """The `Runner` for a graph that is in this process."""

    ledger: Ledger
    handle: GraphHandle
    options: Callable[[Thread], Options]
    lock_for: timedelta
    on_progress: Callable[[], None] = lambda: None
    is_stopping: Callable[[], bool] = lambda: False
    may_roll_back: bool = False  # a server may delete the checkpoints of a run that has been stopped

    def carry_out(self, orders: Sequence[Order]) -> Result:
        try:
            with self.ledger.decisions.lock(orders[0].thread_id, self.lock_for) as lock:
                if not lock.held:
                    raise Busy("another run has the thread")
                if orders[0].closed_by and not all(decision.by_operator for decision in lock.record.unfinished):
                    return Result(Outcome.GONE)  # to finish that decision would run nodes
                if unfinished := lock.record.begun:
                    if unfinished[0].order.graph != orders[0].graph:
                        raise Busy("an earlier decision, for another graph, is yet to be finished")
                    result = self._recover(lock, unfinished, orders[0])
                    is_ours = {order.key for order in orders} & {decision.key for decision in unfinished}
                    return result if is_ours else Result(Outcome.BUSY, detail="an earlier decision came first")
                if lock.record.unfinished and not orders[0].person:
                    raise Busy("a person's answer on this thread comes first")
                return self._answer(lock, orders)
        except Exception as error:
            return result_of(error)

    def _prepare(self, orders: Sequence[Order]) -> Run:
        run = Run(self.handle, orders, self.options)
        if not run.thread.is_writable:
            raise ReadOnly
        return run

    def _answer(self, lock: Lock, orders: Sequence[Order]) -> Result:
        own = [decision for order in orders for decision in lock.record.decisions if decision.is_of(order)]
        if sum(decision.is_carried_out for decision in own) == len(orders):
            return Result(Outcome.DONE)
        queued = [decision for decision in own if decision.awaits_run]
        if orders[0].person and not queued:  # an operator has given it up
            return Result(Outcome.GONE)
        run = self._prepare(orders)
        thread = with_ledger(run.thread, lock.record)
        if not (remaining := undecided(lock, thread, orders)):
            transitions.supersede(self.ledger, queued, transitions.MOVED_ON)
            return Result(Outcome.GONE)
        if len(remaining) < len(orders):  # the others' `update` and `never_run` no longer apply
            return self._answer(lock, remaining)
        if not orders[0].close and (barred := _earlier_outcome(lock, thread, orders)):
            return barred
        run.check()
        run.check_clock()
        run.check_is_quiet(lock.now)
        self._check_repeats(lock, run, orders)
        if queued:
            decision = replace(queued[0], packed_order=pack_order(orders[0]), run_id=orders[0].run_id)
            decisions = transitions.start(self.ledger, [decision], thread.head)
        else:
            decisions = transitions.begin_timeout(self.ledger, lock, thread, orders)
        if not decisions:
            raise Busy("somebody else decided first")
        return self._run(lock, run, decisions, unanswered=decisions, again=False)

    def _recover(self, lock: Lock, decisions: list[Decision], given: Order) -> Result:
        orders = [replace(decision.order, repeatable=given.repeatable, run_id=given.run_id) for decision in decisions]
        run = self._prepare(orders)
        thread = run.thread
        recovery = Recovery(self.ledger, self.handle, thread, decisions, run.end_tripped)
        if recovery.running != decisions:
            rest = recovery.running
            return self._recover(lock, rest, given) if rest else recovery.tripped or Result(Outcome.GONE)
        own = [wait for decision in decisions if (wait := thread.wait(decision.key))]
        if any(wait.state is State.IN_FLIGHT for wait in own):
            raise Busy("an answer given without the guard is in flight", Cause.AGENT_FAILED)
        # A question whose answer is stored must not get it again: it would go to the next one.
        unanswered = {wait.key for wait in own if wait.is_open}
        try:
            if not recovery.needs_another_run(run.is_half_done):
                transitions.finish(self.ledger, decisions)
                return Result(Outcome.DONE)
            self._check_repeats(lock, run, orders)
            if decisions[0].attempts >= decisions[0].order.max_attempts:
                raise Refused(Cause.STUCK, f"gave up after {decisions[0].attempts} attempts")
        except Refused:
            transitions.take_back(self.ledger, [decision for decision in decisions if decision.key in unanswered])
            raise
        run.check_clock()
        retried = transitions.retry(self.ledger, [replace(decision, run_id=given.run_id) for decision in decisions])
        if len(retried) < len(decisions):
            raise Busy("the earlier run has ended after all")
        return self._run(lock, run, retried, [d for d in retried if d.key in unanswered], again=True)

    def _check_repeats(self, lock: Lock, run: Run, orders: Sequence[Order]) -> None:
        """Leave to repeat is good for one run."""
        attempts = {o.key: row.attempt for o in orders if (row := lock.record.row(o.key)) and row.attempt}
        if any(a.was_rolled_back(run.thread) for a in attempts.values()) and not orders[0].may_repeat(ALL_NODES):
            raise Refused(Cause.UNFINISHED, _ROLLED_BACK, _AFTER_A_ROLLBACK)
        if any(attempt.may_repeat for attempt in attempts.values()):
            self.ledger.finals.note_attempt(list(attempts), may_repeat=False, has_begun=False)
        else:
            run.check_repeats([key for key, attempt in attempts.items() if attempt.has_begun], orders[0])

    def _run(self, lock: Lock, run: Run, decisions: list[Decision], unanswered: list[Decision], again: bool) -> Result:
        run.host = _Tenure(self, lock, decisions)
        places = {decision.key: decision.place for decision in decisions}
        orders = [unsealed_order(decision.order, self.handle.decoder.unseal) for decision in unanswered]
        result = run.carry_out(places, orders, again=again)
        is_unsure = self.may_roll_back and (self.is_stopping() or result.outcome is not Outcome.DONE)
        if is_unsure and (newest := run.newest_checkpoint):
            self.ledger.finals.note_attempt(list(places), checkpoint=newest)
        if is_unsure and result.outcome is Outcome.DONE:
            raise Busy("its run was cancelled as it ended, and the next attempt looks whether it was rolled back")
        if run.was_stopped:
            self.ledger.finals.note_attempt(list(places), may_repeat=True)
        elif result.outcome is Outcome.TRIPPED:
            transitions.trip(self.ledger, decisions, run.thread_after.head, result)
        elif result.outcome is Outcome.DONE:
            transitions.finish(self.ledger, decisions)
        elif not run.has_stored:
            not_taken = result.detail if result.cause == Cause.NOT_TAKEN else None
            # The run that this one took over from may have been alive, and have stored its answer meanwhile.
            still_open = [decision for decision in unanswered if not again or run.thread_after.wait(decision.key)]
            is_unread, went_past = run.cannot_be_read and not again, None if run.met_a_change else not_taken
            if decisions[0].by_timeout:
                transitions.take_back(self.ledger, still_open, not_taken)
            elif is_unread and transitions.withdraw(self.ledger, still_open, detail=result.detail, not_taken=went_past):
                return replace(result, outcome=Outcome.GONE, cause=None)
            else:
                transitions.fail(self.ledger, still_open)
        return result


@dataclass
class _Tenure(Host):
    """A run's right to its decisions. If it loses the lock, others take it for dead, and may run them again."""

    runner: LocalRunner
    lock: Lock
    decisions: list[Decision]
    renewed_at: float = field(default_factory=time.monotonic)

    def confirm(self) -> bool:
        """Counting an attempt stops others from taking the decisions back."""
        if not self.lock.is_lost():
            return True
        with suppress(DatabaseError):
            if len(retried := transitions.retry(self.runner.ledger, self.decisions)) == len(self.decisions):
                self.decisions = retried
                return True
        return False

    def before_handover(self, key: Key) -> None:
        """It is noted even of a repeatable node, which may no longer be one when the run is taken up again."""
        self.runner.ledger.finals.note_attempt([key], has_begun=True)

    def before_write(self) -> None:
        """Once another run has the decisions, a write of this one would fork the thread and repeat its questions."""
        self.runner.on_progress()
        if not self.lock.is_lost():
            if time.monotonic() > self.renewed_at + 1:
                self.renewed_at = time.monotonic()
                self.lock.renew()
            return
        with suppress(DatabaseError):
            record = self.runner.ledger.threads.record(self.decisions[0].thread_id)
            if not {*map(_progress, self.decisions)} <= {*map(_progress, record.decisions)}:
                raise Busy("the run lost the thread's lock, and another has taken its place")

    def is_stopping(self) -> bool:
        return self.runner.is_stopping()


def _progress(decision: Decision) -> object:
    return decision.id, decision.state, decision.attempts


def _earlier_outcome(lock: Lock, thread: Thread, orders: Sequence[Order]) -> Result | None:
    """Stop here if an earlier answer tripped, or ran a node past its question. Any resume would do that again."""
    if any(decision.bars(thread.head) for decision in lock.record.decisions):
        raise Refused(Cause.STUCK, "an earlier answer tripped never_run here, and a resume would release it")
    marked = {row.key: row.attempt.not_taken for row in lock.record.waits if row.attempt and thread.wait(row.key)}
    if own := next(filter(None, (marked.get(order.key) for order in orders)), None):  # the daemon never got that result
        return Result(Outcome.FAILED, Cause.NOT_TAKEN, own)
    if other := next(filter(None, marked.values()), None):
        raise Refused(Cause.NOT_TAKEN, f"when another question of this thread was given its answer, {other}")
    return None
