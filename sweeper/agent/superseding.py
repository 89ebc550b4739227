"""Guard new input or an edit of the state. They answer nothing, but take the place of whatever is open.

Such a run holds no lock. Its claims keep the open waits from being decided, and it queues behind a decision that has
been made: a timeout that is running, or a person's decision that has yet to be carried out.
"""

from typing import Any

from sweeper.agent.session import GuardedCall, GuardedRun, logging_failure
from sweeper.base.errors import DatabaseError, GuardUnavailable, LimitReached, StillWaiting
from sweeper.base.model import OPEN_STATES, Thread, Wait
from sweeper.decisions import audit, transitions
from sweeper.decisions.approvers import NOT_MATCHED, awaits_matching, require_no_approvers, undecided_questions
from sweeper.decisions.recovery import Recovery
from sweeper.decisions.standing import giving_up, outstanding, undone_by_edit
from sweeper.graph.answer_watch import AnswerWatch
from sweeper.graph.saver_hooks import LoadHooks, with_hooks
from sweeper.ledger.decisions import Overview
from sweeper.ledger.records import Claim, Decision, Record, ThreadRow

_WAY_OUT = "give the same answer again, or have an operator check its effects and run"
_LOST_BY_EDIT = (
    "which update_state would lose, because its step has not ended; pass the change with the next answer, as in "
    "Command(resume=..., update=...), or call invoke(None) first if no question is open"
)


class Superseding:
    """The guard's part before and after one such run."""

    def __init__(self, call: GuardedCall, edits: str | None) -> None:
        """`edits` is the namespace of the graph whose state the call edits, or None for new input."""
        self._call, self._ledger, self._edits = call, call.session.quick_ledger, edits
        self._overview: Overview | None = None  # None if the ledger is away
        self._claims: list[Claim] = []
        self._ahead: list[Decision] = []  # people's decisions that this call is queued behind
        self._unseen: list[Wait] = []  # open questions of which the daemon has no row, and so would audit nothing
        self._to_unbind: list[Decision] = []
        self._watch = AnswerWatch()

    def enter(self, given: Any) -> GuardedRun:
        """`given` is the new input, or None for an edit. If the ledger is away, the run goes ahead without it."""
        call, is_checked = self._call, False
        with call.session.optional_ledger("claiming", is_needed=lambda: bool(call.read().waits)) as ledger:
            if ledger:
                is_contested, overview = ledger.decisions.look(call.thread_id)
                is_contested |= self._edits is not None  # it can undo an answer that the daemon has done with
                is_contested |= call.session.refuses_input
                call.session.needs_approvers = bool(overview.approver_policies)
                if is_contested or overview.is_in_trash or call.session.owes_mark(call.handle.graph):
                    call.prepare(ledger, overview)
                self._overview = overview
                try:
                    binding = self._claim_open_waits(overview) if is_contested else []
                except (GuardUnavailable, DatabaseError) as error:
                    self._leave(error)
                    if self._ahead and isinstance(error, DatabaseError):
                        raise call.would_drop(self._ahead[0], f"whose state is now unknown: {error}") from None
                    raise
                self._to_unbind, is_checked = [] if given is None else binding, True
        if not is_checked and (call.session.refuses_input if self._edits is None else call.session.needs_approvers):
            self._require_nothing_open(call.read(), Record(ThreadRow(call.thread_id)))
        hooks = LoadHooks(lambda answer: True, self._watch.on_load)
        graph = call.handle.graph if given is None else call.handle.through(with_hooks(call.handle.saver, hooks))
        return GuardedRun(graph, given, self._leave)

    def _require_nothing_open(self, thread: Thread, record: Record) -> None:
        undecided = (wait for wait in (*thread.questions, *thread.detached) if not record.decision(wait.key))
        if not (ids := tuple(wait.interrupt_id for wait in undecided if wait.state in OPEN_STATES)):
            return
        if self._edits is None:
            raise StillWaiting(f"thread {thread.id!r} is waiting for an answer, so it takes no new input", ids)
        raise GuardUnavailable(f"thread {thread.id!r} may need approvers, and the ledger cannot be asked; try again")

    def _claim_open_waits(self, overview: Overview) -> list[Decision]:
        """Gives the decisions that bind the thread."""
        call, is_unmatched = self._call, False
        for seconds_left in call.tries():
            status, (record,) = self._ledger.threads.read([call.thread_id])
            thread = call.read()
            self._ahead = outstanding(thread, record)
            if self._ahead:
                self._require_progress(record, seconds_left)
                continue
            self._require_nothing_undone(thread, record)
            if self._edits is not None:
                if is_unmatched := awaits_matching(overview, thread, record):
                    self._ledger.threads.announce(call.thread_id)
                    continue
                require_no_approvers(overview, record, undecided_questions(thread, record))
            elif call.session.refuses_input:
                self._require_nothing_open(thread, record)
            self._unseen += [wait for wait in undecided_questions(thread, record) if not record.row(wait.key)]
            known = {*(row.key for row in record.waits), *(wait.key for wait in (*thread.questions, *thread.detached))}
            keys = [key for key in known if thread.wait_or_detached(key) and not record.decision(key)]
            self._claims += (won := transitions.claim(self._ledger, keys, thread.head, status.now, call.actor))
            is_running = any(decision.by_timeout for decision in record.unfinished)
            if is_running and self._end_dead_timeouts(seconds_left):
                return self._claim_open_waits(overview)
            if not is_running and len(won) == len(keys):
                return [decision for decision in record.decisions if decision.binding]
        if self._ahead:
            raise call.would_drop(self._ahead[0], f"whose run has not ended in {call.session.wait:g} s; try again")
        raise GuardUnavailable(NOT_MATCHED) if is_unmatched else call.thread_is_busy()

    def _require_progress(self, record: Record, seconds_left: float) -> None:
        """There is no point in queuing behind a decision that nobody is going to run."""
        first, call = self._ahead[0], self._call
        if first.has_order:
            if (row := record.row(first.key)) and row.setback and row.setback.gave_up:
                raise call.would_drop(first, "whose run has failed; see `sweeper explain`")
            return
        with self._ledger.decisions.lock(call.thread_id, wait=seconds_left) as lock:
            if lock.held and first.id in {decision.id for decision in outstanding(call.read(), lock.record)}:
                raise call.would_drop(first, f"whose run has failed or died; {_WAY_OUT} {giving_up(first)}")

    def _require_nothing_undone(self, thread: Thread, record: Record) -> None:
        """An edit of an older checkpoint is time travel, which is meant to ask anew."""
        is_of_head = self._edits is not None and self._call.pinned in (None, thread.heads.get(self._edits))
        if is_of_head and (undone := undone_by_edit(thread, record, self._edits or "")):
            raise self._call.would_drop(undone[0], _LOST_BY_EDIT)

    def _end_dead_timeouts(self, seconds_left: float) -> bool:
        """False if somebody has the thread's lock, so that the timeout's run may be alive."""
        call = self._call
        try:
            with self._ledger.decisions.lock(call.thread_id, wait=seconds_left) as lock:
                if lock.held:
                    dead = [decision for decision in lock.record.unfinished if decision.by_timeout]
                    Recovery(self._ledger, call.handle, call.read(), dead).before_new_input()
                return lock.held
        except LimitReached as error:
            raise GuardUnavailable(str(error)) from None

    def _leave(self, error: BaseException | None) -> None:
        with logging_failure():
            if self._claims:
                thread = self._call.read()
                transitions.drop_claims(self._ledger, [c for c in self._claims if thread.wait_or_detached(c.key)])
                gone = {wait.key: wait for wait in self._unseen if not thread.wait_or_detached(wait.key)}
                if entries := [
                    audit.replaced(gone[c.key], c) for c in {c.key: c for c in self._claims}.values() if c.key in gone
                ]:
                    self._ledger.decisions.audit_unseen(entries)
            if error is None:  # after an error, the tables will tell the next answer whether the input got in
                transitions.unbind(self._ledger, self._to_unbind)
        if self._watch.may_be_waiting and self._overview:
            self._call.announce(self._overview.sources)
