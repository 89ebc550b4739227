"""How an answer becomes one of several approvals, or a decision that a replica carries out."""

import json
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from sweeper.approvals.access import Visitor, may_decide
from sweeper.approvals.counting import Tally
from sweeper.approvals.question import (
    Question,
    Stage,
    StageReport,
    outcome_of,
    outcome_of_decision,
    readings,
    require_undecided,
)
from sweeper.base.errors import (
    BadInput,
    Busy,
    DatabaseError,
    LookupFailed,
    NotEntitled,
    NotOpen,
    Refused,
    SweeperError,
    Unconfirmed,
)
from sweeper.base.logs import log
from sweeper.base.model import Entry, Key, Order, Wait
from sweeper.base.plain import storable
from sweeper.decisions import audit, transitions
from sweeper.decisions.sealing import TYPED, sealed_entry, sealed_order, unsealed_entry
from sweeper.engine.context import Context
from sweeper.language import for_translation, tr
from sweeper.ledger.records import Approval, Decision, DecisionState, WaitRow
from sweeper.people.roles import Right
from sweeper.policy.choices import Filled, Offer
from sweeper.policy.governing import facts_of
from sweeper.policy.inputs import with_plain_newlines
from sweeper.policy.orders import on_each_graph
from sweeper.questions.answers import check_answer, released_tools
from sweeper.questions.facts import shown_digest

LONGEST_COMMENT = 2000  # characters
BLOCKED = for_translation("This request cannot be answered at the moment. Please tell an operator.")
CONFIRM_SECONDS = 10.0  # for which a ledger that went away during a commit is asked whether it has the decision


@dataclass(frozen=True)
class Submission:
    """What they have chosen and typed. Only an operator can give a `value` in place of a choice."""

    choice: str | None
    comment: str = ""
    typed: Mapping[str, str] = field(default_factory=dict)
    value: Any = None
    digest: str | None = None  # of the question that they were shown, if they say


def answer(question: Question, visitor: Visitor, reply: Submission) -> StageReport:
    """When it returns, the answer is committed. After any error but `Unconfirmed`, it certainly is not."""
    result = answer_together(question, {question.key: reply}, visitor)[question.key]
    if isinstance(result, SweeperError):
        raise result
    return result


def answer_together(
    first: Question, replies: Mapping[Key, Submission], visitor: Visitor, until: float | None = None
) -> dict[Key, StageReport | SweeperError]:
    """Answer questions of the thread of `first`. Those that are not refused are committed at once.

    One by one, each would have to wait for the run of the one before it. Only where approvals are counted do they go
    so, because each may rule the next one out.
    """
    answers = {key: _Answer(visitor, reply) for key, reply in replies.items()}
    results: dict[Key, StageReport | SweeperError] = {}
    try:
        for reading in readings(first, until):
            accepted: list[_Accepted] = []
            for key in (key for key in answers if key not in results):
                try:
                    if done := answers[key].as_repeat(question := replace(reading, key=key)):
                        results[key] = done
                    elif not (accepted and reading.config.policy_set.need_approvers):
                        accepted.append(answers[key].accepted(question))
                except (BadInput, NotEntitled, NotOpen) as refusal:
                    results[key] = refusal
            results |= _commit(reading, accepted) if accepted and not reading.assessment.is_news else {}
            if len(results) == len(answers):
                break
    except (Busy, Unconfirmed, LookupFailed, DatabaseError) as error:
        return {key: results.get(key, error) for key in answers}
    return results


class _Accepted(NamedTuple):
    """An answer that has passed every check. Without a decision, it is one more approval in its row."""

    row: WaitRow
    entry: Entry
    decision: Decision | None
    report: StageReport


class _Answer:
    """One person's answer to one wait, which is checked again whenever its thread has changed under it."""

    def __init__(self, visitor: Visitor, reply: Submission) -> None:
        self._visitor, self._reply, self._started = visitor, reply, time.monotonic()
        self._authorized: object = None  # what the user's own system has said yes to

    def as_repeat(self, question: Question) -> StageReport | None:
        """A double click, or a request that is sent again, gets the outcome of the first."""
        visitor, reply, decision = self._visitor, self._reply, question.decision
        if not (decision and decision.has_order and decision.choice == reply.choice and visitor.via != "command"):
            return None
        roles, name = question.roles(self._started), str(visitor.person or visitor.user)
        for person in (p for p in decision.approvers or [decision.actor] if p and roles.is_signed_in_as(name, p)):
            given = last_answer_of(question.context, question.key, person, decrypted=True)
            typed = {name: text for name, text in ((given and given.fields) or {}).items() if name.startswith(TYPED)}
            is_same = (
                given and typed == audit.typed_fields(reply.typed) and _checked_comment(reply) in ("", given.comment)
            )
            if is_same and not roles.has_left(person):
                return outcome_of(question)._replace(person=person)
        return None

    def accepted(self, question: Question) -> _Accepted:
        require_undecided(question)
        right, row, wait = may_decide(self._visitor, question, self._started), question.row, question.wait
        if question.obstacle or wait is None or row is None:
            is_for_a_page = self._visitor.via in ("link", "page")  # which says more, to whoever can use that
            raise NotOpen(
                tr(BLOCKED) if is_for_a_page else f"This request cannot be answered now, because {question.obstacle}."
            )
        reply, tally = replace(self._reply, comment=_checked_comment(self._reply)), Tally(question, self._started)
        if reply.digest != row.digest and (
            reply.digest is not None or (row.is_revised and self._visitor.via != "command")
        ):
            raise NotOpen(tr("This request has changed since it was shown, so nothing was decided. Read it again."))
        offer = _offer(question, reply.choice)
        entry = question.roles(self._started).entry(right.person) if reply.typed or question.needs > 1 else None
        inputs = (
            offer.read(reply.comment, reply.typed, entry.language if entry else None)
            if offer
            else {"value": reply.value}
        )
        values = inputs | ({"comment": reply.comment} if offer and offer.needs_comment else {})
        is_listed = question.needs > 1 and entry is not None
        by_operator = self._visitor.via == "command"
        own = Approval(
            right.person,
            right.principal,
            reply.choice,
            json.dumps(values, sort_keys=True),
            False,
            row.digest,
            is_listed,
            question.now,
            question.needs,
            by_operator,
        )
        is_no = bool(question.subject and offer and question.subject.policy.meaning_of(offer.name)[0] == "reject")
        agreeing = [own] if is_no or question.needs == 1 else tally.agreeing(own)
        if not is_no:
            tally.require_no_bar(right, by_operator)
        people = [approval.person for approval in agreeing]
        given = offer.build(Filled(right.person, reply.comment, inputs, people)) if offer else reply.value
        order = _order(question, wait, right.person, reply.choice, given)
        self._authorize(question, right, inputs)
        if is_no or len(agreeing) >= question.needs:
            return self._as_decision(question, row, right, reply, order, agreeing)
        return self._as_approval(question, row, right, reply, own, tally)

    def _authorize(self, question: Question, right: Right, inputs: Mapping[str, Any]) -> None:
        row, wait = question.row, question.wait
        assert row and wait
        about = {"thread_id": row.thread_id, "wait_id": row.key.wait_id, "type": row.type, "policy": row.policy}
        about |= {"payload": wait.payload, "requester": row.requester, "on_behalf_of": right.on_behalf_of}
        if about != self._authorized:
            question.context.directory.require_authorized(right.person, about, self._reply.choice, inputs)
            self._authorized = about

    def _as_decision(
        self, question: Question, row: WaitRow, right: Right, reply: Submission, order: Order, agreeing: list[Approval]
    ) -> _Accepted:
        order = sealed_order(order, partial(question.context.source.seal, row.thread_id))
        people = tuple(approval.person for approval in agreeing)
        principals = tuple(approval.principal for approval in agreeing if approval.principal != approval.person)
        decision = Decision.of_order(
            order, row.place, question.assessment.thread.head, question.now, DecisionState.QUEUED
        )
        decision = replace(decision, via=self._visitor.via, approvers=people, principals=principals)
        with_others = f"together with {', '.join(people[:-1])}" if people[1:] else None
        detail = "; ".join(filter(None, [with_others, audit.calls_in(order.tools)])) or None
        entry = self._entry(question, row, right, reply, "answered", answer=storable(order.answer), detail=detail)
        return _Accepted(
            row, entry, decision, outcome_of_decision(question.config, decision)._replace(person=right.person)
        )

    def _as_approval(
        self, question: Question, row: WaitRow, right: Right, reply: Submission, own: Approval, tally: Tally
    ) -> _Accepted:
        """It takes the place of any earlier one by the same person. The same again changes nothing."""
        counts = {"count": len(tally.agreeing(own)), "needs": question.needs}
        said = tr(
            "The approval of {person} is recorded. It is {count} of the {needs} that are needed.",
            person=right.person,
            **counts,
        )
        if who := tr(" and ").join(approval.person for approval in tally.differing(own)):
            said += " " + tr("It differs from that of {who}, and only equal approvals add up.", who=who)
        report, detail = (
            StageReport(Stage.COUNTED, said, person=right.person),
            "{count} of the {needs} approvals that are needed".format(**counts),
        )
        entry = self._entry(question, row, right, reply, "counted", detail=detail)
        is_same = any(replace(approval, at=own.at) == own for approval in tally.standing)
        last = last_answer_of(question.context, row.key, right.person, decrypted=True) if is_same else None
        if not (last and reply.comment in ("", last.comment)):
            sealed = question.context.source.seal(row.thread_id, own.values)
            others = (approval for approval in tally.stored if not tally.is_own(approval, right))
            approvals = (*others, replace(own, values=sealed, is_sealed=True) if sealed else own)
            row = replace(row, approvals=approvals).changed_by(right.person, reply.choice)
        return _Accepted(row, entry, None, report)

    def _entry(
        self, question: Question, row: WaitRow, right: Right, reply: Submission, outcome: str, **more: Any
    ) -> Entry:
        link = question.subject and question.subject.link()
        about = {name: value for name, value in (("link", link), ("requester", row.requester)) if value}
        shown = storable(question.shown | about, sys.maxsize)
        how = {"via": self._visitor.via, "choice": reply.choice, "comment": reply.comment or None, "shown": shown}
        who = {"actor": right.person, "on_behalf_of": right.on_behalf_of}
        entry = audit.answer_given(row, question.now, outcome, reply.typed, **who, **how, **more)
        return sealed_entry(entry, partial(question.context.source.seal, row.thread_id))


def last_answer_of(context: Context, key: Key, person: str, decrypted: bool) -> Entry | None:
    """The audit's row of it."""
    entries = context.ledger.reports.audit(thread_id=key.thread_id)
    last = [None, *(e for e in entries if e.via and (e.interrupt_id, e.ordinal, e.actor) == (*key[1:], person))][-1]
    return unsealed_entry(last, context.source.unseal) if last and decrypted else last


def _checked_comment(reply: Submission) -> str:
    if any(storable(text, len(text)) != text for text in (reply.comment, *reply.typed.values())):
        raise BadInput(tr("the text holds a NUL character, or is not valid Unicode"))
    if len(comment := with_plain_newlines(reply.comment).strip()) > LONGEST_COMMENT:
        raise BadInput(
            tr(
                "a comment may have {most:,} characters, and this one has {count:,}",
                most=LONGEST_COMMENT,
                count=len(comment),
            ),
            "comment",
        )
    return comment


def _order(question: Question, wait: Wait, person: str, choice: str | None, given: Any) -> Order:
    config, policy = question.config, question.subject.policy if question.subject else None
    if not config.graphs_of(policy):
        raise BadInput("an answer needs to know the graph; give this wait a policy that has `graph:`")
    means, never_run = policy.meaning_of(choice) if policy and choice else ("other", ())
    shown = () if means == "reject" else question.shown_of_payload
    order = Order(
        *wait.key,
        means=means,
        policy=policy.name if policy else "",
        answer=given,
        never_run=never_run,
        max_attempts=config.resume.max_attempts,
        person=person,
        choice=choice,
        tools=released_tools(wait, given),
        given_at=question.now.isoformat(),
        shown=shown,
        shown_digest=shown_digest(wait, shown),
    )
    try:
        check_answer(means, order.answer, wait)
        return on_each_graph(config, policy, facts_of(config, question.assessment.thread, wait), order)[0]
    except Refused as refusal:
        raise BadInput(str(refusal)) from None


def _offer(question: Question, choice: str | None) -> Offer | None:
    by_name = {offer.name: offer for offer in question.offers}
    if choice is not None and choice not in by_name:
        fault = f"the choice must be one of: {', '.join(by_name)}" if by_name else "this request has no choices"
        raise BadInput(fault, "choice")
    return None if choice is None else by_name[choice]


def _commit(reading: Question, accepted: list[_Accepted]) -> dict[Key, StageReport]:
    """None of them if anything has the thread, or has changed it since it was read."""
    context, record, first = reading.context, reading.assessment.record, accepted[0]
    context.pairing.run()
    decisions, entries = [item.decision for item in accepted if item.decision], [item.entry for item in accepted]
    if not decisions and first.row == record.row(first.row.key):
        return {first.row.key: first.report}
    with context.ledger.decisions.lock(record.thread.thread_id) as lock:
        try:
            if decisions:
                is_written = lock.held and transitions.queue_answer(context.ledger, record, decisions, entries)
            else:
                is_written = lock.held and context.ledger.threads.amend(record.thread, first.row, first.entry)
            if not is_written:
                return {}
        except DatabaseError as error:
            _confirm(context, first, error)
    context.report(entries)
    context.wake.set()
    return {item.row.key: item.report for item in accepted}


def _confirm(context: Context, accepted: _Accepted, error: DatabaseError) -> None:
    """A commit may have succeeded although its reply was lost, or may still be on its way."""
    give_up_at = time.monotonic() + CONFIRM_SECONDS
    while time.monotonic() < give_up_at:
        with suppress(DatabaseError):
            record, decision = context.ledger.threads.record(accepted.row.thread_id), accepted.decision
            if decision and decision.id in {other.id for other in (*record.decisions, *record.dropped)}:
                return
            if not decision and (row := record.row(accepted.row.key)) and accepted.row.approvals[-1] in row.approvals:
                return
        time.sleep(0.25)
    log.error("a decision may not have been recorded", thread_id=accepted.row.thread_id, error=str(error))
    raise Unconfirmed("it is not known whether this decision was recorded, because the database went away just then")
