"""Resuming over HTTP: the daemon's side.

`handle_resume` locks the thread and commits the decision. A user's own route may do neither, so a route's word is
never enough: the tables are read before every attempt and after it.
"""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sweeper.base import signing
from sweeper.base.errors import Unreachable
from sweeper.base.model import Cause, Order, Outcome, Result, Thread
from sweeper.base.outbound import Outbound
from sweeper.decisions import transitions
from sweeper.decisions.resume_message import STATUS, encode, heard
from sweeper.decisions.standing import standing_claim, with_ledger
from sweeper.ledger import Ledger
from sweeper.ledger.records import DecisionState, Record, WaitRow
from sweeper.policy.schema import Config
from sweeper.runners import Runner
from sweeper.sources import Reader

PATIENCE = 15.0  # seconds for which a route that has said yes may take to write it down


@dataclass(frozen=True)
class RouteRunner(Runner):
    """Asks the agent's service to carry orders out."""

    config: Config
    ledger: Ledger
    reader: Reader
    http: Outbound

    def carry_out(self, orders: Sequence[Order]) -> Result:
        """One request for each wait, until one does not succeed. They share one deadline."""
        results: list[Result] = []
        timeout = self.config.step_limit(orders[0].graph).total_seconds()
        deadline = time.monotonic() + timeout
        for order in orders:
            if results and deadline - time.monotonic() < timeout / 2:  # the rest get an attempt of their own
                break
            results.append(result := self._one(order, deadline))
            if result.outcome not in (Outcome.DONE, Outcome.GONE):
                return result
        return Result(Outcome.DONE) if Result(Outcome.DONE) in results else Result(Outcome.GONE)

    def _one(self, order: Order, deadline: float) -> Result:
        if known := self._look(order):
            return known
        self.ledger.finals.mark_posted(order, "sent")
        result = self._post(order, deadline - time.monotonic())
        if result.outcome is Outcome.DONE:
            self.ledger.finals.mark_posted(order, "taken")
        deadline = min(deadline, time.monotonic() + PATIENCE)
        while not (known := self._look(order)) and result.outcome is Outcome.DONE:
            if time.monotonic() > deadline:
                return Result(Outcome.FAILED, Cause.STUCK, "the graph's URL said yes, but the question is still open")
            time.sleep(0.2)
        if not known and result.outcome is Outcome.GONE:
            return Result(Outcome.BUSY, Cause.STUCK, "the graph's URL says that it is decided, but it is still open")
        return known or result

    def _look(self, order: Order) -> Result | None:
        """What the ledger and the tables say, if they settle the matter."""
        (thread,) = self.reader.read([order.thread_id], order.interrupt_before)
        status, (record,) = self.ledger.threads.read([order.thread_id])
        thread = with_ledger(thread, record)
        decision = record.decision(order.key)
        if not (decision and decision.is_of(order)):
            if decision or order.person or standing_claim(record, thread, order.key):
                return Result(Outcome.GONE)
        else:
            if decision.state is DecisionState.TRIPPED:
                return Result(Outcome.TRIPPED, Cause.TRIPPED, decision.detail)
            if not decision.is_unfinished:
                return Result(Outcome.DONE)
            if not decision.awaits_run:  # a route of the user's own leaves a person's answer queued
                return None
        if wait := thread.wait_or_detached(order.key) if order.close else thread.wait(order.key):
            if wait.is_open and not thread.is_in_doubt and (not wait.failed or order.close):
                return None
            return Result(Outcome.BUSY, Cause.AGENT_FAILED, "an answer has reached it, and its run has not ended")
        return self._confirm(record, order, thread, status.now)

    def _confirm(self, record: Record, order: Order, thread: Thread, now: datetime) -> Result:
        """The question is gone, and the route has recorded no decision."""
        row = record.row(order.key)
        queued = [decision for decision in record.decisions if decision.awaits_run and decision.is_of(order)]
        if not (row and self._was_ours(row, order, thread)):
            self.ledger.finals.mark_posted(order, None)
            transitions.supersede(self.ledger, queued, transitions.MOVED_ON)
            return Result(Outcome.GONE)
        if queued:
            transitions.finish(self.ledger, queued)
        else:
            transitions.record_taken(self.ledger, order, row.place, now)
        return Result(Outcome.DONE)

    def _was_ours(self, row: WaitRow, order: Order, thread: Thread) -> bool:
        """It was if we posted it and the stored answer is ours or, where none is stored, if the route said yes."""
        if not (row.attempt and row.attempt.posted):
            return False
        evidence = self.reader.evidence([(row.key, row.place)])[row.key]
        taken = row.attempt.posted == "taken" and bool(thread.head) and (evidence.answered or order.close)
        return evidence.stored == (order.answer,) if evidence.stored else taken

    def _post(self, order: Order, seconds: float) -> Result:
        graph, body = self.config.graphs[str(order.graph)], encode(order)
        assert graph.url and graph.secret
        identity = [*order.key, order.given_at] if order.person else order.key  # a new answer is a new message
        message_id = "msg_" + hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]
        headers = signing.headers(message_id, body, graph.secret.get_secret_value())
        try:
            reply = self.http.post(graph.url.get_secret_value(), body, headers, max(seconds, 0.1), read=True)
        except Unreachable as error:
            return Result(Outcome.REFUSED, Cause.UNREACHABLE, f"the graph's URL did not answer: {error}")
        if reply.is_success or reply.status == STATUS[Outcome.GONE]:
            return Result(Outcome.DONE if reply.is_success else Outcome.GONE)
        try:
            said = json.loads(reply.body)
            if STATUS[(result := heard(said)).outcome] == reply.status and "attention" in said:
                # `handle_resume` records its own decisions, so a later answer must not be taken for this request's.
                self.ledger.finals.mark_posted(order, None)
                return result
        except (ValueError, KeyError, TypeError):
            pass
        outcome = Outcome.FAILED if reply.status == STATUS[Outcome.FAILED] else Outcome.REFUSED
        advice = "Check the graph's `url` and `secret`." if reply.status < 500 else None
        return Result(outcome, Cause.STUCK, f"the graph's URL answered {reply.status}", advice)
