"""`sweeper release`: end a hold or clear alarms or, only when told to, give up a decision or allow late answers."""

from typing import Annotated

from typer import Option

from sweeper.base.errors import ConfigError, SweeperError
from sweeper.base.model import Cause, Outcome, Result, State, Thread
from sweeper.cli import ThreadId, WaitId
from sweeper.cli.configuration import Loaded
from sweeper.cli.operating import operator, own_ledger
from sweeper.cli.output import cell, warn
from sweeper.decisions import transitions
from sweeper.decisions.standing import giving_up, is_replayed, is_still_asked, with_ledger
from sweeper.ledger import Ledger
from sweeper.ledger.decisions import Lock
from sweeper.ledger.parsing import DAMAGED
from sweeper.ledger.records import Decision, DecisionState, Record
from sweeper.sources import Source

_ALLOWS = {
    "asked": "the question can get another answer, and its timeout starts anew",
    "in flight": "the question can get another answer and time out, once a guarded invoke(None) has asked it again",
    "stored": "the thread takes only new input or an edit of its state, because LangGraph would use that answer again",
    "begun": "the rest of its run is left undone, unless the agent calls invoke(None)",
    "rolled back": "the thread needs new input, because invoke(None) would run again what the rollback has erased",
    "barred": "the thread takes only new input or an edit of its state, because its run may lead to a never_run node",
}
_LATE = "the guard lets through a `goto`, a run after an edit, and an answer without an id, even a late one"


def release(
    config: Loaded,
    thread_id: ThreadId,
    decision: Annotated[bool, Option("--decision", help="Instead, give up a decision that has not ended.")] = False,
    wait_id: WaitId = None,
    late: Annotated[bool, Option("--late-answers", help="Instead, have the guard accept those again.")] = False,
) -> None:
    if (decision and late) or (wait_id and not decision):
        raise ConfigError("choose one of --decision and --late-answers; --wait goes with --decision")
    with own_ledger(config, thread_id) as (ledger, source), ledger.decisions.lock(thread_id) as lock:
        thread = with_ledger(source.read([thread_id], None)[0], lock.record)
        if not (decision or late):
            _clear(ledger, lock, thread)
            _warn_of_kept_answers(source, thread, lock.record)
        elif not lock.held or (lock.record.thread.leased_until or lock.now) > lock.now:
            raise SweeperError("a run has the thread at this moment, so nothing was changed; try again later")
        else:
            said = _allow_late(ledger, lock, thread) if late else _give_up(ledger, lock, thread, wait_id)
            ledger.controls.note("release", operator(), detail=said, thread_id=thread_id)
            print(said)
    if any(other.bars(thread.head) for other in lock.record.decisions):
        warn(
            "it still stands before its never_run node, which an unguarded invoke(None) would run; end it with "
            "update_state(config, None, as_node=END), or send it new input"
        )


def _clear(ledger: Ledger, lock: Lock, thread: Thread) -> None:
    record, now = lock.record, lock.now
    if (record.thread.hold_until or now) > now:
        ledger.controls.command("end_hold", operator(), thread=thread.id, detail="its hold")
        print(f"The hold on {cell(thread.id)} has ended")
        return
    transitions.drop_claims(
        ledger, [c for c in record.claims if thread.wait_or_detached(c.key) and not c.is_recent(now)]
    )
    if any(row.cause == Cause.DAMAGED for row in record.waits):  # perhaps only as it was read
        ledger.threads.flag_damaged(thread.id, DAMAGED)
    ledger.controls.command("release", operator(), thread=thread.id)
    print(f"{cell(thread.id)} is released from any alarm or brake")
    for decision, effect in _unended(thread, record).items():
        again = "`sweeper retry THREAD` runs it again. " if decision.is_unfinished else ""
        print(f"{_whose(decision)} stands. {again}If you give it up with {giving_up(decision)}, {_ALLOWS[effect]}.")
    if _binding(thread, record):
        print(f"Late answers are still refused. If you run `sweeper release --late-answers`, {_LATE}.")


def _warn_of_kept_answers(source: Source, thread: Thread, record: Record) -> None:
    failed = [(w.key, w.place) for w in thread.waits if w.state is State.STUCK and not record.decision(w.key)]
    for key, evidence in source.evidence(failed).items():
        if evidence.stored:
            answer = "an answer" if evidence.encrypted else f"the answer {cell(evidence.stored[0])}"
            warn(
                f"LangGraph has kept {answer} to question {cell(key.interrupt_id)}, on which its node has failed. Any "
                "resume uses that answer again, whatever you pass; only new input drops it"
            )


def _give_up(ledger: Ledger, lock: Lock, thread: Thread, wait_id: str | None) -> str:
    unended = _unended(thread, lock.record).items()
    found = [(d, effect) for d, effect in unended if d.key.goes_by(wait_id)]
    if not found:
        raise SweeperError(f"thread {thread.id!r} has no such decision to give up; `sweeper explain` says more")
    if len(ids := {decision.key.wait_id for decision, _ in found}) > 1:
        raise ConfigError(f"this thread has several decisions; add --wait with one of: {', '.join(sorted(ids))}")
    (decision, effect), cut_short = found[-1], f"cut short by {operator()}"
    if effect == "barred":
        transitions.trip(ledger, [decision], thread.head, Result(Outcome.TRIPPED, Cause.TRIPPED, cut_short), operator())
    elif effect in ("begun", "rolled back"):
        transitions.finish(ledger, [decision], detail=cut_short, released_by=operator())
    else:
        transitions.release(ledger, lock, [decision], operator())
    if decision.state in (DecisionState.RUNNING, DecisionState.FAILED):
        warn("a run had begun with that answer, so a node may have acted on it; check that before anybody answers")
    return f"{_whose(decision)} is given up: {_ALLOWS[effect]}"


def _allow_late(ledger: Ledger, lock: Lock, thread: Thread) -> str:
    if not (binding := _binding(thread, lock.record)):
        raise SweeperError(f"no decision that has ended makes the guard refuse late answers to thread {thread.id!r}")
    transitions.unbind(ledger, binding)
    return f"From now on {_LATE}"


def _unended(thread: Thread, record: Record) -> dict[Decision, str]:
    """The decisions that keep a question or a run waiting, each with its key in `_ALLOWS`."""
    found = {}
    for decision in (d for d in record.decisions if not d.is_damaged and d.state is not DecisionState.TRIPPED):
        wait = thread.wait_or_detached(decision.key)  # an answer without an id, after an edit, leaves none
        is_in_flight = wait is None or wait.state is State.IN_FLIGHT
        if (decision.only_marks or not decision.by_timeout) and is_still_asked(decision, thread):
            found[decision] = "stored" if is_replayed(decision, thread) else "in flight" if is_in_flight else "asked"
        elif decision.is_unfinished and not (decision.by_timeout and wait):
            found[decision] = "asked" if decision.awaits_run else _rest_of_run(thread, record, decision)
    return found


def _rest_of_run(thread: Thread, record: Record, decision: Decision) -> str:
    if decision.order.never_run:
        return "barred"
    row = record.row(decision.key)
    return "rolled back" if row and row.attempt and row.attempt.was_rolled_back(thread) else "begun"


def _binding(thread: Thread, record: Record) -> list[Decision]:
    return [d for d in record.decisions if d.binding and d.is_over and not d.bars(thread.head)]


def _whose(decision: Decision) -> str:
    who = f"timeout of policy {decision.policy}" if decision.by_timeout else f"answer of {decision.actor or 'a person'}"
    return f"The {cell(who)} to question {cell(decision.interrupt_id)}"
