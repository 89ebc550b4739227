"""What is due on an open wait, and when: its notices, its final step, or a person's answer. No I/O."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from sweeper.base.errors import Refused
from sweeper.base.model import Cause, Key, Thread, Wait
from sweeper.base.notice import Audience, Notice, Reach
from sweeper.base.plain import digest, one_line
from sweeper.decisions.standing import COPIED, DETACHED, approved_work, standing_claim
from sweeper.ledger.records import Attempt, Decision, DecisionState, Record, Status, WaitRow, pack_order
from sweeper.ledger.threads import Change
from sweeper.notify.compose import Subject
from sweeper.planning.attempt_rules import Orders, Ready
from sweeper.planning.endings import Counted
from sweeper.planning.timeline import UNGUARDED, lacks_guard, plan_of
from sweeper.policy.calendars import NEVER
from sweeper.policy.governing import Parties, facts_of, governing, parties_of, template_names
from sweeper.policy.orders import fallback_orders, on_each_graph, orders_for
from sweeper.policy.rules import Policy
from sweeper.policy.schedule import Due, Plan
from sweeper.policy.schema import Config
from sweeper.questions.facts import BadValue, Facts

# A person may have answered or a node may have acted, so `otherwise` does not apply.
_NEVER_CLOSED = (Cause.TASK_FAILED, Cause.COPIED, Cause.UNGUARDED, Cause.UNFINISHED, Cause.TRIPPED)
MOST_REACHED = 50


@dataclass
class Assessment:
    """What the ledger should say of one thread, and the final steps and answers that are due on it."""

    thread: Thread
    record: Record
    change: Change
    rows: list[WaitRow] = field(default_factory=list)
    orders: dict[Key, Orders] = field(default_factory=dict)  # due or not
    subjects: dict[Key, Subject] = field(default_factory=dict)  # of the waits that a policy governs
    ready: list[Ready] = field(default_factory=list)
    endings: list[Counted] = field(default_factory=list)
    wake: list[datetime] = field(default_factory=list)  # the times at which it has to be assessed again

    @property
    def is_news(self) -> bool:
        change, before = self.change, self.record.thread
        if change.waits or change.closed or change.settled:
            return True
        return change.thread != before and bool(before.revision or change.thread.watched)


class Planner:
    """Plans the waits of one thread. It gives their rows back, and adds notices and orders to the assessment."""

    def __init__(self, config: Config, status: Status, result: Assessment, claimed: bool) -> None:
        self.config, self.status, self.result, self.claimed = config, status, result, claimed
        self.thread, self.now = result.thread, status.now

    def governed(self, row: WaitRow, policy: Policy, facts: Facts, is_edited: bool) -> WaitRow:
        """For an undecided wait. `is_edited` says that its policy has changed, or that it has another one now."""
        zone = self.config.time_of(policy).zone
        row, doubt = self._with_own_deadline(row, policy, facts)
        plan = plan_of(self.config, policy, self.status, self.result.record.thread, row)
        is_claimed = standing_claim(self.result.record, self.thread, row.key) is not None
        final = None if doubt or is_claimed or self.unread_answer(row) else plan.final()
        # Whoever was told of a later deadline, or of none, has to hear of this one before it is enforced.
        if is_earlier := bool(is_edited and row.sent and final and final.at < (row.deadline or NEVER)):
            row, plan = replace(row, notified_at=None), replace(plan, history=replace(plan.history, notified_at=None))
        deadline = final.at if final else None
        names = template_names(policy, facts, row.since, deadline, self.now)
        chosen = row.assignees if row.reassigned_at else ()
        parties = Parties(row.assignees, row.requester) if facts.known_type else parties_of(policy, names, chosen)
        target = None if (target := plan.target_at) == deadline else target
        is_known = row.assignees or row.overdue_at or row.asked  # it was governed before
        row = row.assigned_to(parties.assignees) if is_known and parties.assignees != row.assignees else row
        people: dict[str, Any] = {"assignees": parties.assignees, "requester": parties.requester}
        row = replace(row, overdue_at=plan.overdue_at, deadline=deadline, target_at=target, **people)
        subject = Subject(policy, facts, names, row.fields, row.since, deadline, zone, parties, self.config.languages)
        self.result.subjects[row.key] = subject
        if not facts.known_type:
            row = _as_asked(row, subject)
        if row.escalated:
            row = replace(row, escalated=subject.still_named(row.escalated))
        if is_earlier and not plan.due_notice(self.now)[0]:
            row = self._queued(row, subject.for_earlier_deadline(self.now))
        if doubt:
            row = row.flagged(Cause.BAD_VALUE, doubt)
        if final:
            row, final = self._final(row, plan, final, subject)
        elif row.setback:
            row = replace(row, setback=None)
        return _flagged(self._with_notices(row, plan, final, subject), subject)

    def described(self, row: WaitRow, policy: Policy, facts: Facts) -> WaitRow:
        """For a wait that is first seen when it has been answered: what its ending needs."""
        row, _ = self._with_own_deadline(row, policy, facts)
        parties = parties_of(policy, template_names(policy, facts, row.since, None, self.now))
        plan = plan_of(self.config, policy, self.status, self.result.record.thread, row)
        return replace(row, overdue_at=plan.overdue_at, assignees=parties.assignees, requester=parties.requester)

    def _with_own_deadline(self, row: WaitRow, policy: Policy, facts: Facts) -> tuple[WaitRow, str | None]:
        """The text says why `deadline_from` cannot be read."""
        if not (path := policy.deadline_from):
            return replace(row, own_deadline=None) if row.own_deadline else row, None
        zone = self.config.time_of(policy).zone if policy.calendar else None
        try:
            return row if facts.known_type else replace(row, own_deadline=facts.time(path, zone)), None
        except BadValue as error:
            return replace(row, own_deadline=None), str(error)

    def _with_notices(self, row: WaitRow, plan: Plan, final: Due | None, subject: Subject) -> WaitRow:
        notice, sent = plan.due_notice(self.now)
        imminent = bool(row.final_due and row.final_due <= self.now and not row.cause)
        if notice and imminent and not self.status.stopped(plan.policy.name):
            row = replace(row, muted=True)
        elif notice:
            row = replace(self._queued(row, subject.notices(notice.step, notice.at, self.now)), sent=sent)
            plan = replace(plan, history=replace(plan.history, sent=sent))
        if row.staffing and row.staffing.former is not None:
            is_told = notice and not row.muted and "assignee" in notice.step.to
            row = row if is_told else self._queued(row, subject.for_newcomers(row.staffing.former or (), self.now))
            row = replace(row, staffing=row.staffing and replace(row.staffing, former=None))
        upcoming = [due for due in (None if row.muted else plan.next_notice(), final) if due]
        self.result.wake += [due.at for due in upcoming]
        first = min(upcoming, key=lambda due: due.at, default=None)
        return replace(row, next_action=first.step.action, next_at=first.at) if first else row

    def _queued(self, row: WaitRow, notices: list[Notice]) -> WaitRow:
        """The row remembers where they went, in case its question is withdrawn."""
        self.result.change.notices += notices
        reached = [Reach(n.receiver, n.data["to"], n.audience) for n in notices if n.receiver]
        return replace(row, reached=_merged([*row.reached, *reached]))

    def answer(self, row: WaitRow, decision: Decision) -> WaitRow:
        """For a person's decision that the sweeper has yet to carry out."""
        wait, setback, order = self.thread.wait(row.key), row.setback, decision.order
        if wait and setback and setback.cause:
            then = "`sweeper retry THREAD` runs it again" + (
                "" if setback.gave_up else ", sooner than the sweeper would"
            )
            detail = f"the answer of {order.person} stands, but has not gone through: {setback.detail}"
            cause = Cause.TRIPPED if setback.cause == Cause.TRIPPED else Cause.ANSWER_FAILED
            advice = f"Check what the node has done, and fix the cause. {then}. Or give the decision up."
            row = row.flagged(cause, detail, advice)
            if setback.gave_up and decision.awaits_run and wait.is_open:
                return row
        row = replace(row, answer_due=(due := setback.retry_at if setback else min(decision.decided_at, self.now)))
        if due <= self.now:
            orders: Orders = (replace(order, repeatable=self.config.repeatable(order.graph)),)
            try:
                if wait and decision.awaits_run:  # any listed graph may take it, with today's protection too
                    policy = self.config.by_name.get(order.policy)
                    forbidden = policy.meaning_of(order.choice)[1] if policy and order.choice else ()
                    order = replace(order, never_run=tuple(dict.fromkeys((*order.never_run, *forbidden))))
                    orders = on_each_graph(self.config, policy, facts_of(self.config, self.thread, wait), order)
            except Refused as refusal:
                orders = refusal
            self.result.ready.append(Ready(row, self._identified(orders), order.person))
        return row

    def unread_answer(self, row: WaitRow) -> str | None:
        """Why the wait must not time out, if somebody did answer it, and the sweeper had to withdraw their answer."""
        for decision in reversed(self.result.record.dropped):
            is_unread = decision.has_order and decision.state is DecisionState.WITHDRAWN and not decision.released_by
            if decision.key == row.key and is_unread and not (row.released_at and row.released_at > decision.moved_at):
                return f"the answer of {decision.actor} was withdrawn, as no node could read it: {decision.detail}"
        return None

    def _final(self, row: WaitRow, plan: Plan, final: Due, subject: Subject) -> tuple[WaitRow, Due]:
        """The row with its final step planned, and that step, which `otherwise: close` may have turned into a close."""
        about = self.config, plan.policy, subject.facts, subject.names
        row = without_setback(row) if final.at > self.now else row
        orders: Orders
        try:
            orders = orders_for(*about)
        except Refused as refusal:
            orders = refusal
        barred = self._why_not_tried(row, plan.policy, final, subject.facts.wait)
        refused = barred or (orders if isinstance(orders, Refused) else None)
        if refused and final.step.otherwise and refused.cause not in _NEVER_CLOSED:
            orders, final = fallback_orders(*about, one_line(str(refused), 400)), Due(final.step.as_close(), final.at)
            barred = refused = None
        if final.step.closes and not barred:
            barred = approved_work(self.thread, self.result.record)
            refused = barred or refused
        self.result.orders[row.key] = barred or orders
        if refused:
            row = row.flagged(refused.cause, str(refused), refused.advice)
        return row if barred else self._scheduled(row, plan, final, subject, orders), final

    def _why_not_tried(self, row: WaitRow, policy: Policy, final: Due, wait: Wait) -> Refused | None:
        if self.thread.is_in_doubt:
            return Refused(Cause.COPIED, COPIED)
        if final.step.needs_graph and lacks_guard(self.config, policy, self.status, self.thread, wait):
            return Refused(Cause.UNGUARDED, UNGUARDED)
        if final.step.action != "expire":
            if wait.failed:
                return Refused(Cause.TASK_FAILED, "its task failed after it asked")
            if self.thread.wait(wait.key) is None:
                return Refused(Cause.DETACHED, DETACHED)
        if row.chain >= self.config.safety.max_chain and not final.step.closes:  # closing ends the chain
            return Refused(Cause.MAX_CHAIN, f"{row.chain} timeouts in a row led to this question")
        if row.setback and row.setback.gave_up:
            return Refused(row.setback.cause or Cause.STUCK, row.setback.gave_up, row.setback.advice)
        return None

    def _scheduled(self, row: WaitRow, plan: Plan, final: Due, subject: Subject, orders: Orders) -> WaitRow:
        if plan.awaits_notice:
            unheard = row.flagged(Cause.NOT_NOTIFIED, "no receiver has accepted a notice (min_notice)")
            return row if final.at > self.now else unheard
        due = max(final.at, row.setback.retry_at) if row.setback else final.at
        row = replace(row, final_due=due)
        if row.setback and row.setback.cause and not row.cause:
            row = row.flagged(row.setback.cause, row.setback.detail, row.setback.advice)
        if due <= self.now:
            if self.claimed and not isinstance(orders, Refused):
                notices = tuple(subject.notices(final.step, final.at, self.now))
                attempt = replace(row.attempt or Attempt(), order=pack_order(orders[0]), notices=notices)
                row = replace(row, attempt=attempt)
            self.result.ready.append(Ready(row, self._identified(orders)))
        return row

    def _identified(self, orders: Orders) -> Orders:
        named = self._identify_by
        return orders if isinstance(orders, Refused) else tuple(replace(o, identify_by=named) for o in orders)

    @cached_property
    def _identify_by(self) -> dict[str, tuple[str, ...]] | None:
        """A run makes every open question of the thread be asked again, whichever policy governs it."""
        named: dict[str, set[tuple[str, ...] | None]] = defaultdict(set)
        for wait in self.thread.questions:
            policy = None
            with suppress(BadValue):
                policy = governing(self.config, facts_of(self.config, self.thread, wait))
            named[wait.node or ""].add(tuple(policy.identify_by) if policy and policy.identify_by is not None else None)
        return {node: paths for node, (paths, *others) in named.items() if paths is not None and not others} or None


def without_setback(row: WaitRow) -> WaitRow:
    """A new policy or a new deadline makes a fresh start, except for a node that has run past its question."""
    is_kept = not row.setback or row.setback.cause == Cause.TRIPPED or (row.attempt and row.attempt.not_taken)
    return row if is_kept else replace(row, setback=None)


def _as_asked(row: WaitRow, subject: Subject) -> WaitRow:
    """Approvals of other values than the question has now are dropped."""
    asked = {path: digest(json.dumps(value, sort_keys=True)) for path, value in subject.shown.items()}
    is_revised = row.is_revised or any(
        asked.get(path) != was for path, was in row.asked.items() if path in subject.policy.show or path in asked
    )
    row = replace(row, asked=asked, is_revised=is_revised)
    kept = tuple(approval for approval in row.approvals if approval.digest == row.digest)
    return row if kept == row.approvals else replace(row, approvals=kept)


def _merged(reached: list[Reach]) -> tuple[Reach, ...]:
    """One for each receiver and address, so that nobody is told twice."""
    merged: dict[object, Reach] = {}
    for reach in reached:
        key, new = (reach.receiver, reach.to, reach.audience is None), reach.audience
        if new:
            old = (merged[key].audience if key in merged else None) or new
            roles, named, assignees = (
                tuple(dict.fromkeys((*getattr(old, name), *getattr(new, name))))
                for name in ("roles", "named", "assignees")
            )
            reach = replace(reach, audience=Audience(roles, named, assignees, new.requester))
        merged[key] = reach
    return tuple(merged.values())[-MOST_REACHED:]


def _flagged(row: WaitRow, subject: Subject) -> WaitRow:
    """These faults stop no step, so any other comes first."""
    if row.cause:
        return row
    if costly := next((template.why for template in subject.passed_over if template.is_too_costly), None):
        return row.flagged(Cause.COSTLY_TEMPLATE, f"{costly}, so the default text is sent")
    problem = subject.parties.problem or (row.staffing and row.staffing.problem)
    needs = subject.policy.needs or 1
    if not problem and len(row.approvals) >= needs and all(approval.needed > needs for approval in row.approvals):
        advice = "Ask an approver to approve once more. An edit of a policy never decides by itself."
        return row.flagged(Cause.UNADDRESSED, "it may have all the approvals that its policy now needs", advice)
    return row.flagged(Cause.UNADDRESSED, problem) if problem else row
