"""`sweeper answer`, `extend` and `reassign`."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated

from typer import Option, confirm

from sweeper.approvals import amending
from sweeper.approvals.access import Visitor
from sweeper.approvals.answering import Submission, answer
from sweeper.approvals.question import Question, Stage, await_outcome, choose, may_mean_an_earlier, outcome_of, read
from sweeper.base.causes import with_advice
from sweeper.base.errors import (
    BadInput,
    Busy,
    ConfigError,
    DatabaseError,
    NotEntitled,
    NotOpen,
    SweeperError,
    Unconfirmed,
)
from sweeper.base.plain import one_line
from sweeper.cli import Reason, ThreadId, WaitId
from sweeper.cli.configuration import Loaded
from sweeper.cli.operating import opened, operator
from sweeper.cli.output import cell, warn
from sweeper.engine.context import Context
from sweeper.engine.final_steps import FinalSteps
from sweeper.engine.tracking import track
from sweeper.ledger.records import Decision
from sweeper.policy.durations import duration_of
from sweeper.policy.governing import is_id
from sweeper.policy.inputs import strict_json
from sweeper.policy.schema import Config
from sweeper.runners.choice import Runners

Span = Annotated[str, Option("--by", metavar="DURATION", help="Such as 4h or 2d.")]
Assignees = Annotated[list[str], Option("--to", metavar="ID", help="A person or a group. It can be repeated.")]
DAEMON_SECONDS = 3.0  # for which a daemon that seems to be running is left to begin the run


@contextmanager
def _wait(config: Config, thread_id: str, wait_id: str | None) -> Iterator[tuple[Context, Question]]:
    with opened(config) as context:
        try:
            yield context, choose(context, thread_id, wait_id)
        except BadInput as error:
            raise ConfigError(cell(str(error), 1000)) from None
        except (NotOpen, NotEntitled, Busy) as error:
            raise SweeperError(cell(str(error), 1000)) from None
        except Unconfirmed as error:
            raise SweeperError(f"{error}; `sweeper explain` shows how it stands") from None


def _reply(choice: str | None, value: str | None, comment: str, inputs: list[str]) -> Submission:
    if (choice is None) == (value is None):
        raise ConfigError("give exactly one of --choice and --value")
    typed = {name: text for name, is_pair, text in (item.partition("=") for item in inputs) if is_pair}
    if len(typed) < len(inputs) or (inputs and choice is None):
        raise ConfigError("--input goes with --choice, and takes NAME=VALUE, once for each name")
    try:
        return Submission(choice, comment, typed, None if value is None else strict_json(value))
    except ValueError:
        raise ConfigError("""--value: this is not JSON; write for example true, '"text"' or '{"ok": true}'""") from None


def give_answer(
    config: Loaded,
    thread_id: ThreadId,
    choice: Annotated[str | None, Option(metavar="NAME", help="One of the policy's choices.")] = None,
    value: Annotated[str | None, Option(metavar="JSON", help="What interrupt() returns.")] = None,
    inputs: Annotated[list[str] | None, Option("--input", metavar="NAME=VALUE", help="For --choice.")] = None,
    comment: Annotated[str, Option(help="For the audit, and for the choice's answer.")] = "",
    wait_id: WaitId = None,
) -> None:
    """Raises unless the node has taken the answer, or it is counted as one of several approvals."""
    reply = _reply(choice, value, comment, inputs or [])
    with _wait(config, thread_id, wait_id) as (context, question):
        key = question.key
        if may_mean_an_earlier(question, wait_id):
            _confirm(question)
            reply, (question,) = replace(reply, digest=question.digest), read(context, [key])
        given = answer(question, Visitor("command", operator()), reply)
        if question.subject and question.subject.parties.is_requester_unknown:
            warn("it is not known who made this request, so it was not checked that you did not")
        if (decision := given.decision) is None:
            track(context, [thread_id])
            return print(cell(given.text, 1000))
        has_daemon = question.status.next_scan_at and question.status.next_scan_at > question.now
        cause = None
        try:
            if await_outcome(context, given, DAEMON_SECONDS if has_daemon else 0).stage is Stage.UNDER_WAY:
                _run_here(context, decision)
            rows = (row for done in track(context, [thread_id]) for row in done.rows if row.key == key and row.cause)
            cause = next((with_advice(row.cause, row.detail, row.advice) for row in rows), None)
        except DatabaseError as error:  # the decision is committed, which is what the operator has to know first
            cause = str(error)
        outcome = await_outcome(context, given, 0)
        if outcome.stage is not Stage.TAKEN or not outcome.decision or outcome.decision.id != decision.id:
            raise NotOpen(outcome.dated_text + (f" The cause: {cause}" if cause else ""))
    return print(cell(outcome.dated_text, 1000))


def _confirm(question: Question) -> None:
    row = question.row
    what = f"{cell(row.type)} in node {cell(row.node)}, {cell(row.fields)}" if row else "another"
    if not (sys.stdin.isatty() and confirm(f"An earlier question is decided. Open now is {what}. Answer?", err=True)):
        raise NotOpen(
            "an earlier question of this run has been decided, and this answer may have been meant for that one; "
            f"to answer the one that is open now, add --wait {question.key.wait_id}"
        )


def _run_here(context: Context, decision: Decision) -> None:
    """As a replica would, until the answer has had one attempt. A daemon that has leased it first keeps it."""
    config, key, steps = context.config, decision.key, None
    give_up_at = time.monotonic() + config.resume.timeout.total_seconds() + 30
    try:
        while time.monotonic() < give_up_at and not context.troubles:
            track(context, [key.thread_id])
            (question,) = read(context, [key])
            if outcome_of(question).stage is not Stage.UNDER_WAY:
                return
            if (question.assessment.record.thread.leased_until or question.now) <= question.now:
                steps = steps or FinalSteps(context, Runners(config, context.ledger, context.source, context.http))
                steps.start_due(only=key.thread_id)
            time.sleep(0.05)
            while steps and not steps.is_idle:
                steps.renew_leases()
                time.sleep(0.05)
    except ConfigError as error:
        warn(f"the answer cannot be run here, so it waits for a daemon: {error}")
    finally:
        if steps:
            steps.close()


def extend(config: Loaded, thread_id: ThreadId, span: Span, reason: Reason, wait_id: WaitId = None) -> None:
    duration = duration_of("--by", span)
    if not duration:
        raise ConfigError("--by: must be longer than 0s")
    with _wait(config, thread_id, wait_id) as (context, question):
        until = amending.extend(question, duration, one_line(reason, 1000), operator())
        track(context, [thread_id])
    print(f"The final step of {cell(thread_id)} runs no sooner than {cell(until)}")


def reassign(config: Loaded, thread_id: ThreadId, to: Assignees, reason: Reason, wait_id: WaitId = None) -> None:
    if not all(map(is_id, names := tuple(dict.fromkeys(name.strip() for name in to)))):
        raise ConfigError("--to: give the id of a person or of a group")
    with _wait(config, thread_id, wait_id) as (context, question):
        unknown = [
            n for n in names if context.directory.is_configured and "@" not in n and not context.directory.find(n, 0)
        ]
        amending.reassign(question, names, one_line(reason, 1000), operator())
        track(context, [thread_id])
    print(f"{cell(thread_id)} is assigned to {cell(', '.join(names))}, and a notice to them is queued")
    for name in unknown:
        warn(f"`people` does not know {cell(name)}, so that id is used as the address")
