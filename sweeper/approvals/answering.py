"""How an answer becomes a decision that a replica carries out."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sweeper.approvals.access import Visitor, may_decide
from sweeper.approvals.question import Question, readings, require_undecided
from sweeper.base.errors import BadInput, DatabaseError, NotEntitled, NotOpen, Refused, SweeperError, Unconfirmed
from sweeper.base.logs import log
from sweeper.base.model import Key, Order
from sweeper.base.plain import storable
from sweeper.decisions import audit, transitions
from sweeper.decisions.sealing import sealed_entry, sealed_order
from sweeper.engine.context import Context
from sweeper.ledger.records import Decision, DecisionState
from sweeper.policy.governing import facts_of
from sweeper.policy.inputs import with_plain_newlines
from sweeper.policy.orders import on_each_graph
from sweeper.questions.answers import check_answer
from sweeper.questions.facts import shown_digest

LONGEST_COMMENT = 2000  # characters
CONFIRM_SECONDS = 10.0  # for which a ledger that went away during a commit is asked whether it has the decision


@dataclass(frozen=True)
class Submission:
    """What they have chosen and typed. Only an operator can give a `value` in place of a choice."""

    choice: str | None
    comment: str = ""
    typed: Mapping[str, str] = field(default_factory=dict)
    value: Any = None
    digest: str | None = None  # of the question that they were shown


def answer(question: Question, visitor: Visitor, reply: Submission) -> Decision:
    """When it returns, the decision is committed. After any error but `Unconfirmed`, it certainly is not."""
    result = answer_together(question, {question.key: reply.digest}, visitor, reply)[question.key]
    if isinstance(result, SweeperError):
        raise result
    return result


def answer_together(
    first: Question, digests: Mapping[Key, str | None], visitor: Visitor, reply: Submission, until: float | None = None
) -> dict[Key, Decision | SweeperError]:
    """Give one reply to questions of the thread of `first`. Those that are not refused are committed at once.

    One by one, each would have to wait for the run of the one before it.
    """
    started, reply = time.monotonic(), replace(reply, comment=_checked_comment(reply))
    for reading in readings(first, until):
        orders, refusals = [], dict[Key, SweeperError]()
        for key, digest in digests.items():
            try:
                require_undecided(question := replace(reading, key=key))
                orders.append(_order(question, may_decide(visitor, question, started), replace(reply, digest=digest)))
            except (BadInput, NotEntitled, NotOpen) as refusal:
                refusals[key] = refusal
        decisions = _queue(reading, orders, visitor, reply) if orders else []
        if decisions or not orders:
            break
    return {**refusals, **{decision.key: decision for decision in decisions}}


def _checked_comment(reply: Submission) -> str:
    if any(storable(text, len(text)) != text for text in (reply.comment, *reply.typed.values())):
        raise BadInput("the text holds a NUL character, or is not valid Unicode")
    if len(comment := with_plain_newlines(reply.comment).strip()) > LONGEST_COMMENT:
        raise BadInput(f"a comment may have {LONGEST_COMMENT:,} characters, and this one has {len(comment):,}")
    return comment


def _order(question: Question, person: str, reply: Submission) -> Order:
    config, wait, policy = question.config, question.wait, question.subject.policy if question.subject else None
    if question.obstacle or wait is None:
        raise NotOpen(f"This request cannot be answered now, because {question.obstacle}.")
    if reply.digest not in (None, question.digest):
        raise NotOpen("This request has changed since it was shown, so nothing was decided. Read it again.")
    if not config.graphs_of(policy):
        raise BadInput("an answer needs to know the graph; give this wait a policy that has `graph:`")
    means, never_run = policy.meaning_of(reply.choice) if policy and reply.choice else ("other", ())
    shown = () if means == "reject" else question.shown_of_payload
    order = Order(
        *wait.key,
        means=means,
        policy=policy.name if policy else "",
        answer=reply.value if reply.choice is None else _chosen(question, person, reply),
        never_run=never_run,
        max_attempts=config.resume.max_attempts,
        person=person,
        choice=reply.choice,
        given_at=question.now.isoformat(),
        shown=shown,
        shown_digest=shown_digest(wait, shown),
    )
    try:
        check_answer(means, order.answer, wait)
        return on_each_graph(config, policy, facts_of(config, question.assessment.thread, wait), order)[0]
    except Refused as refusal:
        raise BadInput(str(refusal)) from None


def _chosen(question: Question, person: str, reply: Submission) -> Any:
    by_name = {offer.name: offer for offer in question.offers}
    if reply.choice not in by_name:
        raise BadInput(f"choose one of: {', '.join(by_name)}" if by_name else "this request has no choices")
    return by_name[str(reply.choice)].answer(person, reply.comment, reply.typed)


def _queue(reading: Question, orders: list[Order], visitor: Visitor, reply: Submission) -> list[Decision]:
    """None at all if the ledger is behind the tables, or if anything has the thread or has changed it."""
    context, record, thread, now = reading.context, reading.assessment.record, reading.assessment.thread, reading.now
    if reading.assessment.is_news:
        return []
    context.pairing.run()
    seal, decisions, entries = partial(context.source.seal, thread.id), [], []
    for order in orders:
        row = record.row(order.key)
        assert row  # or the assessment would be news
        queued = Decision.of_order(sealed_order(order, seal), row.place, thread.head, now, DecisionState.QUEUED)
        decisions.append(replace(queued, via=visitor.via))
        entries.append(sealed_entry(audit.answer_given(row, order, now, visitor.via, reply.comment, reply.typed), seal))
    with context.ledger.decisions.lock(thread.id) as lock:
        try:
            if not (lock.held and transitions.queue_answer(context.ledger, record, decisions, entries)):
                return []
        except DatabaseError as error:
            _confirm(context, decisions[0], error)
    context.report(entries)
    context.wake.set()
    return decisions


def _confirm(context: Context, decision: Decision, error: DatabaseError) -> None:
    """A commit may have succeeded although its reply was lost, or may still be on its way."""
    give_up_at = time.monotonic() + CONFIRM_SECONDS
    while time.monotonic() < give_up_at:
        with suppress(DatabaseError):
            record = context.ledger.threads.record(decision.thread_id)
            if decision.id in {other.id for other in (*record.decisions, *record.dropped)}:
                return
        time.sleep(0.25)
    log.error("a decision may not have been recorded", thread_id=decision.thread_id, error=str(error))
    raise Unconfirmed("it is not known whether this decision was recorded, because the database went away just then")
