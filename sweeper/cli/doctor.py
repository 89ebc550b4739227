"""`sweeper doctor`: try all that `check` cannot, and change nothing. Only `--send` sends a notice."""

import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice, takewhile
from typing import Annotated

from typer import Exit, Option

from sweeper.base.causes import with_advice
from sweeper.base.errors import (
    ConfigError,
    DatabaseError,
    LookupFailed,
    NotReady,
    SweeperError,
    Unreachable,
    Unresolved,
)
from sweeper.base.model import Cause, GuardMark
from sweeper.base.notice import RESOLVE, Notice
from sweeper.base.outbound import Outbound
from sweeper.base.plain import many_lines
from sweeper.cli.configuration import Loaded
from sweeper.cli.output import cell
from sweeper.cli.planning import Coverage
from sweeper.config.doubts import region_advice
from sweeper.config.stores import open_ledger, open_source
from sweeper.engine.pairing import Comparison
from sweeper.engine.preview import MOST_CHECKED, Forecast, Preview, Problem
from sweeper.ledger.migrate import check_privileges
from sweeper.ledger.reports import Backlog
from sweeper.notify.destinations import attempt, open_destinations
from sweeper.notify.messages import Message, message_of
from sweeper.people.directory import Directory
from sweeper.people.roles import Roles
from sweeper.planning.planner import Assessment
from sweeper.planning.timeline import UNGUARDED, unpausing
from sweeper.policy.durations import spell
from sweeper.policy.schema import Config
from sweeper.postgres.embedded import find_programs
from sweeper.runners.workers import Pool
from sweeper.sources import Expiring, removal_of

MOST_PROBLEMS = 20
MOST_LOOKUPS = 100
MARK_SECONDS = 3.0  # in which a running guard finds a ledger that has only just been made
Findings = Iterator[tuple[str, str]]


def examine(
    config: Loaded,
    send: Annotated[str | None, Option(metavar="RECEIVER", help="Only send a test notice to this one.")] = None,
) -> None:
    """It exits with 2 if the configuration is at fault, and with 1 if anything else is."""
    code = 0
    checks: dict[str, Callable[[Config], Findings]] = {
        "database": _database,
        "ledger": _ledger,
        "policies": _policies,
        "graphs": _graphs,
        "receivers": check_receivers,
        "people": _people,
    }
    if send is not None:
        checks = {"receivers": partial(send_test, name=send)}
    for topic, check in checks.items():
        try:
            for level, text in check(config):
                print(f"{level:<5} {topic:<10} {text}", flush=True)
                code = max(code, int(level == "FAIL"))
        except SweeperError as error:
            for line in str(error).splitlines():
                print(f"{'FAIL':<5} {topic:<10} {line}", flush=True)
            code = max(code, 2 if isinstance(error, ConfigError) else 1)
    raise Exit(code)


def _database(config: Config) -> Findings:
    imported = {name for name, graph in config.graphs.items() if graph.source}
    must_write = any((p.final or p.choices) and imported & {*config.graphs_of(p)} for p in config.policies)
    with closing(open_source(config)) as source:
        yield from source.diagnose(config.scan.every.total_seconds(), must_write)
        if isinstance(source, Expiring) and (lifetime := source.lifetime()):
            yield from _outlived(config, lifetime, source.now())
        if config.retention:
            removal_of(source).check()
            yield "ok", "the role can remove threads and put them back; `sweeper prune --dry-run` counts them"


def _outlived(config: Config, lifetime: timedelta, now: datetime) -> Findings:
    """Under a calendar, a wait lasts longest if it begins before a weekend or a holiday."""
    said = f"the store deletes a thread about {spell(lifetime)} after the last step of its outermost graph"
    yield "note", f"{said}, even while it waits"
    starts = [now + timedelta(hours=hours) for hours in range(0, 366 * 24, 5)]
    for policy, final in ((policy, policy.final) for policy in config.policies if policy.final):
        if (longest := max(config.time_of(policy).add(start, final.after) - start for start in starts)) >= lifetime:
            fault = f"{said}, but the {final.action} of policy {policy.name} may come after {spell(longest)}"
            yield "FAIL", f"{fault}; lengthen the saver's ttl, or bring that step forward"
        elif 2 * longest >= lifetime:
            yield "warn", f"two waits of policy {policy.name} in a row, in one node or subgraph, could outlast that"


def _ledger(config: Config) -> Findings:
    with closing(open_ledger(config, read_only=True)) as ledger:
        version, name = ledger.version(), config.database.ledger_schema
        if ledger.server:
            yield "ok", f"it is embedded, in {ledger.server.folder}, and runs only while a sweeper command does"
            yield "note", f'a guard on this machine reaches it with guard(graph, "{ledger.server.dsn}")'
        if ledger.server and not version:
            find_programs()
        else:
            check_privileges(ledger.schema, version)
        status = ledger.threads.status() if ledger.exists() else None
        with closing(open_source(config)) as source, suppress(NotReady):  # the database's own check has reported that
            if status:
                Comparison(ledger, source).require_same_data()
    yield ("ok", f"schema {name!r} has format {version}" if version else f"`sweeper run` will create schema {name!r}")
    if status and status.scanned_at:
        level = "warn" if Backlog(status).is_stale(status.now) else "ok"
        yield level, f"the last good scan was {spell(status.now - status.scanned_at)} ago"
    for policy in config.by_name:
        if status and (stopped := status.stopped(policy)):
            why = status.policies[policy].halted if stopped == "halted" else "by an operator"
            yield "warn", f"policy {policy} is {stopped} ({why}); `{unpausing(status, policy)}` starts it again"
    if status and status.guard_seen_at:
        yield "ok", f"a guard last used this ledger at about {cell(status.guard_seen_at)}"


def _policies(config: Config) -> Findings:
    yield from (("warn", advice) for advice in region_advice(config))
    coverage = Coverage(config)
    for assessment in _waiting(config):
        coverage.add(assessment)
    yield from (("warn", warning) for warning in coverage.warnings())


def _people(config: Config) -> Findings:
    """Looks up the assignees of the waiting threads, as a notice would."""
    if not any(policy.assignee for policy in config.policies):
        return
    directory, started, problems = Directory(config), time.monotonic(), {}
    rows = [row for assessment in _waiting(config) for row in assessment.rows]
    assignees = list(dict.fromkeys((name, row.policy) for row in rows for name in row.assignees))[:MOST_LOOKUPS]
    for person_id, policy in assignees:
        roles = Roles.under(config, policy, directory, datetime.now(UTC), started)
        try:
            for member in roles.members(person_id):
                if directory.is_configured and "@" not in member and roles.entry(member) is None:
                    raise Unresolved(f"`people` does not know {member}")
            if why := (team := roles.team([person_id])).vacancy or next(iter(team.missed.values()), None):
                raise Unresolved(why)
        except Unresolved as error:
            problems[person_id] = str(error)
            if isinstance(error, LookupFailed):
                yield "FAIL", cell(str(error), 500)
                return
    unnamed = {row.detail for row in rows if row.attention == Cause.UNADDRESSED}
    yield from (("warn", cell(problem, 500)) for problem in [*unnamed, *problems.values()][:MOST_PROBLEMS])
    yield "note" if problems or unnamed else "ok", f"assignees of waiting threads that were looked up: {len(assignees)}"
    if config.http.link_secret:
        with closing(Outbound()) as http:
            destinations = open_destinations(config, http)
        steps = (step for policy in config.policies if policy.choices for step in policy.steps if step.to)
        for name in dict.fromkeys(name for step in steps if not step.is_final for name in step.notify):
            if not destinations[name].is_private("someone@example.com"):
                yield "note", f"others may read what is sent to {name}, so its notices hold no personal link"


def _waiting(config: Config, guards: Sequence[GuardMark] = ()) -> Iterator[Assessment]:
    """One more thread than can be checked, at the most."""
    with suppress(DatabaseError), closing(Preview(config)) as preview:  # the database's own check has reported it
        status = preview.open(guards)
        threads = (thread for batch in preview.batches() for thread in preview.assess(status, batch) if thread.rows)
        yield from islice(threads, MOST_CHECKED + 1)


def _graphs(config: Config) -> Findings:
    with closing(Pool(config)) as pool:
        yield from _served(config) if config.server else ()
        for name, graph in ((name, graph) for name, graph in config.graphs.items() if not graph.served):
            yield _reachable(name, graph.url.get_secret_value()) if graph.url else ("ok", f"{name} loads")
        yield from (("warn", warning) for warning in pool.notes.warnings)
        yield from _guards(config, pool.notes.guards)
        yield from _final_steps(config, Forecast(config, pool.check), pool.notes.guards)


def _guards(config: Config, imported: list[GuardMark]) -> Findings:
    """Whether any guard is known. Each waiting thread is then checked for one that wraps its own graph."""
    running = (p for p in config.policies if p.choices or (p.final and p.final.needs_graph))
    names = sorted({name for policy in running for name in config.graphs_of(policy) if config.graphs[name].guard})
    with suppress(DatabaseError), closing(Preview(config)) as preview:
        give_up_at = time.monotonic() + MARK_SECONDS
        while (is_missing := names and not preview.open(imported).guards) and preview.has_ledger:
            if time.monotonic() > give_up_at:
                break
            time.sleep(0.25)
        if is_missing:
            first = "" if preview.has_ledger else "if the agent has a guard, run `sweeper migrate`. As it is, "
            why = with_advice(Cause.UNGUARDED, UNGUARDED)
            yield "FAIL", f"{first}no thread of {', '.join(names)} will be run, because {why}"


def _served(config: Config) -> Findings:
    from sweeper.sources.server.client import Api  # the server's SDK is slow to import

    with closing(Api(config.server_access)) as api:
        if config.database.dsn and not api.is_aegra():
            yield "FAIL", "only Aegra's threads are read from its database; write `ledger_dsn` in place of `dsn`"
        search = partial(api.sdk.assistants.search, metadata={"created_by": "system"}, limit=100)  # Aegra's most
        pages = takewhile(bool, (search(offset=offset) for offset in range(0, 1000, 100)))
        known = sorted({one["graph_id"] for page in pages for one in page})
        for name, graph in config.graphs.items():
            if graph.served in known:
                yield "ok", f"{name} is on the server"
            else:
                yield "FAIL", f'{name}: the server has no graph "{graph.served}"; it has {cell(", ".join(known), 500)}'


def _reachable(name: str, url: str) -> tuple[str, str]:
    try:
        with closing(Outbound()) as http:
            http.client_for(url)
    except Unreachable as error:
        return "FAIL", f"{name} cannot be resumed over HTTP, because {error}"
    return "ok", f"{name} is resumed over HTTP, so it was not checked"


def _final_steps(config: Config, forecast: Forecast, guards: list[GuardMark]) -> Findings:
    found: dict[tuple[str, Problem], list[str]] = defaultdict(list)
    tracebacks, seen = {}, 0
    for assessment in _waiting(config, guards):
        seen += 1
        policies = {row.key: str(row.policy) for row in assessment.rows}
        for key, problem in forecast.problems(assessment).items():
            found[kind := (policies[key], problem._replace(traceback=None))].append(key.thread_id)
            tracebacks[kind] = problem.traceback
    for kind in sorted(found, key=lambda kind: (kind[1].closes, -len(found[kind])))[:MOST_PROBLEMS]:
        (policy, problem), threads = kind, list(dict.fromkeys(found[kind]))
        which = f"thread {cell(threads[0])}" + (f" and {len(threads) - 1} more" if threads[1:] else "")
        detail = cell(problem.detail, 1000)
        if problem.closes:
            yield "warn", f"policy {policy} will close {which} instead of answering, because {detail}"
        else:
            shown = f"\n{many_lines(text)}" if config.resume.tracebacks and (text := tracebacks[kind]) else ""
            yield "FAIL", f"the final step of policy {policy} cannot succeed on {which}: {detail}{shown}"
    if len(found) > MOST_PROBLEMS:
        yield "note", f"there are {len(found) - MOST_PROBLEMS} more such problems; `sweeper plan` marks every step"
    if seen > MOST_CHECKED:
        yield "warn", f"only the first {MOST_CHECKED:,} waiting threads were checked"
    if forecast.checked:
        yield "note" if found else "ok", f"waiting threads checked against their graphs: {len(forecast.checked):,}"


def check_receivers(config: Config) -> Findings:
    with closing(Outbound()) as http:
        destinations = open_destinations(config, http)
        for name, receiver in config.receivers.items():
            destination = destinations[name]
            try:
                destination.check()
            except Unreachable as error:
                yield "FAIL", f"{name}: nothing can be sent, because {error}"
                continue
            pace = f", at most {destination.per_minute:g} messages a minute" if destination.per_minute else ""
            level = "warn" if receiver.webhook and not receiver.secret else "ok"
            yield level, f"{name}: {destination.description}{pace}; nothing was sent, so try `--send {name}`"
    # The ledger's own check has reported a database that is away, or that has no ledger yet.
    with suppress(DatabaseError), closing(open_ledger(config, read_only=True)) as ledger:
        for retries in ledger.reports.retries():
            yield "warn", f"{retries.receiver}: {retries.count} queued to be tried again: {cell(retries.detail, 500)}"
        failed = (alarm for alarm in ledger.reports.alarms() if alarm.reason == Cause.NOTICE_FAILED)
        for why in dict.fromkeys(alarm.detail for alarm in failed):
            yield "warn", f"a notice was given up in the last day: {cell(why, 500)}"


def send_test(config: Config, name: str) -> Findings:
    """By the daemon's own code, but not through its queue, so that it needs no database and leaves no audit row."""
    if name not in config.receivers:
        raise ConfigError(f"there is no receiver {cell(name)!r}; the file has {', '.join(config.receivers) or 'none'}")
    with closing(Outbound()) as http:
        destination, message = open_destinations(config, http)[name], _test_message(name)
        delivery = attempt(destination, message)
        if delivery.is_taken:
            who = f" for {cell(delivery.recipients)}" if delivery.recipients else ""
            yield "ok", f"{name}: {destination.description} took a test notice{who}"
        if delivery.is_taken and destination.has_incidents:
            delivery = attempt(destination, replace(message, action=RESOLVE))
            yield ("ok", f"{name}: its incident is resolved") if delivery.is_taken else ("warn", f"{name}: it is open")
        if delivery.failure:
            yield "FAIL", f"{name}: {cell(delivery.failure.detail, 500)}"


def _test_message(receiver: str) -> Message:
    """It has the fields of a real notice, so that a webhook's handler can be tried on it."""
    now, unique = datetime.now(UTC), uuid.uuid4().hex
    data: dict[str, object] = {
        "thread_id": "test",
        "interrupt_id": unique,
        "wait_id": f"{unique}-0",
        "interrupt_type": "test",
        "policy": "test",
        "since": now.isoformat(),
        "deadline": None,
        "to": None,
        "person": None,
        "answer_url": None,
        "text": "This is a test from sweeper doctor. No approval is waiting, and there is nothing to do.",
        "fields": {},
    }
    return message_of([Notice("test", unique, 0, f"msg_{unique}", receiver, "test", "test", "Test", data, now, now)])
