"""An operator gives one wait more time, or another assignee."""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from sweeper.approvals.question import Question, readings, require_undecided
from sweeper.base.errors import BadInput, NotOpen
from sweeper.base.model import Entry
from sweeper.base.notice import Staffing
from sweeper.decisions import audit
from sweeper.ledger.records import WaitRow
from sweeper.policy.durations import Duration, spell
from sweeper.policy.rules import DAYS_ARE_AMBIGUOUS, Policy


def extend(first: Question, span: Duration, reason: str, actor: str) -> datetime:
    """Gives the new deadline. A wait that is past its deadline gets the time from now."""

    def change(question: Question, row: WaitRow, policy: Policy) -> tuple[WaitRow, Entry]:
        if row.deadline is None:
            raise NotOpen("no final step is coming for this wait, so there is nothing to extend")
        if policy.calendar and span.in_days:
            raise BadInput(DAYS_ARE_AMBIGUOUS, "by")
        until = question.config.time_of(policy).add(max(row.deadline, question.now), span)
        detail = f"by {spell(span)}, to {until.isoformat(timespec='seconds')}: {reason}"
        return replace(row, extended_to=until), audit.by_operator(row, question.now, "extend", "done", actor, detail)

    until = _amend(first, change).extended_to
    assert until
    return until


def reassign(first: Question, assignees: tuple[str, ...], reason: str, actor: str) -> None:
    """The next assessment queues the notices for the new assignees."""

    def change(question: Question, row: WaitRow, policy: Policy) -> tuple[WaitRow, Entry]:
        if not policy.assignee:
            raise NotOpen(f'the policy "{policy.name}" has no `assignee`, so its waits belong to nobody; add one')
        for person_id in assignees:
            if question.roles(time.monotonic()).is_same(person_id, row.requester):
                raise BadInput(f"{person_id} made this request, and so may not decide it", "to")
        detail = f"from {row.assignee or 'nobody'} to {', '.join(assignees)}: {reason}"
        entry = audit.by_operator(row, question.now, "reassign", "done", actor, detail)
        return replace(row, assignees=assignees, staffing=Staffing(former=()), reassigned_at=question.now), entry

    _amend(first, change)


def _amend(first: Question, change: Callable[[Question, WaitRow, Policy], tuple[WaitRow, Entry]]) -> WaitRow:
    for question in readings(first):
        require_undecided(question)
        if not (question.row and question.subject):
            raise NotOpen("no policy governs this wait; `sweeper explain` says why")
        row, entry = change(question, question.row, question.subject.policy)
        assessment, row = question.assessment, row.changed_by(str(entry.actor))
        if not assessment.is_news and first.context.ledger.threads.amend(assessment.record.thread, row, entry):
            break
    return row
