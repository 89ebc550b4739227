"""One wait as it stands now, and what has become of it, in words for whoever was asked. Reading changes nothing."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from sweeper.base.errors import BadInput, Busy, DatabaseError, NotOpen
from sweeper.base.model import Cause, Key, Wait
from sweeper.decisions.admission import since
from sweeper.decisions.standing import is_being_replaced
from sweeper.engine.context import Context, read_threads
from sweeper.engine.tracking import track
from sweeper.language import for_translation, tr
from sweeper.ledger.records import Decision, DecisionState, Status, WaitRow
from sweeper.notify.compose import Subject
from sweeper.people.roles import Roles
from sweeper.planning.assess import assess
from sweeper.planning.planner import Assessment
from sweeper.planning.timeline import lacks_guard
from sweeper.policy.choices import Offer, label_of, offers
from sweeper.policy.schema import Config
from sweeper.questions.facts import shown_digest

PATIENCE = timedelta(seconds=20)  # with a thread that a run has, or that keeps changing
_TIMED_OUT = {
    "reject": for_translation("This request was rejected by timeout."),
    "approve": for_translation("This request was approved by timeout."),
    "expire": for_translation("This request has expired."),
}


@dataclass(frozen=True)
class Question:
    """A key, with what the tables and the ledger say of its thread. The wait itself may be long gone."""

    context: Context
    config: Config
    status: Status
    assessment: Assessment
    key: Key

    @property
    def now(self) -> datetime:
        return self.status.now

    @property
    def row(self) -> WaitRow | None:
        return next((row for row in self.assessment.rows if row.key == self.key), None)

    @property
    def wait(self) -> Wait | None:
        return self.assessment.thread.wait(self.key)

    @property
    def decision(self) -> Decision | None:
        return self.assessment.record.decision(self.key)

    @property
    def subject(self) -> Subject | None:
        """None unless the wait is undecided, and a policy governs it."""
        return self.assessment.subjects.get(self.key)

    @property
    def is_undecided(self) -> bool:
        wait = self.assessment.thread.wait_or_detached(self.key)
        is_replaced = is_being_replaced(self.assessment.record, self.assessment.thread, self.key, self.now)
        return wait is not None and wait.is_open and self.decision is None and not is_replaced

    @cached_property
    def offers(self) -> list[Offer]:
        return offers(self.subject.policy, self.wait, self.subject.names) if self.subject and self.wait else []

    @property
    def shown(self) -> dict[str, Any]:
        return self.subject.shown if self.subject else {}

    @property
    def fields(self) -> dict[str, Any]:
        """The `show` fields, uncut."""
        return {path: value for path, value in self.shown.items() if path != "tool_calls" or not self.calls}

    @property
    def calls(self) -> list[dict[str, Any]]:
        """The tool calls with their arguments, if a preset shows them."""
        is_preset = self.subject and isinstance(self.subject.policy.choices, str)
        return self.shown.get("tool_calls", []) if is_preset else []

    @property
    def shown_of_payload(self) -> tuple[str, ...]:
        return (*self.subject.policy.shown_of_payload, *["tool_calls"] * bool(self.calls)) if self.subject else ()

    @property
    def digest(self) -> str:
        return self.row.digest if self.row else ""

    @property
    def needs(self) -> int:
        return (self.subject and self.subject.policy.needs) or 1

    @property
    def obstacle(self) -> str | None:
        """Why an undecided wait cannot be given an answer."""
        row, wait = self.row, self.wait
        if row is None or wait is None or self.assessment.thread.is_in_doubt or row.cause == Cause.DAMAGED:
            return "its thread needs an operator's attention"
        if wait.place.is_breakpoint:
            return "it is a breakpoint, which asks no question"
        if wait.failed:
            return "its task failed after it asked"
        graphs = self.config.graphs_of(policy := self.subject.policy if self.subject else None)
        if self.assessment.thread.is_javascript and not any(self.config.graphs[name].url for name in graphs):
            return "LangGraph.js wrote its thread, and its policy has no graph with a `url`"
        if lacks_guard(self.config, policy, self.status, self.assessment.thread, wait):
            return "the agent is not known to have a guard; `sweeper doctor` tells an operator more"
        if row.attempt and row.attempt.not_taken:
            return "the agent went past it without reading an earlier answer, so an operator has to look"
        return None

    def roles(self, since: float) -> Roles:
        policy = self.row.policy if self.row else None
        return Roles.under(self.config, policy, self.context.directory, self.now, since)


def read(context: Context, keys: Sequence[Key]) -> list[Question]:
    config, ids = context.config, list(dict.fromkeys(key.thread_id for key in keys))
    status, records = context.ledger.threads.read(ids)
    pairs = zip(read_threads(config, context.source, ids), records, strict=True)
    assessments = {thread.id: assess(config, status, thread, record, {}) for thread, record in pairs}
    return [Question(context, config, status, assessments[key.thread_id], key) for key in keys]


def each(context: Context, keys: Sequence[Key]) -> Iterator[Question]:
    """A thread at a time, because their payloads may be too large to hold all at once."""
    by_thread: dict[str, list[Key]] = defaultdict(list)
    for key in keys:
        by_thread[key.thread_id].append(key)
    for own in by_thread.values():
        yield from read(context, own)


def readings(question: Question, give_up_at: float | None = None) -> Iterator[Question]:
    """For a caller that writes only if the thread is still as it was read, and otherwise takes the next reading."""
    context, key, give_up_at = question.context, question.key, give_up_at or time.monotonic() + PATIENCE.total_seconds()
    for number in itertools.count():
        yield question
        if number > 1 and time.monotonic() > give_up_at:
            break
        if question.assessment.is_news:
            track(context, [key.thread_id])
        time.sleep(min(0.02 * number, 0.25))
        (question,) = read(context, [key])
    raise Busy("another run has this thread, so nothing was changed; try again in a minute")


def choose(context: Context, thread_id: str, name: str | None) -> Question:
    """The wait that an operator means by a wait id or an interrupt id. If none is open, it is the last decided."""
    (reading,) = read(context, [Key(thread_id, "", 0)])
    thread, record = reading.assessment.thread, reading.assessment.record
    if not (thread.head or record.decisions):
        raise NotOpen(f"there is no thread {thread_id!r}; `sweeper list` shows those that wait")
    waits = [wait for wait in thread.waits_and_detached if wait.key.goes_by(name)]
    decided = [d for d in record.decisions if d.key.goes_by(name)]
    undecided = [wait.key for wait in waits if wait.is_open and not record.decision(wait.key)]
    if len(undecided) > 1:
        ids = ", ".join(key.wait_id for key in undecided)
        raise BadInput(f"this thread has {len(undecided)} open questions; add --wait with one of: {ids}", "wait_id")
    if not (keys := undecided or [item.key for item in (*waits, *decided)]):
        raise NotOpen(f"thread {thread_id!r} has no {'such' if name else 'open'} question")
    return replace(reading, key=keys[-1])


def may_mean_an_earlier(question: Question, name: str | None) -> bool:
    """Whether an answer under this name may have been meant for an earlier question of the same run."""
    if name == question.key.wait_id or not question.is_undecided:
        return False
    earlier = [d for d in question.assessment.record.decisions if name in (None, d.interrupt_id)]
    if name is None and question.key.ordinal:
        return True
    return bool(earlier) and not since(earlier[-1], question.context.source).new_input


class Stage(StrEnum):
    """How far a wait has got."""

    OPEN = "open"
    COUNTED = "counted"  # an approval is recorded, and the wait needs more
    UNDER_WAY = "under_way"  # a person's decision is committed, and its run has yet to end
    FAILED = "failed"  # that decision stands, but its run has failed
    TAKEN = "taken"
    ENDED = "ended"  # in any other way


class StageReport(NamedTuple):
    """A stage, and whole sentences about it. They hold no payload, comment or error message."""

    stage: Stage
    text: str
    decision: Decision | None = None  # of a person who has answered through the sweeper
    at: datetime | None = None  # when it was decided or replaced. A page writes that in its reader's zone.
    person: str | None = None  # who has just given the answer that it reports, by their id

    @property
    def dated_text(self) -> str:
        moment = f"{self.at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" if self.at else None
        return self.text + " " + tr("That was on {moment}.", moment=moment) if moment else self.text


def _chose(config: Config, decision: Decision) -> str:
    who = tr(" and ").join(decision.approvers) or decision.actor or tr("Somebody")
    if not decision.choice:
        return tr("{who} answered this request", who=who)
    return tr(
        '{who} chose "{choice}"', who=who, choice=label_of(config.by_name.get(decision.policy or ""), decision.choice)
    )


def outcome_of(question: Question) -> StageReport:
    record = question.assessment.record
    if (decision := question.decision) and not decision.is_damaged:
        return outcome_of_decision(question.config, decision, question.row)
    if (dropped := record.last_dropped(question.key)) and dropped.has_order and not dropped.by_timeout:
        return _not_carried_out(question, dropped)
    if question.is_undecided:
        return StageReport(Stage.OPEN, "")
    if claim := record.claim(question.key):
        text = tr("{who} withdrew this request, by sending the agent new input.", who=claim.actor or tr("Somebody"))
        return StageReport(Stage.ENDED, text, at=claim.claimed_at)
    if question.wait and question.wait.may_be_unanswered:
        return StageReport(Stage.ENDED, tr("This request may have been answered. An operator can find out."))
    return StageReport(Stage.ENDED, tr("This request is no longer open. It was answered or withdrawn elsewhere."))


def _not_carried_out(question: Question, dropped: Decision) -> StageReport:
    order, wait, then = dropped.order, question.wait, tr("It needs a new decision.")
    if dropped.released_by:
        why = tr("an operator withdrew it")
    elif dropped.state is DecisionState.SUPERSEDED:
        why = tr("the agent had moved on")
    elif wait and order.shown_digest != shown_digest(wait, order.shown):
        why = tr("the request had changed")
    else:
        why = tr("the agent could not use that answer, or now works with other values than these")
        then = tr("Correct your answer. If it was right, tell an operator, who can have the agent ask afresh.")
    text = tr("{chose}, but that was not carried out, because {why}.", chose=_chose(question.config, dropped), why=why)
    if not question.is_undecided:
        return StageReport(Stage.ENDED, text, dropped, dropped.decided_at)
    return StageReport(Stage.OPEN, text if question.obstacle else f"{text} {then}", at=dropped.decided_at)


def outcome_of_decision(config: Config, decision: Decision, row: WaitRow | None = None) -> StageReport:
    chose, setback, stage = _chose(config, decision), row.setback if row else None, Stage.FAILED
    if decision.by_operator:
        return StageReport(Stage.ENDED, tr("An operator has closed this request."), at=decision.decided_at)
    if decision.is_presumed:
        return StageReport(
            Stage.ENDED, tr("This request has ended, and the record of how is lost. It may have been carried out.")
        )
    if decision.by_timeout or decision.is_guarded:
        text = tr(_TIMED_OUT[decision.means]) if decision.by_timeout else tr("{chose}.", chose=chose)
        return StageReport(Stage.ENDED, text, at=decision.decided_at)
    if decision.is_cut_short:
        stage, text = Stage.ENDED, tr("{chose}, but an operator stopped the agent's run before its end.", chose=chose)
        text += " " + tr("Ask them what has been done.")
    elif decision.state is DecisionState.TRIPPED or (setback and setback.cause == Cause.TRIPPED):
        text = tr("{chose}. That stands. The agent was about to go ahead all the same, so it was stopped.", chose=chose)
        text += " " + tr("An operator has to look at it.")
    elif decision.is_over:
        stage, text = Stage.TAKEN, tr("{chose}, and the agent has taken that answer.", chose=chose)
    elif setback and setback.cause:
        text = tr("{chose}. That stands, but it has not gone through yet.", chose=chose)
        text += " " + (tr("An operator has to look at it.") if setback.gave_up else tr("Look again in a minute."))
    else:
        stage, text = Stage.UNDER_WAY, tr("{chose}. That is recorded, and is being passed to the agent.", chose=chose)
    return StageReport(stage, text, decision, decision.decided_at)


def require_undecided(question: Question) -> None:
    """Raises `NotOpen`, which says who decided and when."""
    if not question.is_undecided:
        raise NotOpen(tr("Nothing was changed.") + " " + outcome_of(question).dated_text)


def await_outcome(context: Context, given: StageReport, seconds: float) -> StageReport:
    """Gives up after so long, in an outage or when the daemon stops. The decision is then still under way."""
    started, outcome, decision = time.monotonic(), given, given.decision
    with suppress(DatabaseError):
        while decision:
            record = context.ledger.threads.record(decision.thread_id)
            if (known := record.decision(decision.key)) is None or known.id != decision.id or known.is_damaged:
                return outcome_of(read(context, [decision.key])[0])
            outcome = outcome_of_decision(context.config, known, record.row(decision.key))
            if outcome.stage is not Stage.UNDER_WAY or (waited := time.monotonic() - started) >= seconds:
                break
            # The pauses grow, so that a crowd does not slow what it is waiting for.
            if context.stopping.wait(min(0.015 + waited / 4, seconds - waited)):
                break
    return outcome
