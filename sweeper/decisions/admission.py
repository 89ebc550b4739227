"""Whether a person's resume may go ahead, and in what form. Nothing is written here."""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from datetime import datetime
from typing import Any, NoReturn

from sweeper.base.causes import Cause, with_advice
from sweeper.base.errors import AlreadyDecided, GuardUnavailable, UnknownQuestion
from sweeper.base.model import AnswerEvidence, Key, Place, State, Thread, Wait
from sweeper.base.plain import jsonable
from sweeper.decisions.standing import COPIED, giving_up, is_replayed, is_still_asked
from sweeper.ledger.records import Claim, Decision, Record
from sweeper.sources import Reader

_MAY_HAVE_ACTED = (
    ", and the node may have acted on that answer; give the same answer again, or have an operator check its effects. "
    "`sweeper release` says what giving it up would allow"
)
_RELEASED = (
    ". An operator has given that up, but LangGraph has stored it and would use it again; send the thread new input, "
    "or edit its state and call invoke(None)"
)
_ASK_AGAIN = "update_state has taken a question's id away, and invoke(None) makes its node ask again"


@dataclass(frozen=True)
class ResumeCall:
    """What a person's call asks for."""

    resume: Any  # None if the caller gave none
    jumps: bool  # it has a `goto`
    edits: bool  # it has an `update`
    pinned: str | None  # the checkpoint that it names
    breakpoints: Sequence[Wait]  # where the thread stands at one, which any resume releases
    queued: tuple[datetime, datetime]  # from when the call arrived until it got the thread's lock
    open_on_arrival: Collection[Key] | None  # None if it got the lock at once


@dataclass
class Admission:
    """What that call may do."""

    resume: Any  # for the Command. None if the caller gave none; {} carries on with the answers that are stored.
    answers: list[tuple[Wait, Any]] = field(default_factory=list)  # the waits that this run decides
    retries: list[Key] = field(default_factory=list)  # the waits whose stored answers LangGraph replays
    # Those of `answers` whose questions are not in the tables, so that any task which asks may be the one to take them.
    unasked: list[Wait] = field(default_factory=list)
    by_id: bool = False
    # Whether the run may use an answer without an id that an earlier run has left in the tables.
    may_use_stored_bare: Callable[[Any], bool] = lambda answer: False


def is_by_id(resume: Any) -> bool:
    """LangGraph's own test."""
    return isinstance(resume, dict) and all(isinstance(k, str) and re.fullmatch("[0-9a-f]{32}", k) for k in resume)


def digest(answer: Any) -> str:
    """Objects of different classes are different answers, even if their fields are equal."""
    text = json.dumps(jsonable(answer), sort_keys=True) + "".join(sorted(_class_names(answer)))
    return hashlib.sha256(text.encode()).hexdigest()


def last_answer(answers: Iterable[Decision]) -> Decision | None:
    """The last that carried a value. Releasing a breakpoint with `invoke(None)` is stored as an answer too."""
    return next((decision for decision in reversed(list(answers)) if decision.digest != digest(None)), None)


def _class_names(value: Any) -> Iterator[str]:
    if is_dataclass(value) or hasattr(value, "model_dump"):
        yield type(value).__name__
        value = getattr(value, "__dict__", {})
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _class_names(item)


def open_ids(thread: Thread, record: Record) -> tuple[str, ...]:
    waiting = (wait for wait in thread.questions if wait.state is State.WAITING)
    return tuple(wait.interrupt_id for wait in waiting if not record.decision(wait.key))


def _how_to_answer(ids: Sequence[str]) -> str:
    return f"; to answer what is open now, use Command(resume={{ID: answer}}) with {' or '.join(ids)}" if ids else ""


def refuse(first: Decision | Claim, ids: Sequence[str] = (), advice: str = "") -> NoReturn:
    """`ids` are those of the open questions."""
    who, remark = first.actor or "a person", ""
    if isinstance(first, Claim):
        action, past, at = "input", "replaced with new input", first.claimed_at
    else:
        action, past, at = first.action, first.ending, first.decided_at
        who = f'the sweeper (policy "{first.policy}")' if first.by_timeout else who
        remark = f" ({first.detail})" if first.is_carried_out and first.detail else ""
    how = f"{past} by {who} at {at.isoformat(timespec='seconds')}{remark}{advice}"
    message = f"question {first.interrupt_id} of thread {first.thread_id!r} was {how}{_how_to_answer(ids)}"
    raise AlreadyDecided(message, first.thread_id, first.interrupt_id, first.actor, action, at, tuple(ids))


def unknown_question(thread: Thread, record: Record, cause: str) -> UnknownQuestion:
    ids = open_ids(thread, record)
    rest = _how_to_answer(ids) or f"; {_ASK_AGAIN if thread.detached else 'no question is open'}"
    return UnknownQuestion(f"no node of thread {thread.id!r} got the answer, because {cause}{rest}", ids)


def admit(thread: Thread, record: Record, call: ResumeCall, reader: Reader) -> Admission:
    """Raises `AlreadyDecided` or `GuardUnavailable`."""
    for decision in record.decisions:
        is_in_the_way = decision.is_damaged and (decision.binding or thread.wait(decision.key))
        if is_in_the_way and not since(decision, reader).new_input:
            raise GuardUnavailable(f"a decision on thread {thread.id!r} is damaged; send the thread new input")
    if call.resume is not None and any(wait.in_doubt and wait.state is State.STUCK for wait in thread.waits):
        raise GuardUnavailable(with_advice(Cause.COPIED, f"thread {thread.id!r} got no answer, because {COPIED}"))
    # A call that names an older checkpoint forks the thread there, and leaves what is open now as it is.
    is_replay = call.pinned is not None and call.pinned not in thread.heads.values()
    for decision in record.decisions:
        if decision.has_order and (advice := _bars_every_run(decision, thread, call, is_replay)):
            refuse(decision, advice=advice)
    for decision in record.dropped:
        if decision.released_by and not record.decision(decision.key) and is_replayed(decision, thread):
            refuse(decision, advice=_RELEASED)
    check = _Check(thread, record, call, reader)
    if is_replay:
        admission = check.replay()
    else:
        form = check.by_id if is_by_id(call.resume) else check.no_answer if call.resume is None else check.bare
        admission = form()
        admission.answers += [(wait, None) for wait in call.breakpoints]
    check.keeps_answers(admission, forks=is_replay or (call.pinned is not None and call.resume is None))
    check.came_after_its_questions(admission)
    return admission


def since(decision: Decision, reader: Reader) -> AnswerEvidence:
    """Its `restarted` and `new_input` tell what the thread has had after the decision was made."""
    return reader.evidence([(decision.key, Place("", decision.head, ""))])[decision.key]


class _Check:
    """Compares what one call gives with the decisions that stand. There is a method for each form of call."""

    def __init__(self, thread: Thread, record: Record, call: ResumeCall, reader: Reader) -> None:
        self._thread, self._record, self._call, self._reader = thread, record, call, reader
        self._ordered = {decision.key: decision for decision in record.decisions if decision.has_order}
        self._answers = {decision.key: decision for decision in record.decisions if decision.is_guarded}
        self._open_ids = open_ids(thread, record)
        self._meant = next((key.interrupt_id for key in call.open_on_arrival or ()), "")  # by an answer that has queued

    def by_id(self, among: Sequence[Wait] | None = None) -> Admission:
        admission, questions = Admission({}, by_id=True), self._thread.questions if among is None else among
        for interrupt_id, answer in self._call.resume.items():
            wait = next((wait for wait in questions if wait.interrupt_id == interrupt_id), None)
            about = [
                d for d in self._record.decisions if d.interrupt_id == interrupt_id and (not wait or d.key == wait.key)
            ]
            for decision in about:
                if decision.has_order:
                    refuse(decision, self._open_ids)
            if wait and wait.state is not State.STUCK:
                self._require_same(self._answers.get(wait.key), answer)
                admission.resume[interrupt_id] = answer
                admission.answers.append((wait, answer))
                continue
            # The question has its answer already. The id is not passed on, because LangGraph would give this answer
            # to the next question of the same task.
            if about:
                self._require_same(about[-1], answer)
                if self._call.breakpoints:  # a second click must not release the breakpoint that follows
                    self._refuse(about[-1])
            elif wait:
                self._require_stored(wait, answer)
            else:
                self._refuse_gone(interrupt_id, f"the thread is not waiting for question {interrupt_id}")
            admission.retries += [wait.key] if wait else []
        return admission

    def bare(self) -> Admission:
        """An answer without an id goes to whichever question asks first."""
        self._refuse_bare_after_orders()
        answer, questions = self._call.resume, self._thread.questions
        if not questions:
            return self._bare_with_nothing_asked()
        unanswered = [wait for wait in questions if wait.state is not State.STUCK]
        for wait in unanswered or questions:
            self._require_same(self._answers.get(wait.key), answer)
            if not unanswered and wait.key not in self._answers:
                self._require_stored(wait, answer)
        if unanswered:
            return Admission(answer, [(wait, answer) for wait in unanswered])
        return Admission({}, retries=[wait.key for wait in questions])

    def _bare_with_nothing_asked(self) -> Admission:
        """The answer is late, is a retry, releases a breakpoint, or is for a node that will ask again after an edit.

        Only in the last case is it passed on. Otherwise it would go to a question that nobody has seen yet.
        """
        thread, answer = self._thread, self._call.resume
        unanswered = []
        for wait in thread.detached:
            earlier = self._answers.get(wait.key)
            if earlier and earlier.head <= wait.place.checkpoint_id:  # before the edit
                self._require_same(earlier, answer)
            unanswered += [] if earlier and earlier.is_over else [wait]
        if self._call.breakpoints and not thread.detached:
            return Admission({})
        last = last_answer(self._answers.values())
        if last and not (last.paused and thread.pauses) and not since(last, self._reader).restarted:
            self._require_same(last, answer)
            is_unused = last.head == thread.head and not thread.started
            return Admission(answer if is_unused else {}, retries=[] if last.is_over else [last.key])
        if thread.detached:  # the tables show only the first of several questions that edits have taken away
            waits = unanswered or [wait for wait in thread.pauses if wait not in self._call.breakpoints]
            return Admission(answer, [(wait, answer) for wait in waits], unasked=waits)
        if not thread.pauses or thread.was_edited:
            self._refuse_gone(self._meant, "the thread has asked nothing")
        if not (last and last.paused):  # the guard has not seen it stop, so its run may as well have died
            self._refuse_gone(self._meant, "the thread has asked nothing, and invoke(None) runs it on")
        return Admission({}, [(wait, None) for wait in thread.pauses])

    def no_answer(self) -> Admission:
        """`invoke(None)`, or a `Command` that only updates or jumps."""
        questions = self._thread.questions
        standing = [self._answers[wait.key] for wait in questions if wait.key in self._answers]
        in_flight = (wait for wait in questions if wait.state is State.IN_FLIGHT)
        is_cut_short = any(wait.key in self._answers or not wait.may_be_unanswered for wait in in_flight)
        is_given_up = any(self._record.last_dropped(wait.key) for wait in questions if wait.key not in self._answers)

        def is_the_standing_answer(stored: Any) -> bool:
            return is_cut_short and not is_given_up and all(decision.digest == digest(stored) for decision in standing)

        stuck = [wait.key for wait in questions if wait.state is State.STUCK]
        return Admission(None, retries=stuck, may_use_stored_bare=is_the_standing_answer)

    def replay(self) -> Admission:
        """Without an answer, a replay asks its questions anew. With one, it answers those of that checkpoint again."""
        answer, pinned = self._call.resume, self._call.pinned
        if is_by_id(answer):
            return replace(self.by_id(self._thread.detached), resume=answer, by_id=False)
        if answer is None:
            return Admission(None)
        self._refuse_bare_after_orders()
        given_there = [d for d in self._answers.values() if pinned in (d.head, d.place.checkpoint_id)]
        self._require_same(next((d for d in reversed(given_there) if not d.place.is_breakpoint), None), answer)
        return Admission(answer, [(w, answer) for w in self._thread.detached if w.place.checkpoint_id == pinned])

    def keeps_answers(self, admission: Admission, forks: bool) -> None:
        """A call that would go round an answer, or have its question asked anew, has to come with that same answer."""
        thread, call = self._thread, self._call
        repeated = [wait.key for wait, _ in admission.answers] + admission.retries * (call.resume is not None)
        for key, decision in self._answers.items():
            asks_anew = not decision.is_over and (forks or not (thread.wait(key) or is_replayed(decision, thread)))
            if key not in repeated and is_still_asked(decision, thread) and (call.jumps or call.edits or asks_anew):
                self._refuse(decision)

    def came_after_its_questions(self, admission: Admission) -> None:
        """A second click arrives while the run of the first goes on. It must not answer what that run asks next."""
        call, given = self._call, {wait.key for wait, _ in admission.answers} | {*admission.retries}
        arrived_at, locked_at = call.queued
        for decision in self._record.decisions if given else ():
            may_be_meant = not is_by_id(call.resume) or decision.interrupt_id in call.resume
            if may_be_meant and arrived_at < decision.moved_at <= locked_at:
                refuse(decision, self._open_ids, ", and this call arrived before that run had ended")
        if call.open_on_arrival is not None and not given <= {*call.open_on_arrival}:
            self._refuse_gone(self._meant, "it arrived before the question was asked")

    def _refuse_bare_after_orders(self) -> None:
        for decision in reversed(self._ordered.values()):
            if self._thread.wait(decision.key) or (decision.binding and not decision.only_marks):
                refuse(decision, self._open_ids, ", and an answer without an id may have been meant for it")

    def _require_same(self, earlier: Decision | None, answer: Any) -> None:
        """The same answer again is a retry. Any other answer comes too late."""
        if earlier and earlier.digest != digest(answer):
            self._refuse(earlier)

    def _require_stored(self, wait: Wait, answer: Any) -> None:
        """An answer that was given without the guard has failed. LangGraph would use that one, whatever is given."""
        if self._reader.evidence([(wait.key, wait.place)])[wait.key].stored != (jsonable(answer),):
            cause = "LangGraph has stored another answer to that question, which invoke(None) runs again"
            raise unknown_question(self._thread, self._record, cause)

    def _refuse(self, earlier: Decision) -> NoReturn:
        refuse(earlier, self._open_ids, _MAY_HAVE_ACTED if is_still_asked(earlier, self._thread) else "")

    def _refuse_gone(self, interrupt_id: str, cause: str) -> NoReturn:
        for claim in self._record.claims:
            if claim.interrupt_id == interrupt_id:
                refuse(claim, self._open_ids)
        raise unknown_question(self._thread, self._record, cause)


def _bars_every_run(decision: Decision, thread: Thread, call: ResumeCall, is_replay: bool) -> str | None:
    """Why this order's decision forbids the call, whatever it answers. The text ends the error's message."""
    wait, expired = thread.wait(decision.key), decision.means == "expire"
    if decision.bars(thread.head):
        return ", and that run was stopped before a node that it must never run; send new input"
    # An answer to another question has queued until this decision's own question had gone.
    only_answers = is_by_id(call.resume) and not (call.jumps or call.edits or is_replay)
    if decision.is_unfinished and (expired or not thread.questions or not (decision.by_timeout or only_answers)):
        return ", and that run is yet to be finished"
    # With no answer, even a run pinned to the head forks the thread and asks its questions anew.
    if (is_replay or call.resume is None) and call.pinned in (decision.head, decision.place.checkpoint_id):
        return ", and a run from that checkpoint would decide it again"
    # An edit of the state or a jump approves as well as an answer does, and carries no id to go by.
    goes_round_question = call.jumps or (thread.was_edited and bool(thread.waits))
    expired_question_is_gone = decision.only_marks and wait is None
    if wait and wait.state is State.PAUSED:
        return f"; send new input, or have an operator run {giving_up(decision)}"
    if decision.binding and (goes_round_question or expired_question_is_gone):
        return "; send new input, or have an operator run `sweeper release --late-answers`"
    return None
