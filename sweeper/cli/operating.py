"""The commands that change something: hold, release, retry, pause, unpause, migrate, adopt and index."""

import getpass
import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

from rich.console import Console
from typer import Argument, Option

from sweeper import logs
from sweeper.cli import Reason, ThreadId
from sweeper.cli.configuration import Loaded
from sweeper.cli.output import cell, warn
from sweeper.decisions import transitions
from sweeper.decisions.standing import is_replayed, is_still_asked, with_ledger
from sweeper.engine.context import Context
from sweeper.engine.pairing import Comparison, PairingCheck, require_own_database
from sweeper.errors import ConfigError, SweeperError
from sweeper.ledger import Ledger
from sweeper.ledger.parsing import DAMAGED
from sweeper.ledger.records import Decision, DecisionState, Record
from sweeper.metrics import Metrics
from sweeper.model import Attention, Thread
from sweeper.plain import one_line
from sweeper.policy.durations import duration_of
from sweeper.policy.fields import suggest
from sweeper.policy.schema import Config
from sweeper.stores import open_ledger, open_source

Span = Annotated[str, Option("--for", metavar="DURATION", help="Such as 4h or 2d.")]
OfDecision = Annotated[bool, Option("--decision", help="Instead, give up a decision, so that another is allowed.")]
PolicyName = Annotated[str | None, Argument(metavar="[POLICY]", help="All of them if left out.")]
_ALLOWS = {
    "stored": "LangGraph would use that answer again, so the thread now takes only new input or an edit of its state",
    "asked": "the question can now get another answer, and its timeout starts anew",
    "begun": "the node had taken it, and the rest of its run is no longer the sweeper's to finish",
    "binding": "the guard now lets through a `goto`, an edit, and an answer without an id, even a late one",
}


def operator() -> str:
    try:
        return one_line(os.environ.get("SWEEPER_ACTOR") or getpass.getuser())
    except (KeyError, OSError):  # a container's user often has no name
        return f"uid {os.getuid()}"


@contextmanager
def _ledger(config: Config, thread_id: str | None = None, policy: str | None = None) -> Iterator[Ledger]:
    """Created if need be, so that a pause or a hold can come before the first start."""
    if policy not in (None, *config.by_name):
        raise ConfigError(f'there is no policy named "{policy}"; {suggest(str(policy), config.by_name)}')
    with closing(open_ledger(config)) as ledger, closing(open_source(config)) as source:
        if not ledger.version():
            source.check()
        ledger.migrate()
        require_own_database(ledger, source)
        if thread_id is not None:
            record = ledger.threads.record(thread_id)
            if not (record.thread.revision or record.decisions or source.read([thread_id])[0].head):
                raise SweeperError(f"there is no thread {thread_id!r}; `sweeper list` shows those that wait")
        yield ledger


@contextmanager
def opened(config: Config, log_level: int = logging.CRITICAL) -> Iterator[Context]:
    """For a command that does a part of a replica's work. It says itself what has happened, so little is logged."""
    logs.configure(log_level)
    with closing(Context(config, Metrics(config))) as context:
        context.source.check()
        context.ledger.migrate()
        context.pairing.run()
        yield context


def hold(config: Loaded, thread_id: ThreadId, span: Span, reason: Reason) -> None:
    duration = duration_of("--for", span)
    with _ledger(config, thread_id) as ledger, closing(open_source(config)) as source:
        record = ledger.threads.record(thread_id)
        thread = with_ledger(source.read([thread_id], config.breakpoints)[0], record)
        covers = {item.key for item in (*thread.waits, *thread.detached, *record.unfinished)}
        until = ledger.controls.hold(thread_id, duration, one_line(reason, 1000), operator(), covers)
    print(f"{cell(thread_id)} is on hold until {cell(until)}")


def release(config: Loaded, thread_id: ThreadId, of_decision: OfDecision = False) -> None:
    (release_decisions if of_decision else _release_thread)(config, thread_id)


def _release_thread(config: Config, thread_id: str) -> None:
    """It ends a hold or, on a thread that has none, clears the brakes and alarms. No decision changes."""
    with _ledger(config, thread_id) as ledger, closing(open_source(config)) as source:
        status, (record,) = ledger.threads.read([thread_id])
        if record.is_held(status.now):
            ledger.controls.command("end_hold", operator(), thread=thread_id, detail="its hold")
            print(f"The hold on {cell(thread_id)} has ended")
            return
        thread = with_ledger(source.read([thread_id], None)[0], record)
        dead = [c for c in record.claims if thread.wait_or_detached(c.key) and not c.is_recent(status.now)]
        transitions.drop_claims(ledger, dead)
        if any(row.attention == Attention.DAMAGED for row in record.waits):  # perhaps only as it was read
            ledger.threads.flag_damaged(thread_id, DAMAGED)
        ledger.controls.command("release", operator(), thread=thread_id)
    print(f"{cell(thread_id)} is released")
    for decision, effect in _releasable(thread, record).items():
        again = "`sweeper retry` runs it again, and " if decision.is_unfinished else ""
        print(f"{_whose(decision)} stands; {again}`sweeper release --decision` gives it up, so that {_ALLOWS[effect]}")
    _warn_of_trip(thread, record)


def release_decisions(config: Config, thread_id: str) -> None:
    with (
        _ledger(config, thread_id) as ledger,
        closing(open_source(config)) as source,
        ledger.decisions.lock(thread_id) as lock,
    ):
        if not lock.held or (lock.record.thread.leased_until or lock.now) > lock.now:
            raise SweeperError(
                "a run has the thread at this moment, so nothing was changed; try again when it has ended"
            )
        thread, actor = with_ledger(source.read([thread_id], None)[0], lock.record), operator()
        if not (found := _releasable(thread, lock.record)):
            raise SweeperError(
                f"thread {thread_id!r} has no decision that could be given up; `sweeper explain` says more"
            )
        transitions.unbind(ledger, [d for d, effect in found.items() if effect == "binding"])
        transitions.finish(
            ledger, [d for d, effect in found.items() if effect == "begun"], detail=f"cut short by {actor}"
        )
        transitions.release(ledger, lock, [d for d, effect in found.items() if effect in ("asked", "stored")], actor)
        said = [f"{_whose(decision)} is given up: {_ALLOWS[effect]}" for decision, effect in found.items()]
        ledger.controls.note("release", actor, detail=one_line(". ".join(said), 2000), thread_id=thread_id)
    print(*said, sep="\n")
    if any(d.state in (DecisionState.RUNNING, DecisionState.FAILED) for d in found):
        warn("a run had begun with that answer, so a node may have acted on it; check that before anybody answers")
    _warn_of_trip(thread, lock.record)


def _releasable(thread: Thread, record: Record) -> dict[Decision, str]:
    """The decisions that one `release --decision` gives up, each with its key in `_ALLOWS`.

    Those that keep a question or a run waiting come first. Only a further one lifts the protection from late answers.
    """
    found = {}
    for decision in (d for d in record.decisions if not d.is_damaged and d.state is not DecisionState.TRIPPED):
        if decision.only_marks or (not decision.by_timeout and is_still_asked(decision, thread)):
            found[decision] = "stored" if is_replayed(decision, thread) else "asked"
        elif decision.is_unfinished and not decision.by_timeout:
            found[decision] = "asked" if decision.awaits_run else "begun"
    return found or {d: "binding" for d in record.decisions if d.binding and d.is_over and not d.bars(thread.head)}


def _whose(decision: Decision) -> str:
    whose = (
        f"timeout of policy {decision.policy}" if decision.by_timeout else f"answer of {decision.actor or 'a person'}"
    )
    return f"The {cell(whose)} to question {cell(decision.interrupt_id)}"


def _warn_of_trip(thread: Thread, record: Record) -> None:
    if any(decision.bars(thread.head) for decision in record.decisions):
        warn(
            "it still stands before its never_run node, which an unguarded invoke(None) would run; end it with "
            "update_state(config, None, as_node=END), or send it new input"
        )


def retry(config: Loaded, thread_id: ThreadId) -> None:
    with _ledger(config, thread_id) as ledger:
        if not any(row.setback for row in ledger.threads.record(thread_id).waits):
            raise SweeperError(
                f"no run of the sweeper's has failed on thread {thread_id!r}; `sweeper explain` says more"
            )
        ledger.controls.command("retry", operator(), thread=thread_id)
    print(f"The daemon will run what has failed on {cell(thread_id)} again")


def pause(config: Loaded, policy: PolicyName = None) -> None:
    with _ledger(config, policy=policy) as ledger:
        ledger.controls.command("pause", operator(), policy=policy)
    print(f"Final steps are paused for {policy or 'every policy'}; runs in flight finish, and notices go on")


def unpause(config: Loaded, policy: PolicyName = None) -> None:
    with _ledger(config, policy=policy) as ledger:
        ledger.controls.command("unpause", operator(), policy=policy)
        still = ledger.threads.status().paused
    if still:
        print(f"{policy} is unpaused, but every policy is still paused; `sweeper unpause` lifts that")
    else:
        print(f"Final steps run again for {policy or 'every policy'}")


def migrate(config: Loaded) -> None:
    """Nothing is created until LangGraph's tables show that this is the right database."""
    logs.configure(logging.WARNING)
    with closing(open_ledger(config)) as ledger, closing(open_source(config)) as source:
        source.check()
        before = ledger.version()
        ledger.migrate()
        PairingCheck(ledger, source).run()
        after = ledger.version()
    done = "was created in" if not before else "already has" if before == after else f"went from format {before} to"
    print(f"The ledger in schema {config.database.ledger_schema!r} {done} format {after}")


def adopt(config: Loaded) -> None:
    with closing(open_ledger(config)) as ledger, closing(open_source(config)) as source:
        source.check()
        ledger.migrate()
        comparison = Comparison(ledger, source)
        missing = comparison.missing
        comparison.accept()
        ledger.controls.note("adopt", operator(), detail=comparison.found.place)
    print(f"The ledger now belongs to {cell(comparison.found.place, 500)}")
    if missing:
        warn(f"that database lacks {missing} of the waiting threads that the ledger knows, so their waits will end")


def index(config: Loaded) -> None:
    with closing(open_source(config)) as source, Console(stderr=True).status("Building; the agent can go on writing"):
        outcome = source.build_index()
    print(outcome)
