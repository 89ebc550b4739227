"""`sweeper forget` and `sweeper prune`."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Annotated

from rich.console import Console
from typer import Argument, Exit, Option

from sweeper.base.errors import Busy, ConfigError, NotOpen, SweeperError
from sweeper.cli.configuration import Loaded
from sweeper.cli.operating import opened, operator
from sweeper.cli.output import cell, warn
from sweeper.decisions.standing import with_ledger
from sweeper.engine.context import Context
from sweeper.engine.metrics import Metrics
from sweeper.engine.retention import Progress, Pruning
from sweeper.engine.tracking import put_back, restore_gone_on, track
from sweeper.ledger.reports import Erased
from sweeper.policy.durations import spell
from sweeper.policy.schema import Config
from sweeper.sources import removal_of

IN_FLIGHT_SECONDS = 1.0  # in which a replica may still write what it had worked out before a thread was erased
SHOW_EVERY = 5.0  # seconds, off a terminal


def forget(
    config: Loaded,
    thread_ids: Annotated[list[str], Argument(metavar="THREAD...")],
    checkpoints: Annotated[bool, Option("--checkpoints", help="Delete them from LangGraph's tables too.")] = False,
) -> None:
    """A thread that is refused does not stop the others."""
    erased: list[str] = []
    is_refused = False
    with opened(config) as context:
        if checkpoints:
            removal_of(context.source).check()
        for thread_id in dict.fromkeys(thread_ids):
            try:
                _say_erased(thread_id, *_forget(context, thread_id, checkpoints))
                erased.append(thread_id)
            except (NotOpen, Busy) as refusal:
                is_refused = True
                print(f"{cell(thread_id)} was not erased, because {refusal}", file=sys.stderr)
        if erased:
            count = f"{len(erased):,} {'thread' if len(erased) == 1 else 'threads'}"
            context.ledger.controls.note("forget", operator(), detail=count + " with checkpoints" * checkpoints)
            time.sleep(IN_FLIGHT_SECONDS)
            for thread_id in erased:
                with suppress(NotOpen, Busy):
                    _forget(context, thread_id, checkpoints=False)
    raise Exit(int(is_refused))


def _forget(context: Context, thread_id: str, checkpoints: bool) -> tuple[Erased, bool]:
    """Gives what was found, and whether the thread is still in the agent's database."""
    ledger, source = context.ledger, context.source
    restore_gone_on(context, [thread_id])
    track(context, [thread_id])
    with ledger.decisions.lock(thread_id) as lock:
        if not lock.held:
            raise Busy("a run has it at this moment; try again when that has ended")
        thread = with_ledger(source.read([thread_id], context.config.breakpoints)[0], lock.record)
        is_barred = any(decision.bars(thread.head) for decision in lock.record.decisions)
        if checkpoints:
            removal_of(source).delete(thread_id)
            track(context, [thread_id])  # so that its open waits are counted as deleted
        elif thread.waits or thread.detached or (thread.head and (lock.record.unfinished or is_barred)):
            raise NotOpen("it has not ended; end it first, or add --checkpoints to delete it")
        found = ledger.endings.forget(thread_id, is_stored := bool(thread.head) and not checkpoints)
    if not (found.rows or thread.head):
        raise NotOpen("nothing is known of it; check the id")
    return found, is_stored


def _say_erased(thread_id: str, found: Erased, is_stored: bool) -> None:
    kept = "; its checkpoints are still in the agent's database, and the guard still refuses late answers to it"
    print(f"{cell(thread_id)} is erased{kept * is_stored}")
    if found.open_incidents:
        warn("a pager may still have an incident for it, which you have to resolve by hand")
    elif found.unsent_notices:
        warn(f"{found.unsent_notices} of its notices had not been sent yet, and now never will be")


def prune(
    config: Loaded,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say how much would go.")] = False,
    restore: Annotated[str | None, Option(metavar="THREAD", help="Only take this one out of the trash.")] = None,
) -> None:
    if restore is not None:
        if dry_run:
            raise ConfigError("choose one of --dry-run and --restore")
        return _restore(config, restore)
    if (retention := config.retention) is None:
        example = "retention: {threads: timed_out, after: 90d}"
        raise ConfigError(f"the configuration does not say which threads to remove; add for example `{example}`")
    if dry_run:
        with closing(Context(config, Metrics(config))) as context, _progress("Counting") as show:
            context.source.check()
            print(f"{Pruning(context, retention, operator(), show).count()} would go to the trash")
        return None
    with opened(config, logging.WARNING) as context, _progress("Pruning") as show:
        restore_gone_on(context)
        done = Pruning(context, retention, operator(), show).run()
    print(f"{done} went to the trash, from which `prune --restore` can take them for {spell(retention.trash)}")
    raise Exit(int(bool(done.failures or context.troubles)))


@contextmanager
def _progress(doing: str) -> Iterator[Callable[[Progress], None]]:
    console, shown_at = Console(stderr=True), time.monotonic()

    def show(progress: Progress) -> None:
        nonlocal shown_at
        status.update(text := f"{doing}; {progress} so far")
        if not console.is_terminal and time.monotonic() > shown_at + SHOW_EVERY:
            shown_at = time.monotonic()
            print(text, file=sys.stderr)

    with console.status(doing) as status:
        yield show


def _restore(config: Config, thread_id: str) -> None:
    with opened(config) as context:
        if not (copies := context.ledger.trash.of(thread_id)):
            raise SweeperError(f"the trash has no thread {thread_id!r}")
        for copy in copies:
            put_back(context, copy, operator())
        is_newer = context.source.read([thread_id])[0].head > max(copy.head for copy in copies)
    print(f"{cell(thread_id)} is restored")
    if is_newer:
        warn("it has had a run since it was removed, so the restored checkpoints are only in its history")
