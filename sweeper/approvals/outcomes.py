"""What has become of a wait, in words for whoever was asked to decide it."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

from sweeper.approvals.question import Question
from sweeper.errors import NotOpen
from sweeper.ledger.records import Decision, DecisionState, WaitRow
from sweeper.model import ENDINGS


class Stage(StrEnum):
    """How far a wait has got."""

    OPEN = "open"
    UNDER_WAY = "under_way"  # a person's decision is committed, and its run has yet to end
    FAILED = "failed"  # that decision stands, but its run has failed
    TAKEN = "taken"
    ENDED = "ended"  # in any other way


class Outcome(NamedTuple):
    """A stage, and whole sentences about it. They hold no payload, comment or error message."""

    stage: Stage
    text: str
    decision: Decision | None = None  # of a person who has answered through the sweeper


def _at(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%d at %H:%M:%S UTC")


def _chose(decision: Decision) -> str:
    what = f'chose "{decision.choice}"' if decision.choice else "answered this request"
    return f"{decision.actor or 'Somebody'} {what} on {_at(decision.decided_at)}"


def outcome_of(question: Question) -> Outcome:
    record, is_open = question.assessment.record, question.is_undecided
    if (decision := question.decision) and not decision.is_damaged:
        return outcome_of_decision(decision, question.row)
    if (dropped := record.last_dropped(question.key)) and dropped.has_order and not dropped.by_timeout:
        why = "the request had changed, or the answer did not fit it"
        why = "the agent had moved on" if dropped.state is DecisionState.SUPERSEDED else why
        why = "an operator withdrew it" if dropped.released_by else why
        text = f"{_chose(dropped)}, but that was not carried out, because {why}."
        return (
            Outcome(Stage.OPEN, f"{text} It needs a new decision.") if is_open else Outcome(Stage.ENDED, text, dropped)
        )
    if is_open:
        return Outcome(Stage.OPEN, "")
    if claim := record.claim(question.key):
        who = claim.actor or "Somebody"
        return Outcome(Stage.ENDED, f"{who} replaced this request with new input on {_at(claim.claimed_at)}.")
    if question.wait and question.wait.may_be_unanswered:
        return Outcome(Stage.ENDED, "This request may have been answered. `sweeper list` tells an operator more.")
    return Outcome(Stage.ENDED, "This request is no longer waiting. It was answered or withdrawn elsewhere.")


def outcome_of_decision(decision: Decision, row: WaitRow | None = None) -> Outcome:
    chose, setback = _chose(decision), row.setback if row else None
    if decision.by_timeout:
        return Outcome(
            Stage.ENDED, f"This request was {ENDINGS[decision.means]} by timeout on {_at(decision.decided_at)}."
        )
    if decision.is_guarded:
        return Outcome(Stage.ENDED, f"{chose}.")
    if decision.state is DecisionState.TRIPPED:
        text = f"{chose}. That stands. The agent was about to go ahead all the same, so it was stopped."
        return Outcome(Stage.FAILED, f"{text} An operator has to look at it.", decision)
    if decision.is_over:
        return Outcome(Stage.TAKEN, f"{chose}, and the agent has taken that answer.", decision)
    if setback and setback.attention:
        then = "An operator has to look at it." if setback.gave_up else "It will be tried again."
        return Outcome(Stage.FAILED, f"{chose}. That stands, but it has not gone through yet. {then}", decision)
    return Outcome(Stage.UNDER_WAY, f"{chose}. That is recorded, and is being passed to the agent.", decision)


def require_undecided(question: Question) -> None:
    """Raises `NotOpen`, which says who decided and when."""
    if not question.is_undecided:
        raise NotOpen(f"Nothing was changed. {outcome_of(question).text}")
