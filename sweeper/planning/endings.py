"""How a wait ended: its audit row, its ending, its last notices and what the metrics count. No I/O."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from sweeper.base.model import ENDINGS, AnswerEvidence, Key, Thread
from sweeper.decisions import audit
from sweeper.ledger.records import RESTORED, Claim, Decision, DecisionState, WaitRow
from sweeper.ledger.reports import Ending
from sweeper.ledger.threads import Change
from sweeper.notify.compose import Subject
from sweeper.policy.schedule import History, Plan
from sweeper.policy.schema import Config

ENDS_WAIT = (DecisionState.TAKEN, DecisionState.TRIPPED)


class Counted(NamedTuple):
    """What the metrics count of a wait that has ended."""

    policy: str | None
    verdict: str  # as reports have it
    outcome: str
    seconds: float | None
    lateness: float | None = None


class EndingWriter:
    """Adds what has to be written about one thread's ended waits to its change."""

    def __init__(self, config: Config, change: Change, counted: list[Counted], now: datetime) -> None:
        self._config, self._change, self._counted, self._now = config, change, counted, now
        self.ended: dict[Key, Ending] = {}  # without those whose runs are stuck

    def settle(self, row: WaitRow, decision: Decision) -> None:
        """An order is over. Its notices tell of a timeout that was taken, or of a person's decision that was not."""
        change, now, at = self._change, self._now, decision.decided_at
        change.settled.append(decision.id)
        if decision.is_cut_short or not decision.released_by:  # `release` has audited one that it has withdrawn
            change.audit.append(audit.order_ended(row, decision, now))
        if decision.by_timeout and decision.is_carried_out and row.attempt and not decision.by_operator:
            change.notices += [replace(notice, queued_at=now) for notice in row.attempt.notices]
        elif not decision.by_timeout and (decision.is_cut_short or not decision.is_carried_out):
            people = decision.approvers or (str(decision.actor),)
            if row.policy in self._config.by_name:
                change.notices += Subject.of_row(self._config, row, now).for_untaken(people, now, decision.is_cut_short)
        if decision.state in ENDS_WAIT:
            row, ending, late = replace(row, policy=decision.policy), "answered", None
            if decision.by_timeout:
                ending = decision.ending if decision.is_carried_out else decision.state
                late = None if decision.by_operator else audit.seconds_between(row.deadline or now, at)
            self._end(row, ending, at, decision.actor, late, decision)

    def close(self, row: WaitRow, by: Decision | Claim | None, thread: Thread, evidence: AnswerEvidence) -> None:
        """A wait has gone, and no order of ours has just ended it."""
        if isinstance(by, Decision) and by.is_guarded:
            self.answered(row, by)
            return
        at, actor = max(row.since, min(evidence.ended_at or self._now, self._now)), None
        ending = "deleted" if evidence.is_lost or not thread.head else "answered" if evidence.answered else "superseded"
        if isinstance(by, Claim):
            at, actor, ending = by.claimed_at, by.actor, "superseded"
        elif ending != "deleted" and by is None and _may_have_been_ours(self._change, evidence):
            ending = "unknown"
        self._change.audit.append(audit.wait_gone(row, self._now, at, ending, actor, evidence))
        if not (isinstance(by, Decision) and by.state in ENDS_WAIT):  # or it was counted when that order was settled
            self._end(row, ending, at, actor)
            if ending in ("superseded", "deleted") and row.notified_at:
                self._change.notices += Subject.of_row(self._config, row, self._now).for_withdrawal(
                    row.reached, self._now
                )

    def answered(self, row: WaitRow, decision: Decision) -> None:
        """Through the guard, which has written the audit row."""
        self._change.settled.append(decision.id)
        self._end(row, "answered", decision.decided_at, decision.actor)

    def answered_unknown(self, decision: Decision) -> None:
        """Through the guard, before any scan, and the question can no longer be read."""
        self._change.settled.append(decision.id)
        at, actor = decision.decided_at, decision.actor
        self._change.endings.append(Ending(*decision.key, ended_at=at, outcome="met", ending="answered", actor=actor))
        self._counted.append(Counted(None, "met", "answered", None))

    def run_failed(self, row: WaitRow, decision: Decision | None) -> None:
        """A wait has been decided, and its run is stuck. Reports count it now, and the metrics when it has gone."""
        ending = decision.ending if decision else "answered"
        at, actor = (decision.decided_at, decision.actor) if decision else (self._now, None)
        self._record(row, ending, at, actor, decision)

    def _end(
        self,
        row: WaitRow,
        how: str,
        at: datetime,
        actor: str | None,
        late: float | None = None,
        by: Decision | None = None,
    ) -> None:
        self.ended[row.key] = ending = self._record(row, how, at, actor, by)
        how = "answered_late" if how == "answered" and row.overdue_at and at > row.overdue_at else how
        self._counted.append(Counted(row.policy, ending.outcome, how, audit.seconds_between(row.since, at), late))

    def _record(self, row: WaitRow, ending: str, at: datetime, actor: str | None, by: Decision | None) -> Ending:
        """Adds the wait's ending, in place of any earlier one."""
        target, seconds = None, audit.seconds_between(row.since, at)
        if policy := self._config.by_name.get(row.policy or ""):
            time = self._config.time_of(policy)
            target = Plan(policy, History(row.since, row.since, row.own_deadline), time).target_at
            seconds = max(0.0, round(time.between(row.since, at).total_seconds(), 3))
        if ending == "answered":
            outcome = "breached" if target and at > target else "met"
        else:
            outcome = "timed_out" if ending in (*ENDINGS.values(), DecisionState.TRIPPED) else "other"
        about = {name: getattr(row, name) for name in ("policy", "type", "assignee", "requester", "since", "fields")}
        about |= {"seconds": seconds, "target_at": target, "actor": actor}
        about |= {"approvers": by.approvers or None, "choice": by.choice} if by else {}
        self._change.endings.append(Ending(*row.key, ended_at=at, outcome=outcome, ending=ending, **about))
        return self._change.endings[-1]


def _may_have_been_ours(change: Change, evidence: AnswerEvidence) -> bool:
    """A timeout that writes no checkpoint leaves no mark on its thread."""
    answer = next(iter(evidence.stored), None)
    return change.thread.stamp == RESTORED or (isinstance(answer, dict) and answer.get("timeout") is True)
