"""`sweeper plan` and `sweeper explain`."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from shlex import quote
from typing import Annotated, Any

from typer import Option

from sweeper.base.causes import runnable, with_advice, words_for
from sweeper.base.errors import ConfigError, Refused, SweeperError
from sweeper.base.model import Cause, GuardMark, Key
from sweeper.base.plain import one_line
from sweeper.cli import ThreadId
from sweeper.cli.comparing import compare
from sweeper.cli.configuration import Loaded, load_config
from sweeper.cli.output import AsJson, cell, print_json, print_table, warn, with_progress
from sweeper.engine.preview import MOST_CHECKED, Forecast, Preview, Problem
from sweeper.ledger.records import Status, WaitRow
from sweeper.notify.compose import PassedOver
from sweeper.planning.planner import Assessment
from sweeper.planning.timeline import obstacle, steps_to_come
from sweeper.policy.durations import spell
from sweeper.policy.governing import candidates, facts_of, holds
from sweeper.policy.schema import Config
from sweeper.policy.typed import moment_of
from sweeper.questions.facts import BadValue
from sweeper.runners.workers import Pool

MOST_TYPES = 5


class Coverage:
    """Collects waits, and warns of those that the policies miss. A misspelt type is valid, and turns an SLA off."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._ungoverned: Counter[str] = Counter()
        self._attention: dict[str, list[str]] = defaultdict(list)
        self._shown: dict[str, set[str]] = defaultdict(set)
        self._templates: dict[tuple[str, PassedOver], set[Key]] = defaultdict(set)

    def add(self, assessment: Assessment) -> None:
        for key, subject in assessment.subjects.items():
            for template in subject.unusable_templates():
                self._templates[subject.policy.name, template].add(key)
        for row in assessment.rows:
            if row.attention and row.attention != Cause.UNGUARDED:  # only the graphs can tell that for certain
                self._attention[row.attention].append(row.thread_id)
            elif row.policy:
                self._shown[row.policy] |= row.fields.keys()
            elif row.type:
                self._ungoverned[row.type] += 1

    def warnings(self) -> Iterator[str]:
        named = {kind: policy.name for policy in self._config.policies for kind in policy.types}
        for kind, count in self._ungoverned.most_common(MOST_TYPES):
            close = [] if kind in named else difflib.get_close_matches(kind, named, 1, 0.85)
            hint = f'; policy {named[close[0]]} has "{close[0]}", which may be a typo' if close else ""
            yield f'no policy matches {count} of type "{one_line(kind)}", so nothing is done about them{hint}'
        for name, shown in self._shown.items():
            for path in (path for path in self._config.by_name[name].show if path not in shown):
                yield f"policy {name} shows {path}, which none of its waits has"
        for (name, template), keys in self._templates.items():
            count, example = len(keys), one_line(min(keys).thread_id)
            yield f"policy {name}, on {count} of its waits (such as thread {example}): {template}"
        for reason, threads in self._attention.items():
            yield f"{len(threads)} need attention ({reason}); see `sweeper explain {quote(one_line(threads[0]))}`"


@dataclass(frozen=True)
class Planned:
    """One line of the plan. Its fields are those of the JSON."""

    thread_id: str
    interrupt_id: str
    policy: str | None
    action: str
    due: datetime
    answer: Any
    note: str | None


def _planned(
    config: Config, status: Status, assessment: Assessment, row: WaitRow, problem: Problem | None
) -> Iterator[Planned]:
    # An assessment takes the notice that is due as sent. Nothing has been sent here.
    before = next((old.sent for old in assessment.record.waits if old.key == row.key), {})
    steps = steps_to_come(config, status, assessment.record.thread, replace(row, sent=before))
    orders = assessment.orders.get(row.key)
    sending = {notice.due for notice in assessment.change.notices if notice.key == row.key}
    for step, due in steps:
        planned = Planned(row.thread_id, row.interrupt_id, row.policy, step.action, due, None, None)
        if not step.is_final:
            is_overtaken = due <= status.now and due not in sending
            yield replace(planned, note="overtaken by a later step" if is_overtaken else None)
        elif problem and problem.closes:
            yield replace(planned, action="expire", note=f"closed by `otherwise`, because {problem.detail}")
        elif orders is not None:
            answer = None if isinstance(orders, Refused) else orders[0].answer
            note = f"cannot succeed: {problem.detail}" if problem else obstacle(config, status, row)
            yield replace(planned, answer=answer, note=note)


@contextmanager
def _forecast(config: Config) -> Iterator[tuple[Forecast, list[GuardMark]]]:
    """The plan is worth having even on a machine where the graphs cannot be imported."""
    pool = None
    try:
        pool = Pool(config) if any(policy.final for policy in config.policies) else None
    except ConfigError as error:
        warn(f"the steps are not checked against their graphs: {error}")
    try:
        yield (forecast := Forecast(config, pool.check if pool else None)), pool.notes.guards if pool else []
    finally:
        if pool:
            pool.close()
    if forecast.is_cut_short:
        warn(f"only {MOST_CHECKED:,} threads were checked against their graphs; narrow the plan with --until")


def plan(
    config: Loaded,
    until: Annotated[str | None, Option(metavar="TIME|+DURATION", help="Such as +2d or an ISO time.")] = None,
    against: Annotated[Path | None, Option(metavar="OLD.yaml", help="Only show what differs from this file.")] = None,
    as_json: AsJson = False,
) -> None:
    if against:
        if until:
            raise ConfigError("--against compares whole plans, so it does not go with --until")
        return compare(load_config(against).with_sections(database=config.database), config, as_json)
    with closing(Preview(config)) as preview, _forecast(config) as (forecast, guards):
        status = preview.open(guards)
        warn(preview.warning)
        limit = moment_of("--until", until, status.now, +1) if until else None
        steps: list[Planned] = []
        coverage = Coverage(config)
        for batch in with_progress(preview.batches()):
            for assessment in preview.assess(status, batch):
                coverage.add(assessment)
                is_shown = any(row.deadline and row.deadline <= (limit or row.deadline) for row in assessment.rows)
                problems = forecast.problems(assessment) if is_shown else {}
                for row in assessment.rows:
                    planned = _planned(config, status, assessment, row, problems.get(row.key))
                    steps += [step for step in planned if limit is None or step.due <= limit]
    steps.sort(key=lambda step: (step.due, step.thread_id))
    for warning in coverage.warnings():
        warn(warning)
    if as_json:
        return print_json(steps)
    return print_table(
        ("DUE", "IN", "THREAD", "POLICY", "ACTION", "ANSWER", "NOTE"),
        ((s.due, _in(s.due, status), s.thread_id, s.policy, s.action, s.answer, s.note or "") for s in steps),
        "Nothing would happen.",
    )


def _in(moment: datetime, status: Status) -> str:
    return spell(moment - status.now) if moment > status.now else "now"


def explain(config: Loaded, thread_id: ThreadId) -> None:
    with closing(Preview(config)) as preview:
        status = preview.open()
        (assessment,) = preview.assess(status, [thread_id])
        done = list(preview.ledger.reports.audit(thread_id=thread_id)) if preview.has_ledger else []
        alarms = preview.ledger.reports.alarms(thread_id) if preview.has_ledger else []
        retries = preview.ledger.reports.retries(thread_id) if preview.has_ledger else []
    if not (assessment.thread.head or done):
        raise SweeperError(f"there is no thread {thread_id!r}; `sweeper list` shows those that wait")
    print(f"Thread {cell(thread_id)}{'' if assessment.rows or alarms else ': nothing is waiting'}")
    thread = assessment.record.thread
    if assessment.record.is_held(status.now):
        print(f"On hold until {cell(thread.hold_until)}: {cell(thread.hold_reason)}")
    for alarm in alarms:
        print(f"Needs attention ({alarm.reason}): {cell(with_advice(alarm.reason, alarm.detail), 1000)}")
    for retry in retries:
        print(f"Retrying a notice to {cell(retry.receiver)}, next at {cell(retry.next_at)}: {cell(retry.detail, 500)}")
    problems = Forecast(config, None).problems(assessment)
    for row in assessment.rows:
        print(f"\n{cell(row.type)} in node {cell(row.node)}, {row.state} (wait {cell(row.key.wait_id)})")
        for label, text in _account(config, status, assessment, row, problems.get(row.key)):
            print(f"  {label:<10} {cell(text, 500)}")
    print("\nDone so far")
    rows = ((e.at, e.action, e.outcome, e.actor, e.policy, e.remark) for e in done)
    print_table(("AT", "ACTION", "OUTCOME", "ACTOR", "POLICY", "DETAIL"), rows, "Nothing.")


def _account(
    config: Config, status: Status, assessment: Assessment, row: WaitRow, problem: Problem | None
) -> Iterator[tuple[str, str]]:
    if wait := assessment.thread.wait_or_detached(row.key):
        facts = facts_of(config, assessment.thread, wait)
        for policy in candidates(config, facts, of_any_type=True):
            try:
                failing = [path for path, value in policy.match.items() if not holds(policy, {path: value}, facts)]
            except BadValue as error:
                failing = [str(error)]
            if policy.name == row.policy:
                yield "policy", f"{policy.name}, the first that matches: {cell(policy.match)}"
                break
            yield "not", f"{policy.name}: no match on {', '.join(failing)}"
        source = "its checkpoint's time" if row.since == wait.since else "when it was first seen, or last seen missing"
        yield "since", f"{cell(row.since)}, {spell(status.now - row.since)} ago ({source})"
    if row.policy is None:
        yield "policy", "none, so it is counted and never touched"
    elif (known := config.by_name.get(row.policy)) and known.calendar:
        yield "calendar", known.calendar
    yield from ((label, person) for label in ("assignee", "requester") if (person := getattr(row, label)))
    yield from (("approved", f"{given.person} chose {given.choice} at {cell(given.at)}") for given in row.approvals)
    if row.cause:
        yield "attention", f"{row.attention}: {row.detail}"
        yield "advice", runnable(words_for(row.cause, row.advice).advice, row.thread_id, row.policy)
    if row.recovering and not row.attention:
        what = "a final step is decided" if row.final_due else "an answer is given"
        yield "next", f"{what}, and its run is being finished"
    for step in _planned(config, status, assessment, row, problem):
        answer = "" if step.answer is None else f" with {cell(step.answer)}"
        note = f"; {step.note}" if step.note and not (row.detail and row.detail in step.note) else ""
        yield "next", f"{step.action} at {cell(step.due)} ({_in(step.due, status)}){answer}{note}"
