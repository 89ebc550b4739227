"""Guard a resume: lock the thread, admit the answers, commit their decisions, and record how the run ended."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import timedelta
from functools import cache
from typing import Any

from langgraph.types import Command

from sweeper.agent.session import GuardedCall, GuardedRun, explaining_format, logging_failure
from sweeper.base.errors import DatabaseError, GuardUnavailable, NeedsApprovers, ReadOnly
from sweeper.base.model import AnswerEvidence, Entry, Key, State, Thread, Wait
from sweeper.base.plain import storable
from sweeper.decisions import audit, transitions
from sweeper.decisions.admission import (
    Admission,
    ResumeCall,
    admit,
    digest,
    is_by_id,
    last_answer,
    refuse,
    since,
    unknown_question,
)
from sweeper.decisions.approvers import NOT_MATCHED, awaits_matching, require_no_approvers, undecided_questions
from sweeper.decisions.recovery import Recovery
from sweeper.decisions.standing import is_being_replaced, with_ledger
from sweeper.graph.answer_watch import AnswerWatch
from sweeper.graph.edges import is_breakpoint
from sweeper.graph.saver_hooks import LoadHooks, in_order, with_hooks
from sweeper.ledger.decisions import Lock
from sweeper.ledger.records import GUARD, Author, Decision, DecisionState, Record
from sweeper.questions.answers import released_tools

LOCK_FOR = timedelta(hours=1)  # past this a frozen agent loses the lock; its decision still stands


class Answering:
    """The guard's part before and after one run whose input is a `Command` or None."""

    _lock: Lock
    _admission: Admission
    _watch: AnswerWatch

    def __init__(self, call: GuardedCall) -> None:
        self._call, self._ledger = call, call.session.ledger
        self._held = ExitStack()
        self._open_on_arrival: list[Key] | None = None
        self._given: list[Decision] = []  # the answers that this run gives, or gives again
        self._earlier: list[Decision] = []  # the other answers that came through the guard

    def enter(self, given: Command[Any] | None) -> GuardedRun:
        """Raises `AlreadyDecided` or `GuardUnavailable`. Otherwise the thread stays locked until `leave` is called."""
        try:
            with explaining_format(self._ledger), ExitStack() as stack:
                run = self._admit(given, self._take_turn(stack, given))
                self._held = stack.pop_all()
                return run
        except DatabaseError as error:
            raise GuardUnavailable(f"the answer was not given, because the guard cannot check it: {error}") from None

    def _take_turn(self, stack: ExitStack, given: Command[Any] | None) -> Thread:
        """Queue behind other runs, new input that is under way, and people's decisions on the thread's other questions.

        Any resume runs the nodes of all open questions, and may leave the graph before such a decision has been read.
        """
        resume: Any
        call, resume, is_unmatched = self._call, given.resume if given else None, False
        for seconds_left in call.tries():
            with ExitStack() as attempt:
                lock = attempt.enter_context(self._ledger.decisions.lock(call.thread_id, LOCK_FOR, seconds_left))
                call.prepare(self._ledger, lock.overview)
                if lock.held or self._open_on_arrival is None:
                    thread = with_ledger(call.read(), lock.record)
                claims = (is_being_replaced(lock.record, thread, claim.key, lock.now) for claim in lock.record.claims)
                ahead = [
                    d for d in lock.record.unfinished if is_by_id(resume) and not d.by_timeout and thread.wait(d.key)
                ]
                was_unmatched, is_unmatched = (
                    is_unmatched,
                    bool(given) and awaits_matching(lock.overview, thread, lock.record),
                )
                if lock.held and not (ahead or any(claims) or is_unmatched):
                    self._lock = lock
                    stack.push(attempt.pop_all())
                    return thread
            if is_unmatched and not was_unmatched:
                self._ledger.threads.announce(call.thread_id)
            if self._open_on_arrival is None:
                self._open_on_arrival = [wait.key for wait in thread.waits_and_detached]
            for decision in lock.record.decisions:
                if decision.has_order and is_by_id(resume) and decision.interrupt_id in resume:
                    refuse(decision)
        if ahead:
            raise call.would_drop(ahead[0], "which has yet to run; try again")
        raise GuardUnavailable(NOT_MATCHED) if is_unmatched and lock.held else call.thread_is_busy()

    def _admit(self, given: Command[Any] | None, thread: Thread) -> GuardedRun:
        call, lock = self._call, self._lock
        if not thread.is_writable:
            raise ReadOnly
        record = self._reconcile(lock.record, thread)
        named = {row.key for row in record.waits}  # a policy names their nodes as breakpoints
        pauses = [w for w in thread.pauses if w.key in named or is_breakpoint(call.handle.graph, w, call.options)]
        queued = lock.now - timedelta(seconds=lock.asked_at - call.made_at), lock.now
        resume, goto, update = (given.resume, given.goto, given.update) if given else (None, None, None)
        asked = ResumeCall(resume, bool(goto), bool(update), call.pinned, pauses, queued, self._open_on_arrival)
        admission = self._admission = admit(thread, record, asked, call.handle.reader)
        self._require_no_approvers(thread, record, asked)
        if record.unfinished and thread.pauses:
            raise GuardUnavailable(f"the sweeper's run on thread {thread.id!r} is yet to be finished; try again")
        self._decide(thread, record, admission)
        waits, head = [wait for wait, _ in admission.answers], None if call.pinned else thread.head
        self._watch = AnswerWatch(waits, admission.unasked, head)
        hooks = LoadHooks(admission.may_use_stored_bare, self._watch.on_load)
        is_bare = admission.resume is not None and not is_by_id(admission.resume)
        graph = call.handle.through(with_hooks(in_order(call.handle.saver) if is_bare else call.handle.saver, hooks))
        return GuardedRun(graph, given and replace(given, resume=admission.resume), self._leave)

    def _require_no_approvers(self, thread: Thread, record: Record, asked: ResumeCall) -> None:
        """A jump or an edit approves as well as an answer does."""
        overview, answered = self._lock.overview, {wait.key for wait, _ in self._admission.answers}
        touches_all = asked.jumps or asked.edits or self._admission.unasked
        waits = (wait for wait in undecided_questions(thread, record) if touches_all or wait.key in answered)
        require_no_approvers(overview, record, waits)
        is_replay = asked.pinned is not None and asked.pinned not in thread.heads.values()
        if overview.approver_policies and is_replay and (asked.resume is not None or asked.jumps or asked.edits):
            raise NeedsApprovers("a question at an older checkpoint may need approvers; replay it with invoke(None)")

    def _reconcile(self, record: Record, thread: Thread) -> Record:
        """Bring the record up to date with what the tables show, as the daemon or an earlier run would have."""
        if not (binding := [decision for decision in record.decisions if decision.binding]):
            return record
        evidence = self._evidence(binding)
        transitions.unbind(self._ledger, [decision for decision in binding if evidence[decision.key].new_input])
        Recovery(self._ledger, self._call.handle, thread, record.begun).before_an_answer()
        return self._ledger.threads.record(thread.id)

    def _decide(self, thread: Thread, record: Record, admission: Admission) -> None:
        call, now = self._call, self._lock.now
        new, again, entries = [], [], []
        for wait, answer in admission.answers:
            if (earlier := record.decision(wait.key)) and earlier.is_guarded and earlier.digest == digest(answer):
                again.append(replace(earlier, run_id=call.run_id))
            else:
                how: dict[str, Any] = {
                    "via": GUARD,
                    "actor": call.actor,
                    "digest": digest(answer),
                    "run_id": call.run_id,
                }
                new.append(
                    Decision(*wait.key, Author.PERSON, DecisionState.RUNNING, wait.place, thread.head, now, now, **how)
                )
            told = {"answer": storable(answer), "detail": audit.calls_in(released_tools(wait, answer))}
            entries.append(self._entry(wait, "answered", **{} if self._is_encrypted else told))
        won = transitions.give_answer(self._ledger, record, new, entries)
        won += transitions.start(self._ledger, again, thread.head, entries)
        if lost := {answer.key for answer in (*new, *again)} - {decision.key for decision in won}:
            # New input, or somebody whose lock was cut, has got there since the record was read.
            transitions.withdraw(self._ledger, won, [self._entry(decision, "withdrawn") for decision in won])
            record = self._ledger.threads.record(thread.id)
            if winner := record.decision(min(lost)) or record.claim(min(lost)):
                refuse(winner)
            raise call.thread_is_busy()
        repeated = {decision.id for decision in again}
        others = [decision for decision in record.decisions if decision.is_guarded and decision.id not in repeated]
        self._given = won + [decision for decision in others if decision.key in admission.retries]
        self._earlier = [decision for decision in others if decision.key not in admission.retries]
        if admission.by_id and admission.resume:
            done = [d for d in record.decisions if d.binding and d.is_carried_out and d.means != "expire"]
            transitions.unbind(self._ledger, done)

    def _leave(self, error: BaseException | None) -> None:
        """Raises `UnknownQuestion` if the run has ended without an error, and no node has read one of its answers."""
        unread, after = self._watch.close(error), cache(self._call.read)  # an ordinary run needs no second read
        with logging_failure(), self._held:
            self._keep_overwritten_questions(after)
            unused = {wait.key for wait in unread if self._is_unused(wait, after(), error)}
            withdrawn = [decision for decision in self._given if decision.key in unused]
            moved = transitions.withdraw(self._ledger, withdrawn, [self._entry(d, "withdrawn") for d in withdrawn])
            # A caller may close its stream at the last chunk, when the run has nothing left to do.
            is_paused = self._watch.has_stopped_at_breakpoint
            if error is None or (isinstance(error, GeneratorExit) and (is_paused or not after().pauses)):
                moved += self._finish(after, [] if error else self._given, unused)
            failure = type(error).__name__ if error and not isinstance(error, GeneratorExit) else None
            rest = [decision for decision in self._given if decision.id not in {other.id for other in moved}]
            entries = [self._entry(decision, "failed", detail=failure) for decision in rest if failure]
            moved += transitions.fail(self._ledger, rest, failure, entries)
            if self._watch.may_be_waiting and not moved:  # any of those writes has told the daemon already
                self._call.announce(self._lock.overview.sources)
        missed = [wait for wait in unread if not wait.place.is_breakpoint and wait not in self._admission.unasked]
        if missed and error is None:
            cause = f'"{missed[0].node}" did not come to its question again, and the run has gone on without it'
            raise unknown_question(after(), self._lock.record, cause)

    @property
    def _is_encrypted(self) -> bool:
        return hasattr(self._call.handle.saver.serde, "cipher")

    def _keep_overwritten_questions(self, after: Callable[[], Thread]) -> None:
        """The daemon needs a question to find its policy, and a node that asks again overwrites its last one."""
        seen, given = {row.key for row in self._lock.record.waits}, {decision.key: decision for decision in self._given}
        for wait, _ in self._admission.answers:
            is_wanted = wait.key not in seen and self._watch.may_have_asked and not self._is_encrypted
            if is_wanted and any(w.place == wait.place and w.ordinal > wait.ordinal for w in after().waits):
                with suppress(DatabaseError):
                    transitions.note_question(self._ledger, given[wait.key], wait.payload)

    def _is_unused(self, wait: Wait, after: Thread, error: BaseException | None) -> bool:
        """No node has read this wait's answer. It still stands if LangGraph has stored it for a later run to read."""
        if wait in self._admission.unasked:
            return error is not None
        now = after.wait(wait.key)
        return now is None or now.state not in (State.IN_FLIGHT, State.STUCK)

    def _finish(self, after: Callable[[], Thread], certain: list[Decision], unused: set[Key]) -> list[Decision]:
        """The run has ended well. That also finishes an earlier one, unless new input or an edit came between."""
        answers = [decision for decision in (*self._earlier, *self._given) if decision.key not in unused]
        done = [decision for decision in answers if decision in certain]
        past = [d for d in answers if not (d in certain or d.is_over or after().wait(d.key))]
        evidence = self._evidence(past)
        for decision in past:
            later = since(decision, self._call.handle.reader)
            if not later.restarted or (evidence[decision.key].finished and not later.new_input):
                done.append(decision)
        # `paused` lets an answer without an id release the breakpoint, so that it is not taken as late.
        is_paused = self._watch.has_stopped_at_breakpoint and last_answer(answers) in done
        entries = [replace(self._entry(d, "done"), actor=d.actor) for d in done if d.detail]  # after one that failed
        return transitions.finish(self._ledger, done, entries, paused=is_paused)

    def _evidence(self, decisions: list[Decision]) -> dict[Key, AnswerEvidence]:
        return self._call.handle.reader.evidence([(decision.key, decision.place) for decision in decisions])

    def _entry(self, wait: Wait | Decision, outcome: str, **details: Any) -> Entry:
        return audit.about_answer(self._lock.record, wait, self._lock.now, outcome, actor=self._call.actor, **details)
