"""An operator closes threads. Each goes as after an `expire`, with the same lock and checks, and no node runs."""

import uuid
from collections.abc import Collection, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from sweeper.base.causes import with_advice
from sweeper.base.errors import Refused
from sweeper.base.model import Cause, Key, Order, Outcome, Wait
from sweeper.decisions.standing import COPIED, approved_work
from sweeper.engine.context import Context
from sweeper.engine.tracking import track, track_many
from sweeper.ledger.records import Status
from sweeper.planning.attempt_rules import Ready, on_first_fit
from sweeper.planning.planner import Assessment
from sweeper.planning.timeline import UNGUARDED, lacks_guard
from sweeper.policy.governing import facts_of
from sweeper.policy.orders import on_each_graph
from sweeper.questions.shapes import NOT_RUN
from sweeper.runners.choice import Runners

BATCH = 50  # threads
_CHANGED = "it was answered or has changed since it was listed"


class BulkClosing:
    """Making one loads the graphs, and raises `ConfigError` if that fails."""

    def __init__(self, context: Context, operator: str, reason: str) -> None:
        self._context, self._config, self._operator, self._reason = context, context.config, operator, reason
        self.closed: list[str] = []  # also those that an interrupted `run` has not given
        self._runners = Runners(context.config, context.ledger, context.source, context.http)
        for mark in (mark for notes in self._runners.notes for mark in notes.guards):
            context.ledger.decisions.note_guard(mark)

    def run(self, chosen: Mapping[str, Collection[Key]]) -> Generator[tuple[str, str | None], None, None]:
        """Gives each thread with the reason why it was left, if it was. `chosen` has the waits that were confirmed."""
        context, ids = self._context, list(chosen)
        for batch in (ids[start : start + BATCH] for start in range(0, len(ids), BATCH)):
            status, pool = context.ledger.threads.status(), ThreadPoolExecutor(self._config.resume.workers, "close")
            try:
                jobs = {
                    a.thread.id: pool.submit(self._close, a, status, chosen[a.thread.id]) for a in track(context, batch)
                }
                yield from ((name, jobs[name].result() if name in jobs else _CHANGED) for name in batch)
            finally:
                pool.shutdown(cancel_futures=True)

    def _close(self, assessment: Assessment, status: Status, chosen: Collection[Key]) -> str | None:
        try:
            if isinstance(group := self._group(assessment, status, chosen), str):
                return group
            assert not isinstance(group[0].orders, Refused)
            with self._runners.reserve(group[0].orders) as runners:
                assert runners
                result = on_first_fit(
                    group, lambda o: runners[o[0].graph].carry_out(o), lambda o: runners[o[0].graph].check(o)
                )
        except Refused as refusal:
            return with_advice(refusal.cause, str(refusal), refusal.advice)
        if result.outcome is Outcome.DONE:
            self.closed.append(assessment.thread.id)
            track_many(self._context, [assessment.thread.id])  # which writes the audit
            return None
        return _CHANGED if result.outcome is Outcome.GONE else with_advice(result.cause, result.detail, result.advice)

    def _group(self, assessment: Assessment, status: Status, chosen: Collection[Key]) -> list[Ready] | str:
        """A text says why the thread is left alone. Raises `Refused`."""
        thread, record, rows = assessment.thread, assessment.record, {row.key: row for row in assessment.rows}
        if begun := [decision for decision in record.unfinished if decision.by_operator and decision.key in rows]:
            return [Ready(rows[decision.key], (decision.order,)) for decision in begun]
        waits = thread.waits_and_detached
        if not any(wait.key in chosen for wait in waits):
            return _CHANGED
        if any(wait.key not in chosen for wait in waits):
            return "it has another wait, which the filters did not select"
        if record.unfinished or any(record.decision(wait.key) or not wait.is_open for wait in waits):
            return "it has been decided, or its question cannot be read; `sweeper explain` says more"
        if record.is_held(status.now):
            return "it is on hold"
        if refusal := Refused(Cause.COPIED, COPIED) if thread.is_in_doubt else approved_work(thread, record):
            raise refusal
        policy = next(filter(None, (self._config.by_name.get(rows[wait.key].policy or "") for wait in waits)), None)
        if not self._config.graphs_of(policy):
            return "it is not known which graph is its own; give it a policy that has `graph:`"
        if any(lacks_guard(self._config, policy, status, thread, wait) for wait in waits):
            raise Refused(Cause.UNGUARDED, UNGUARDED)
        run_id = str(uuid.uuid4())
        orders = (replace(self._order(wait, rows[wait.key].policy), run_id=run_id) for wait in waits)
        return [
            Ready(rows[wait.key], on_each_graph(self._config, policy, facts_of(self._config, thread, wait), order))
            for wait, order in zip(waits, orders, strict=True)
        ]

    def _order(self, wait: Wait, policy: str | None) -> Order:
        order = Order(*wait.key, "expire", policy or "", close=True, tool_replies={"messages": NOT_RUN})
        return replace(order, closed_by=self._operator, reason=self._reason)

    def close(self) -> None:
        self._runners.close()
