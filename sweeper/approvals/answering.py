"""Who may decide which waits, and how an answer becomes a decision that a replica carries out."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from sweeper.approvals.question import (
    Outcome,
    Question,
    Stage,
    outcome_of,
    outcome_of_decision,
    read,
    readings,
    require_undecided,
)
from sweeper.decisions import audit, transitions
from sweeper.engine.context import Context
from sweeper.errors import BadInput, DatabaseError, LookupFailed, NotEntitled, NotOpen, Refused, Unconfirmed, Unresolved
from sweeper.ledger.records import Decision, DecisionState
from sweeper.logs import log
from sweeper.model import Key, Order
from sweeper.people.roles import Roles
from sweeper.plain import storable
from sweeper.policy.answers import check_answer
from sweeper.policy.choices import shown_digest
from sweeper.policy.governing import facts_of
from sweeper.policy.inputs import with_plain_newlines
from sweeper.policy.orders import on_each_graph

LONGEST_COMMENT = 2000  # characters
CONFIRM_SECONDS = 10.0  # for which a ledger that went away during a commit is asked whether it has the decision
SHOWN = 50
REUSE_SECONDS = 60.0  # of a lookup, for this list alone. An answer looks its people up anew.
LOOKUP_SECONDS = 10.0  # for all of the lookups of one list


@dataclass(frozen=True)
class Visitor:
    """Who is answering, as far as their way in has proved it."""

    via: Literal["link", "page", "command"]
    person: str | None = None  # the id in a link, or an operator's name
    user: str | None = None  # the name that the sign-in proxy gives

    def require_own_link(self, question: Question) -> None:
        """Raises `NotEntitled` if somebody is signed in, and the link is another's."""
        if self.person and self.user and not question.roles(time.monotonic()).is_signed_in_as(self.user, self.person):
            raise NotEntitled("this link was sent to somebody else")

    def decider(self, question: Question, since: float) -> str:
        """The id under which they may decide an undecided wait. Raises `NotEntitled` or `LookupFailed`."""
        roles, row, subject = question.roles(since), question.row, question.subject
        if row and self.via == "command":  # whoever has the ledger's password need not be the assignee
            roles.refuse_requester(str(self.person), row)
            return str(self.person)
        if not (row and subject and subject.policy.assignee and subject.policy.choices):
            raise NotEntitled("this request cannot be decided here")
        if subject.parties.is_requester_unknown:
            raise NotEntitled("it is not known who made this request, so it cannot be decided here")
        if self.person:
            return roles.decider(row, lambda person_id: person_id == self.person)
        return roles.decider(row, lambda person_id: roles.is_signed_in_as(str(self.user), person_id))


@dataclass(frozen=True)
class Reply:
    """What they have chosen and typed. Only an operator can give a `value` in place of a choice."""

    choice: str | None
    comment: str = ""
    typed: Mapping[str, str] = field(default_factory=dict)
    value: Any = None
    digest: str | None = None  # of the question that they were shown


def answer(context: Context, key: Key, visitor: Visitor, reply: Reply, give_up_at: float | None = None) -> Decision:
    """When it returns, the decision is committed. After any error but `Unconfirmed`, it certainly is not."""
    started, comment = time.monotonic(), _checked_comment(reply)
    for question in readings(context, key, give_up_at):
        require_undecided(question)
        order = _order(question, visitor.decider(question, started), reply, comment)
        if decision := _queue(question, order, visitor, replace(reply, comment=comment)):
            break
    assert decision
    return decision


def _checked_comment(reply: Reply) -> str:
    if any(storable(text, len(text)) != text for text in (reply.comment, *reply.typed.values())):
        raise BadInput("the text holds a NUL character, or is not valid Unicode")
    if len(comment := with_plain_newlines(reply.comment).strip()) > LONGEST_COMMENT:
        raise BadInput(f"a comment may have {LONGEST_COMMENT:,} characters, and this one has {len(comment):,}")
    return comment


def _order(question: Question, person: str, reply: Reply, comment: str) -> Order:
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
        answer=reply.value if reply.choice is None else _chosen(question, person, reply, comment),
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


def _chosen(question: Question, person: str, reply: Reply, comment: str) -> Any:
    by_name = {offer.name: offer for offer in question.offers}
    if reply.choice not in by_name:
        raise BadInput(f"choose one of: {', '.join(by_name)}" if by_name else "this request has no choices")
    return by_name[str(reply.choice)].answer(person, comment, reply.typed)


def _queue(question: Question, order: Order, visitor: Visitor, reply: Reply) -> Decision | None:
    """None if the ledger is behind the tables, or if anything has the thread or has changed it."""
    context, assessment, row, now = question.context, question.assessment, question.row, question.now
    if assessment.is_news or row is None:
        return None
    context.pairing.run()
    queued = Decision.of_order(order, row.place, assessment.thread.head, now, DecisionState.QUEUED)
    decision = replace(queued, via=visitor.via)
    entry = audit.answer_given(row, order, now, visitor.via, reply.comment, reply.typed)
    with context.ledger.decisions.lock(order.thread_id) as lock:
        try:
            if not (lock.held and transitions.queue_answer(context.ledger, assessment.record, decision, entry)):
                return None
        except DatabaseError as error:
            _confirm(context, decision, error)
    context.report([entry])
    context.wake.set()
    return decision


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


def await_outcome(context: Context, decision: Decision, seconds: float) -> Outcome:
    """Gives up waiting after so long, or when a database is away. The decision is then still under way."""
    give_up_at, outcome = time.monotonic() + seconds, outcome_of_decision(decision)
    with suppress(DatabaseError):
        while (outcome := outcome_of(read(context, [decision.key])[0])).stage is Stage.UNDER_WAY:
            if time.monotonic() >= give_up_at:
                break
            time.sleep(0.1)
    return outcome


class Inbox(NamedTuple):
    """The waits with the nearest deadlines."""

    questions: list[Question]
    has_more: bool
    is_uncertain: bool  # a lookup has failed, so some waits may be missing


def inbox(context: Context, user: str) -> Inbox:
    config, ledger, started = context.config, context.ledger, time.monotonic()
    policies = [policy.name for policy in config.policies if policy.assignee and policy.choices]
    now, since, people, is_uncertain = ledger.now(), started - REUSE_SECONDS, set(), False
    for person_id, policy in ledger.reports.deciders(policies):
        roles = Roles.under(config, policy, context.directory, now, since)
        try:
            if time.monotonic() > started + LOOKUP_SECONDS:
                raise LookupFailed
            if roles.is_signed_in_as(user, person_id) or roles.is_signed_in_as(user, roles.stand_in(person_id)):
                people.add(person_id)
        except Unresolved as error:
            is_uncertain |= isinstance(error, LookupFailed)
    # Some rows will turn out to be the user's own requests, or to have been decided since the last scan.
    rows, questions = ledger.reports.waits_of(people, policies, 4 * SHOWN), []
    for question in read(context, [row.key for row in rows]):
        try:
            with suppress(NotEntitled):
                if question.is_undecided and Visitor("page", user=user).decider(question, since):
                    questions.append(question)
        except LookupFailed:
            is_uncertain = True
    return Inbox(questions[:SHOWN], len(questions) > SHOWN or len(rows) == 4 * SHOWN, is_uncertain)
