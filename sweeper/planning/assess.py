"""From a thread as the tables show it and as the ledger knows it, to what the ledger should say. No I/O.

Scans, due steps, `plan` and dry runs all come through here.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from sweeper.base.errors import describe
from sweeper.base.model import OPEN_STATES, AnswerEvidence, Cause, Key, Opaque, Order, Place, State, Thread, Wait
from sweeper.base.plain import one_line
from sweeper.decisions.audit import row_of
from sweeper.decisions.standing import is_being_replaced, standing_claim, state_of, state_of_unfinished, with_ledger
from sweeper.ledger.parsing import DAMAGED
from sweeper.ledger.records import Attempt, Decision, DecisionState, Record, Status, ThreadRow, WaitRow, unpack_order
from sweeper.ledger.reports import Ending
from sweeper.ledger.threads import Change
from sweeper.planning.attempt_rules import Ready
from sweeper.planning.endings import ENDS_WAIT, EndingWriter
from sweeper.planning.events import EventWriter
from sweeper.planning.planner import Assessment, Planner, without_setback
from sweeper.planning.timeline import stamp_of
from sweeper.policy.governing import facts_of, governing, shown_fields
from sweeper.policy.rules import Policy
from sweeper.policy.schema import Config
from sweeper.questions.facts import BadValue, Facts
from sweeper.sources.pending import UNREADABLE_ID

_NOTHING_DUE: dict[str, Any] = dict.fromkeys(("next_action", "next_at", "final_due", "answer_due"))
# What every assessment of a wait works out anew.
_UNPLANNED: dict[str, Any] = dict.fromkeys((*_NOTHING_DUE, "cause", "detail", "advice"))
_UNPLANNED |= {"recovering": False, "muted": False}
_UNSCHEDULED: dict[str, Any] = dict.fromkeys(("overdue_at", "deadline", "target_at"))
_NOTE_PATIENCE = timedelta(seconds=5)  # the guard keeps an overwritten question only when its run has ended


def assess(
    config: Config,
    status: Status,
    thread: Thread,
    record: Record,
    evidence: Mapping[Key, AnswerEvidence],
    claimed: bool = False,
    unseen: Mapping[Key, Thread] | None = None,
) -> Assessment:
    """`claimed` says that due final steps are about to run, so their orders and notices are written down.

    `unseen` has the questions of the guarded answers that no scan had seen.
    """
    if thread.fault and record.waits:
        return _set_aside(thread, record, replace(record.thread, fingerprint=""), Cause.NOT_SHOWN, thread.fault)
    try:
        return _Assessor(config, status, with_ledger(thread, record), record, claimed).assess(evidence, unseen or {})
    except Exception as error:  # one bad thread never stops a scan
        if not record.waits:  # there is no row to flag, so the caller has to report it
            raise
        return _set_aside(thread, record, record.thread, Cause.DAMAGED, f"{DAMAGED} ({describe(error)})")


def _set_aside(thread: Thread, record: Record, known: ThreadRow, cause: Cause, detail: str) -> Assessment:
    """The waits stay as they are known, with nothing due."""
    rows = [replace(row, **_UNPLANNED).flagged(cause, detail) for row in record.waits]
    return Assessment(thread, record, Change(replace(known, due=None), rows), rows)


class _Assessor:
    """Builds one `Assessment`, a wait at a time."""

    def __init__(self, config: Config, status: Status, thread: Thread, record: Record, claimed: bool) -> None:
        self.config, self.status, self.thread, self.record = config, status, thread, record
        self.now = status.now
        self._rows_at: dict[Place, list[WaitRow]] = defaultdict(list)
        for row in record.waits:
            self._rows_at[row.place].append(row)
        self.result = Assessment(thread, record, Change(record.thread))
        self.planner = Planner(config, status, self.result, claimed)
        self.endings = EndingWriter(config, self.result.change, self.result.endings, self.now)
        self.events = EventWriter(config, record.thread, self.result.change, self.now)

    def assess(self, evidence: Mapping[Key, AnswerEvidence], unseen: Mapping[Key, Thread]) -> Assessment:
        result, change = self.result, self.result.change
        before = {row.key: row for row in self.record.waits}
        waits = {wait.key: wait for wait in self.thread.waits_and_detached}
        rows = before | {row.key: row for row in self._after_dropped() if row.key in before}
        for key in {**before, **waits}:
            wait, old, decision = waits.get(key), before.get(key), self.record.decision(key)
            row = rows.get(key) or self._first_row(waits[key])
            if wait and row.cause == Cause.DAMAGED:
                row = replace(row, **_NOTHING_DUE)
            elif decision and decision.is_unfinished:
                row = self._unfinished(replace(row, policy=decision.policy))
                row = self._timeout(row, decision.order) if decision.by_timeout else self.planner.answer(row, decision)
            elif not wait and not decision and row.attempt and row.attempt.posted and row.attempt.order:
                row = self._timeout(self._unfinished(row), unpack_order(row.attempt.order))
            else:
                if decision and decision.has_order and not decision.settled:
                    self.endings.settle(row, decision)
                    row = replace(row, attempt=None, setback=None)
                elif not wait and self._has_ended(row):
                    by = decision or standing_claim(self.record, self.thread, key) or self._overtaken(key)
                    self.endings.close(row, by, self.thread, evidence.get(key, AnswerEvidence()))
                if not wait:  # it may only have changed its name, and has then ended under the old one
                    ending = self.endings.ended.get(key) or Ending(
                        *key, ended_at=self.now, outcome="", ending="unknown"
                    )
                    self.events.tell(row, False, None, decision, ending)
                    change.closed.append(key)
                    continue
                row = self._safely(wait, row, decision, is_new=old is None)
            if row.cause != Cause.DAMAGED:
                facts = facts_of(self.config, self.thread, wait) if wait else None
                row = self.events.tell(row, old is None, facts, decision, self.endings.ended.get(key))
            result.rows.append(row)
            self._keep_report_true(old, row, decision)
            if row != old or row.cause == Cause.DAMAGED:  # which may be so only in memory so far
                change.waits.append(row)
        for decision in (decision for decision in self.record.decisions if decision.key in unseen):
            self._unseen(decision, unseen[decision.key])
        change.thread = replace(
            self.record.thread,
            head=self.thread.head,
            fingerprint=self.thread.fingerprint,
            stamp=stamp_of(self.config, self.status),
            watched=self.thread.unsettled or bool(result.rows),
            due=min((moment for moment in result.wake if moment > self.now), default=None),
        )
        return result

    def _keep_report_true(self, old: WaitRow | None, row: WaitRow, decision: Decision | None) -> None:
        """A wait that stays in the ledger may have ended all the same, and may come to be open again."""
        was, wait = old.state if old else None, self.thread.wait(row.key)
        is_decided = decision.state not in ENDS_WAIT if decision else bool(old and wait and wait.state is State.STUCK)
        if row.state is State.STUCK and was is not State.STUCK and is_decided and not (wait and wait.in_doubt):
            self.endings.run_failed(row, decision)
        elif was not in (None, *OPEN_STATES) and row.state in OPEN_STATES:
            self.result.change.reopened.append(row.key)

    def _after_dropped(self) -> Iterator[WaitRow]:
        """Settle the decisions that were withdrawn or superseded. Gives their rows without what was theirs."""
        for decision in (decision for decision in self.record.dropped if not decision.settled):
            if not decision.has_order:  # the guard has audited it
                self.result.change.settled.append(decision.id)
                continue
            self.endings.settle(row := row_of(self.record, decision), decision)
            not_taken = row.attempt and row.attempt.not_taken
            yield replace(row, setback=None, attempt=Attempt(not_taken=not_taken) if not_taken else None)

    def _overtaken(self, key: Key) -> Decision | None:
        """It shows that the ledger has missed no timeout of this wait."""
        dropped = self.record.last_dropped(key)
        return dropped if dropped and dropped.state is DecisionState.SUPERSEDED else None

    def _first_row(self, wait: Wait) -> WaitRow:
        """The clock rule. A checkpoint's time may be that of an earlier question, or of an earlier try."""
        if twin := next((row for row in self._rows_at.get(wait.place, ()) if _is_same(row, wait)), None):
            return replace(twin, interrupt_id=wait.interrupt_id, ordinal=wait.ordinal, attempt=None, setback=None)
        if (decision := self.record.decision(wait.key)) and decision.is_guarded:
            return WaitRow(*wait.key, wait.place, wait.state, self._asked_at(wait, decision))
        since = min(wait.since, self.now) if wait.since_exact else self.now
        looked_for = not wait.place.is_breakpoint or wait.node in self.status.breakpoint_nodes
        if looked_for and self.status.complete_at:
            since = max(since, self.status.complete_at)
        return WaitRow(*wait.key, wait.place, wait.state, since, chain=self._chain)

    @cached_property
    def _chain(self) -> int:
        """A question that appears while a timeout's decision is unsettled was raised by that timeout's run."""
        unsettled = {d.key for d in self.record.decisions if d.by_timeout and not d.settled}
        unsettled |= {row.key for row in self.record.waits if row.attempt and row.attempt.posted and row.attempt.order}
        return max((row.chain + 1 for row in self.record.waits if row.key in unsettled), default=0)

    def _asked_at(self, wait: Wait, answer: Decision) -> datetime:
        """For a wait that is first seen with its answer. A task's later question began at its last answer."""
        times = [d.decided_at for d in self.record.decisions if d.place == wait.place and d.ordinal < wait.ordinal]
        scanned_at = self.status.complete_at
        times += [scanned_at] if scanned_at and scanned_at < answer.decided_at else []
        return min(max([wait.since, *times]), answer.decided_at)

    def _unseen(self, decision: Decision, past: Thread) -> None:
        if not past.waits:
            if self.thread.head and self.now < decision.decided_at + _NOTE_PATIENCE:
                self.result.wake.append(decision.decided_at + _NOTE_PATIENCE)
            else:
                self.endings.answered_unknown(decision)
            return
        (wait,) = past.waits
        row = WaitRow(*wait.key, wait.place, wait.state, self._asked_at(wait, decision), node=wait.node)
        facts, policy = facts_of(self.config, past, wait), None
        with suppress(BadValue):
            policy = governing(self.config, facts)
        row = self._described(row, facts, policy)
        if self._has_ended(row):
            self.endings.answered(row := self.planner.described(row, policy, facts) if policy else row, decision)
            self.events.tell(row, True, facts, decision, self.endings.ended[row.key])
        else:
            self.result.change.settled.append(decision.id)

    def _described(self, row: WaitRow, facts: Facts, policy: Policy | None) -> WaitRow:
        return replace(
            row,
            type=None if facts.type is None else one_line(facts.type),
            policy=policy.name if policy else None,
            policy_version=self.config.versions[policy.name] if policy else None,
            fields=row.fields if facts.known_type else shown_fields(policy, facts) if policy else {},
        )

    def _has_ended(self, row: WaitRow) -> bool:
        """False if it has only changed its name, or is a breakpoint that no policy looks for any more."""
        if row.place.is_breakpoint and row.node not in self.config.breakpoints:
            return False
        return row.interrupt_id != UNREADABLE_ID and not any(_is_same(row, wait) for wait in self.thread.waits)

    def _unfinished(self, row: WaitRow) -> WaitRow:
        state, cause, detail, _, advice = state_of_unfinished(row)
        return replace(row, **{**_UNPLANNED, "recovering": True}, state=state).flagged(cause, detail, advice)

    def _timeout(self, row: WaitRow, order: Order) -> WaitRow:
        """For one that is decided, and has to be finished."""
        setback, hold = row.setback, self.record.thread.hold_until
        times = [min(row.deadline or row.since, self.now), hold, setback.retry_at if setback else None]
        row = replace(row, final_due=(due := max(filter(None, times))))
        if due <= self.now:
            self.result.ready.append(Ready(row, (replace(order, repeatable=self.config.repeatable(order.graph)),)))
        return row

    def _safely(self, wait: Wait, row: WaitRow, decision: Decision | None, is_new: bool) -> WaitRow:
        row = replace(row, **_UNPLANNED, state=wait.state, node=wait.node and one_line(wait.node))
        try:
            return self._open(wait, row, decision, is_new)
        except Exception as error:  # what the agent has stored is at fault, so the next change may cure it
            return row.flagged(Cause.UNREADABLE, f"cannot be assessed: {describe(error)}")

    def _open(self, wait: Wait, row: WaitRow, decision: Decision | None, is_new: bool) -> WaitRow:
        facts = facts_of(self.config, self.thread, wait)
        is_detached = self.thread.wait(wait.key) is None
        try:
            policy, doubt = governing(self.config, facts), None
        except BadValue as error:
            policy, doubt = None, str(error)
        if is_detached and facts.type is None:  # only the ledger remembers the question
            facts, policy = replace(facts, known_type=row.type), self.config.by_name.get(row.policy or "")
        before, row = row, self._described(row, facts, policy)
        row = row if row.policy_version == before.policy_version else without_setback(row)
        row = replace(row, assigned_at=self.now) if row.policy != before.policy and not is_new else row
        state, cause, detail, stuck_at, advice = state_of(self.thread, wait, self.record, self.now)
        if decision or not wait.is_open or is_being_replaced(self.record, self.thread, wait.key, self.now):
            self.result.wake += [stuck_at] if stuck_at else []
            if not decision and isinstance(wait.payload, Opaque):
                row = replace(row, **_UNSCHEDULED)
            elif is_new and policy:
                row = self.planner.described(row, policy, facts)
            row = replace(row, next_at=stuck_at)
        elif policy is None:
            row = replace(row, **_UNSCHEDULED, setback=None, assignees=()).flagged(doubt and Cause.BAD_VALUE, doubt)
        else:
            row = self.planner.governed(row, policy, facts, is_edited=row.policy_version != before.policy_version)
        if not decision and (unread := self.planner.unread_answer(row)):
            row = row.flagged(Cause.ANSWER_WITHDRAWN, unread)
        row = row.flagged(cause, detail, advice) if detail else row
        return row if row.state is state else replace(row, state=state)


def _is_same(row: WaitRow, wait: Wait) -> bool:
    """One question under two ids: it has become readable or unreadable, or its id changes at every run."""
    hidden = UNREADABLE_ID in (row.interrupt_id[: len(UNREADABLE_ID)], wait.interrupt_id[: len(UNREADABLE_ID)])
    return not row.place.is_breakpoint and row.place == wait.place and (hidden or row.ordinal == wait.ordinal)
