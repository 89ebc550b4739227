"""The commands that change something: hold, retry, pause, unpause, migrate, adopt and index."""

import getpass
import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from typing import Annotated

from rich.console import Console
from typer import Argument, Option

from sweeper.base import logs
from sweeper.base.errors import ConfigError, SweeperError
from sweeper.base.model import Cause
from sweeper.base.plain import one_line
from sweeper.cli import Reason, ThreadId
from sweeper.cli.configuration import Loaded
from sweeper.cli.output import cell, warn
from sweeper.config.stores import open_ledger, open_source
from sweeper.decisions.standing import with_ledger
from sweeper.engine.context import Context
from sweeper.engine.metrics import Metrics
from sweeper.engine.pairing import Comparison, PairingCheck
from sweeper.ledger import Ledger
from sweeper.ledger.records import Status
from sweeper.planning.timeline import unpausing
from sweeper.policy.durations import duration_of
from sweeper.policy.fields import suggest
from sweeper.policy.schema import Config
from sweeper.sources import Indexed, Source

Both = tuple[Ledger, Source]
Span = Annotated[str, Option("--for", metavar="DURATION", help="Such as 4h or 2d.")]
PolicyName = Annotated[str | None, Argument(metavar="[POLICY]", help="All of them if left out.")]


def operator() -> str:
    try:
        return one_line(os.environ.get("SWEEPER_ACTOR") or getpass.getuser())
    except (KeyError, OSError):  # a container's user often has no name
        return f"uid {os.getuid()}"


@contextmanager
def own_ledger(config: Config, thread_id: str | None = None, policy: str | None = None) -> Iterator[Both]:
    """Created if need be, so that a pause or a hold can come before the first start."""
    if policy not in (None, *config.by_name):
        raise ConfigError(f'there is no policy named "{policy}"; {suggest(str(policy), config.by_name)}')
    with closing(open_ledger(config)) as ledger, closing(open_source(config)) as source:
        if not ledger.version():
            source.check()
        ledger.migrate()
        Comparison(ledger, source).require_same_data()
        ledger.controls.introduce(config.policy_set, overrules=False)
        _warn_of_older_policies(config, ledger.threads.status())
        if thread_id is not None:
            record = ledger.threads.record(thread_id)
            if not (record.thread.revision or record.decisions or source.read([thread_id])[0].head):
                raise SweeperError(f"there is no thread {thread_id!r}; `sweeper list` shows those that wait")
        yield ledger, source


def _warn_of_older_policies(config: Config, status: Status) -> None:
    """Whoever has corrected a policy must know if the daemon has refused their file."""
    running = {name: row.text_version for name, row in status.policies.items() if row.text_version}
    if (status.next_scan_at or status.now) > status.now - timedelta(minutes=1) and status.scanned_at:
        for name in (name for name, version in config.versions.items() if running.get(name) != version):
            warn(f"the daemon is not running policy {cell(name)} as this file has it; its log says why")


@contextmanager
def opened(config: Config, log_level: int = logging.CRITICAL) -> Iterator[Context]:
    """For a command that does a part of a replica's work. It says itself what has happened, so little is logged."""
    logs.configure(log_level)
    with closing(Context(config, Metrics(config))) as context:
        context.source.check()
        context.ledger.migrate()
        context.pairing.run()
        context.ledger.controls.introduce(config.policy_set, overrules=False)
        yield context


def hold(config: Loaded, thread_id: ThreadId, span: Span, reason: Reason) -> None:
    duration = duration_of("--for", span)
    with own_ledger(config, thread_id) as (ledger, source):
        record = ledger.threads.record(thread_id)
        thread = with_ledger(source.read([thread_id], config.breakpoints)[0], record)
        covers = {item.key for item in (*thread.waits, *thread.detached, *record.unfinished)}
        until = ledger.controls.hold(thread_id, duration, one_line(reason, 1000), operator(), covers)
    print(f"{cell(thread_id)} is on hold until {cell(until)}")


def retry(config: Loaded, thread_id: ThreadId) -> None:
    with own_ledger(config, thread_id) as (ledger, _):
        status, (record,) = ledger.threads.read([thread_id])
        if not (failed := [row for row in record.waits if row.setback]):
            raise SweeperError(f"thread {thread_id!r} has no failed run of the sweeper's; see `sweeper explain`")
        ledger.controls.command("retry", operator(), thread=thread_id)
    if (record.thread.leased_until or status.now) > status.now:
        print(f"A run has {cell(thread_id)} at this moment. If that fails, check what it has done, and retry again.")
    elif any(row.setback and row.setback.cause in (Cause.UNFINISHED, Cause.TRIPPED) for row in failed):
        print(f"The daemon will run what has failed on {cell(thread_id)} again")
    else:
        print(f"The daemon will try {cell(thread_id)} again. If it finds that a node has begun and not finished, it")
        print("will stop and say so. Check what that node has done, and retry once more.")
    for name in {str(row.policy) for row in failed if status.stopped(str(row.policy)) and not row.answer_due}:
        print(f"Its policy {cell(name)} is {status.stopped(name)}, so a timeout waits until you unpause that")


def pause(config: Loaded, policy: PolicyName = None) -> None:
    with own_ledger(config, policy=policy) as (ledger, _):
        ledger.controls.command("pause", operator(), policy=policy)
    print(f"Final steps are paused for {policy or 'every policy'}; runs in flight finish, and notices go on")


def unpause(config: Loaded, policy: PolicyName = None) -> None:
    with own_ledger(config, policy=policy) as (ledger, _):
        status = ledger.threads.status()
        ledger.controls.command("unpause", operator(), policy=policy)
    if policy and (row := status.policies.get(policy)) and row.halted:
        print(f"The halt of {cell(policy)} is lifted. Its cause was: {cell(row.halted, 500)}")
    left = [name for name, row in status.policies.items() if (row.halted or row.paused) and name in config.by_name]
    for name in [] if policy else left:
        print(f"{cell(name)} stays {status.stopped(name)}, until `{unpausing(status, name)}`")
    if policy and status.paused:
        print(f"{policy} is unpaused, but every policy is still paused; `sweeper unpause` lifts that")
    else:
        print(f"Final steps run for {policy or ('the other policies' if left else 'every policy')}")


def migrate(config: Loaded) -> None:
    """Nothing is created until LangGraph's tables show that this is the right database."""
    logs.configure(logging.WARNING)
    with closing(open_ledger(config)) as ledger, closing(open_source(config)) as source:
        source.check()
        before = ledger.version()
        ledger.migrate()
        PairingCheck(ledger, source, lambda: config.approving).run()
        ledger.controls.introduce(config.policy_set, overrules=bool(config.policy_set.need_approvers))
        after = ledger.version()
    done = "was created in" if not before else "already has" if before == after else f"went from format {before} to"
    print(f"The ledger in schema {config.database.ledger_schema!r} {done} format {after}")


def adopt(config: Loaded) -> None:
    with closing(open_ledger(config)) as ledger, closing(open_source(config)) as source:
        source.check()
        ledger.migrate()
        comparison = Comparison(ledger, source)
        missing = comparison.missing
        comparison.accept(config.approving)
        ledger.controls.note("adopt", operator(), detail=comparison.found.place)
    print(f"The ledger now belongs to {cell(comparison.found.place, 500)}")
    if missing:
        warn(f"that database lacks {missing} of the waiting threads that the ledger knows, so their waits will end")


def index(config: Loaded) -> None:
    with closing(open_source(config)) as source, Console(stderr=True).status("Building; the agent can go on writing"):
        needs_none = f"A {config.database.store.name} store has no index of the sweeper's, and needs none"
        outcome = source.build_index() if isinstance(source, Indexed) else needs_none
    print(outcome)
