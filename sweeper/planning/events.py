"""The events of `tell`. They are worked out by comparing a wait with what was last told of it. No I/O.

They are queued in the same transaction as the row that remembers them, so none is lost and none is told twice.
"""

from dataclasses import replace
from datetime import datetime

from sweeper.base.model import OPEN_STATES, Cause
from sweeper.base.plain import digest
from sweeper.ledger.records import Decision, DecisionState, ThreadRow, Told, WaitRow
from sweeper.ledger.reports import Ending
from sweeper.ledger.threads import Change
from sweeper.notify.compose import Subject
from sweeper.policy.events import Tell
from sweeper.policy.schema import Config
from sweeper.policy.templates import named_values
from sweeper.questions.facts import Facts


class EventWriter:
    """Adds the events of one thread's waits to its change."""

    def __init__(self, config: Config, thread: ThreadRow, change: Change, now: datetime) -> None:
        self._config, self._thread, self._change, self._now = config, thread, change, now

    def tell(
        self, row: WaitRow, is_new: bool, facts: Facts | None, decision: Decision | None, ending: Ending | None
    ) -> WaitRow:
        """Gives the row with what has now been told. Of a wait that is older than its `tell`, only news is told."""
        if not (tells := self._tells(row)):
            return row
        if decision and decision.by_timeout and not decision.is_over and facts:
            decision = None  # a timeout gives way to people until its run has stored something
        before = Told() if is_new else row.told or Told(state=self._state(row))
        is_open_again = before.has_ended and not decision and row.state in OPEN_STATES and not ending
        templates = [self._link(row), *(tell.templates for tell in tells)]
        told = Told(
            before.sequence,
            before.state if decision or ending else self._state(row),
            decision.id if decision else None,
            _has_failed(row, decision),
            bool(ending) or (before.has_ended and not is_open_again),
            facts=named_values(templates, facts.names) if facts and facts.type else before.facts,
            awaiting_end=_told_of_the_end(tells),
        )
        has_changed = told.state != before.state or bool(before.decision and not decision)  # which was given up
        happened = {
            "opened": is_new or is_open_again,
            "changed": has_changed and not (is_new or told.has_ended or is_open_again),
            "decided": decision is not None and decision.id != before.decision,
            "failed": told.has_failed and not before.has_failed,
            "ended": told.has_ended and not before.has_ended,
        }
        row = replace(row, told=told)
        for event in (event for event, has_happened in happened.items() if has_happened):
            row = replace(row, told=(told := replace(told, sequence=told.sequence + 1)))
            about = _about(event, row, before, decision if event not in ("opened", "changed") else None, ending)
            subject = Subject.of_row(self._config, row, self._now)
            for tell in (tell for tell in tells if event in tell.when):
                self._change.notices += subject.for_event(event, tell, about, self._now)
        return row

    def _tells(self, row: WaitRow) -> list[Tell]:
        tells, owed = self._config.tells(row.policy), row.told.awaiting_end if row.told else ()
        left = [name for name in owed if name in self._config.receivers and name not in _told_of_the_end(tells)]
        return [*tells, Tell.model_construct(when=["ended"], notify=left)] if left else tells

    def _link(self, row: WaitRow) -> str | None:
        return policy.link if (policy := self._config.by_name.get(row.policy or "")) else None

    def _state(self, row: WaitRow) -> str:
        hold = self._thread.hold_until if self._thread.hold_is_for(row.key) else None
        approvals = [(approval.person, approval.at) for approval in row.approvals]
        shown = dict(row.fields), row.digest
        return digest(row.policy, row.assignees, row.reassigned_at, row.extended_to, hold, approvals, shown)


def _told_of_the_end(tells: list[Tell]) -> tuple[str, ...]:
    return tuple(sorted({name for tell in tells if "ended" in tell.when for name in tell.notify}))


def _has_failed(row: WaitRow, decision: Decision | None) -> bool:
    """While the sweeper is going to try again by itself, nobody is needed yet."""
    has_tripped = decision is not None and decision.state is DecisionState.TRIPPED
    is_given_up = bool(row.cause and row.setback and row.setback.gave_up and (row.setback.failures or decision))
    return has_tripped or is_given_up or row.cause in (Cause.AGENT_FAILED, Cause.ANSWER_WITHDRAWN)


def _about(
    event: str, row: WaitRow, before: Told, decision: Decision | None, ending: Ending | None
) -> dict[str, object]:
    actor, choice = (before.actor, before.choice) if event == "changed" else (None, None)
    if decision:
        actor, choice = decision.actor, decision.choice
    run_id = (decision and decision.run_id) or (row.setback and row.setback.run_id)
    return {
        "sequence": row.told and row.told.sequence,
        "actor": ending.actor if event == "ended" and ending else actor,
        "choice": choice,
        "ending": ending.ending if event == "ended" and ending else None,
        "assignees": list(row.assignees),
        "requester": row.requester,
        "approvers": list(decision.approvers) if decision else [approval.person for approval in row.approvals],
        "digest": row.digest,
        "run_id": run_id if event not in ("opened", "changed") else None,
    }
