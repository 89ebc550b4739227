"""Answering a wait. Worker processes and the HTTP receiver both go through `carry_out`.

1. Lock the thread, and finish any unfinished decision of ours first.
2. Read the waits again. Stop if they are gone, answered, in flight or failed.
3. Check the graph and the answers.
4. Commit a decision for each wait. The first writer wins.
5. Resume by id.
6. Read the tables again: only a question that is gone counts as success.

A crash after step 4 leaves the decision `running`, and whoever locks the thread next finishes it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

import psycopg

from sweeper.errors import DatabaseError, Refused, describe
from sweeper.ledger import Ledger
from sweeper.ledger.decisions import Lock
from sweeper.ledger.records import Decision
from sweeper.model import ABANDONED_AFTER, Attention, Fate, Order, Outcome, Result, State, Thread
from sweeper.policy.answers import check_answer
from sweeper.resume.agent import Agent
from sweeper.resume.deciding import decide, trip, undecided
from sweeper.resume.nodes import forbidden_route
from sweeper.resume.run import Moved, Options, Run

_WRONG_CALL = "; if some of the graph is only sync or only async, set its `call` to `invoke` or `ainvoke`"


@dataclass(frozen=True)
class Protocol:
    ledger: Ledger
    agent: Agent
    options: Callable[[Thread], Options]
    lock_for: timedelta

    def carry_out(self, orders: Sequence[Order]) -> Result:
        """Orders of one kind, for one thread, in one run of its graph. Safe to repeat."""
        try:
            with self.ledger.decisions.lock(orders[0].thread_id, self.lock_for) as lock:
                if not lock.held:
                    return Result(Outcome.BUSY, detail="another run has the thread")
                if unfinished := lock.record.unfinished:
                    result = self._recover(unfinished)
                    asked = {order.key for order in orders} & {decision.key for decision in unfinished}
                    return result if asked else Result(Outcome.BUSY, detail="an earlier decision came first")
                return self._answer(lock, orders)
        except Refused as refusal:
            return Result(Outcome.REFUSED, refusal.reason, str(refusal))
        except Moved:
            return Result(Outcome.BUSY, detail="the thread moved on")
        except DatabaseError as error:
            return Result(Outcome.REFUSED, Attention.STUCK, str(error))

    def _answer(self, lock: Lock, orders: Sequence[Order]) -> Result:
        earlier = [lock.record.decision(order.key) for order in orders]
        if all(decision and decision.by_timeout and decision.state == "done" for decision in earlier):
            return Result(Outcome.DONE)
        run = Run(self.agent, orders, self.options)
        thread = run.thread
        if not (remaining := undecided(lock, thread, orders)):
            return Result(Outcome.GONE)
        if len(remaining) < len(orders):  # the others' `update` and `never_run` no longer apply
            return self._answer(lock, remaining)
        if not orders[0].close:
            _check_questions(lock, thread, orders)
        run.check()
        recent = thread.active_at is not None and lock.now < thread.active_at + ABANDONED_AFTER
        in_flight = any(wait.state is State.IN_FLIGHT for wait in thread.waits)
        if in_flight or (recent and run.survey.unstarted and not orders[0].close):
            return Result(Outcome.BUSY, detail="another branch of the thread may still be running")
        if not (decisions := decide(self.ledger, lock, thread, orders, "running")):
            return Result(Outcome.BUSY, detail="somebody else decided first")
        return self._run(run, decisions, orders, first=True)

    def _recover(self, decisions: list[Decision]) -> Result:
        run = Run(self.agent, [decision.order for decision in decisions], self.options)
        thread, closing = run.thread, decisions[0].order.close
        fates = self.agent.tables.fates([(decision.key, decision.place) for decision in decisions])
        if lost := [d for d in decisions if not closing and _went_to_another(d, thread, fates[d.key])]:
            self.ledger.decisions.finish([d.key for d in lost], "superseded", "somebody answered without the guard")
            return self._recover(rest) if (rest := [d for d in decisions if d not in lost]) else Result(Outcome.GONE)
        if node := self._forbidden_route(decisions, thread):
            return trip(self.ledger, decisions, thread, node)
        own = [wait for decision in decisions if (wait := thread.wait(decision.key))]
        if any(wait.state is State.IN_FLIGHT for wait in own):
            return Result(Outcome.BUSY, Attention.STUCK, "an answer given without the guard is in flight")
        survey = run.survey
        if closing:
            unfinished = bool(own or (survey.tasks and thread.was_edited))
        else:
            answered_since = any(wait.state in (State.STUCK, State.IN_FLIGHT) for wait in thread.waits)
            taken_over = answered_since or any(fate.restarted for fate in fates.values())
            unfinished = bool(own) or (run.is_half_done() and not taken_over)
        if not unfinished:
            self.ledger.decisions.finish([d.key for d in decisions], "done")
            return Result(Outcome.DONE)
        if decisions[0].attempts >= decisions[0].order.max_attempts:
            raise Refused(Attention.STUCK, f"gave up after {decisions[0].attempts} attempts; `release` tries again")
        self.ledger.decisions.count_attempt([d.key for d in decisions])
        # A question whose answer is stored must not get it again: it would go to the next one.
        open_keys = {wait.key for wait in own if wait.state is State.WAITING}
        return self._run(run, decisions, [d.order for d in decisions if d.key in open_keys], first=False)

    def _run(self, run: Run, decisions: list[Decision], orders: Sequence[Order], first: bool) -> Result:
        keys = [decision.key for decision in decisions]
        failure: BaseException | None = None
        try:
            if decisions[0].order.close:
                run.close(again=not first)
            else:
                run.resume(orders, again=not first)
        except (Exception, SystemExit) as error:
            failure = error
        if failure and first and not run.has_begun:
            self.ledger.decisions.withdraw(keys)
        if isinstance(failure, Moved):
            raise failure
        (after,) = self.agent.tables.read([run.thread.id])
        if node := run.tripped or self._forbidden_route(decisions, after):
            return trip(self.ledger, decisions, after, node)
        if isinstance(failure, psycopg.OperationalError):
            return Result(Outcome.REFUSED, Attention.STUCK, f"a database went away: {describe(failure)}")
        if failure:
            wrong_call = isinstance(failure, RuntimeError) and "async" in str(failure).lower()
            hint = _WRONG_CALL if wrong_call else ""
            return Result(Outcome.FAILED, Attention.STUCK, f"the run raised {describe(failure)}{hint}")
        asked = {(decision.place, decision.ordinal) for decision in decisions}
        if any((wait.place, wait.ordinal) in asked for wait in after.waits):
            return Result(Outcome.FAILED, Attention.STUCK, "the graph ran, but the question is still open")
        self.ledger.decisions.finish(keys, "done")
        return Result(Outcome.DONE)

    def _forbidden_route(self, decisions: list[Decision], thread: Thread) -> str | None:
        return forbidden_route(self.agent.graph, thread, [(d.order, d.place) for d in decisions])


def _check_questions(lock: Lock, thread: Thread, orders: Sequence[Order]) -> None:
    if any(d.state == "tripped" and d.head == thread.head for d in lock.record.decisions):
        raise Refused(Attention.STUCK, "an earlier timeout tripped never_run here, and a resume would release it")
    if any(wait.state is State.STUCK for wait in thread.waits):
        raise Refused(Attention.TASK_FAILED, "another answer on this thread failed, and a resume would repeat it")
    for order in orders:
        wait = thread.wait(order.key)
        assert wait is not None
        if wait.state is State.PAUSED:
            raise Refused(Attention.BAD_ANSWER, "a breakpoint is never resumed")
        check_answer(order.action, order.answer, wait)


def _went_to_another(decision: Decision, thread: Thread, fate: Fate) -> bool:
    if fate.stored:
        return fate.stored != (decision.order.answer,)
    return thread.wait(decision.key) is None and not (fate.answered and thread.head)
