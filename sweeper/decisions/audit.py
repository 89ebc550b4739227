"""Every audit row about a wait is built here. docs/commands.md explains the actions and outcomes. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sweeper.base.model import SWEEPER, AnswerEvidence, Entry, State, Wait
from sweeper.base.notice import Notice
from sweeper.base.plain import one_line, storable
from sweeper.decisions.sealing import TYPED
from sweeper.ledger.records import Claim, Decision, DecisionState, Record, WaitRow


def seconds_between(start: datetime, end: datetime) -> float:
    return round(max(0.0, (end - start).total_seconds()), 3)


def _entry(row: WaitRow, at: datetime, action: str, outcome: str, **given: Any) -> Entry:
    known = {"policy": row.policy, "policy_version": row.policy_version, "fields": row.fields, **row.key._asdict()}
    details: dict[str, Any] = {**known, "waited_seconds": seconds_between(row.since, at), **given}
    return Entry(at=at, action=action, outcome=outcome, **details)


def attempt_failed(
    row: WaitRow, now: datetime, action: str, actor: str, outcome: str, detail: str | None, run_id: str
) -> Entry:
    """An attempt at a final step, or at a person's answer, was refused or has failed."""
    return _entry(row, now, action, outcome, actor=actor, detail=detail, run_id=run_id)


def calls_in(tools: Sequence[str]) -> str | None:
    return one_line(f"tool calls: {', '.join(tools)}", 4000) if tools else None


def order_ended(row: WaitRow, decision: Decision, now: datetime) -> Entry:
    """An order's decision is over."""
    order, waited = decision.order, seconds_between(row.since, decision.decided_at)
    detail = (
        decision.detail or order.reason or (order.otherwise and f"closed by `otherwise`, because {order.otherwise}")
    )
    outcome: str = decision.state
    if decision.state is DecisionState.TAKEN:
        outcome = "cut_short" if decision.is_cut_short else "done"
    action, outcome = ("close", "closed") if decision.by_operator and outcome == "done" else (decision.action, outcome)
    entry = _entry(row, now, action, outcome, actor=decision.actor, answer=storable(order.answer))
    detail = detail or (calls_in(order.tools) if outcome == "done" else None)
    return replace(entry, policy=decision.policy, waited_seconds=waited, detail=detail, run_id=decision.run_id)


def answer_given(row: WaitRow, now: datetime, outcome: str, typed: Mapping[str, str], **how: Any) -> Entry:
    """A person has answered through the sweeper. If that decides, another row follows when the node has the answer."""
    return _entry(replace(row, fields={**row.fields, **typed_fields(typed)}), now, "answer", outcome, **how)


def typed_fields(typed: Mapping[str, str]) -> dict[str, Any]:
    return {TYPED + name: storable(str(text), len(text)) for name, text in typed.items()}


def by_operator(row: WaitRow, now: datetime, action: str, outcome: str, actor: str, detail: str) -> Entry:
    """An operator has extended or reassigned the wait."""
    return _entry(row, now, action, outcome, actor=actor, detail=detail)


def row_of(record: Record, wait: Wait | Decision) -> WaitRow:
    """The wait's row or, if no scan has seen the wait, one with what little is known."""
    since = wait.since if isinstance(wait, Wait) else wait.decided_at
    return record.row(wait.key) or WaitRow(*wait.key, wait.place, State.WAITING, since)


def about_answer(record: Record, wait: Wait | Decision, now: datetime, outcome: str, **details: Any) -> Entry:
    """A person has answered through the guard, that answer has had its outcome, or an operator has given one up."""
    return _entry(row_of(record, wait), now, "answer", outcome, **details)


def wait_gone(
    row: WaitRow, now: datetime, ended_at: datetime, outcome: str, actor: str | None, evidence: AnswerEvidence
) -> Entry:
    """A wait was answered without the guard, was replaced by new input, was deleted, or has ended in an unknown way."""
    action, detail = ("answer", "without the guard") if outcome == "answered" else ("close", None)
    detail = "a person or a timeout ended it, and the ledger has no record of which" if outcome == "unknown" else detail
    answer = storable(evidence.stored[0]) if evidence.stored and not evidence.encrypted else None
    waited = seconds_between(row.since, ended_at)
    return _entry(row, now, action, outcome, actor=actor, answer=answer, detail=detail, waited_seconds=waited)


def replaced(wait: Wait, claim: Claim) -> Entry:
    """Guarded new input has replaced a question before the daemon saw it."""
    row = WaitRow(*wait.key, wait.place, wait.state, wait.since)
    return _entry(row, claim.claimed_at, "close", "superseded", actor=claim.actor)


def notice_ended(
    notice: Notice, now: datetime, versions: Mapping[str, str], outcome: str, *, who: str | None, why: str | None
) -> Entry:
    """A notice was sent, has failed for good, or was dropped. `who` are its real recipients."""
    event = f"{notice.action} " if notice.audited_as == "tell" else ""
    detail = f"{event}to {notice.receiver or 'the log'}"
    detail += (f" ({who})" if who else "") + (f": {why}" if why else "")
    known = {
        "policy": notice.policy or None,
        "policy_version": versions.get(notice.policy),
        "fields": notice.data["fields"],
    }
    known |= {"waited_seconds": seconds_between(datetime.fromisoformat(notice.data["since"]), now), "detail": detail}
    return Entry(at=now, action=notice.audited_as, outcome=outcome, actor=SWEEPER, **notice.key._asdict(), **known)


def double_outcome(decision: Decision, now: datetime) -> Entry:
    ours = "the timeout" if decision.by_timeout else f"that of {decision.actor}"
    detail = f"a person's answer and {ours} both ran; check the side effects, and use the guard"
    about = {**decision.key._asdict(), "policy": decision.policy, "action": decision.action}
    return Entry(at=now, outcome="double_outcome", actor=SWEEPER, detail=detail, **about)
