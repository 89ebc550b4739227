"""`sweeper list`."""

import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any

from pydantic import SecretStr, ValidationError
from typer import Option

from sweeper.base.errors import ConfigError, SweeperError
from sweeper.base.model import OPEN_STATES, Cause, Key, Opaque, State, Thread
from sweeper.base.plain import jsonable, one_line
from sweeper.cli import File
from sweeper.cli.configuration import config_path, load_config
from sweeper.cli.output import AsJson, print_array, print_table, warn, with_progress
from sweeper.decisions.standing import state_of, with_ledger
from sweeper.engine.preview import Preview
from sweeper.ledger.records import Decision, DecisionState, Record, WaitRow
from sweeper.policy.database import ServerSection
from sweeper.policy.durations import duration_of, spell
from sweeper.policy.fields import Faults
from sweeper.policy.governing import facts_of, governing, parties_of, template_names
from sweeper.policy.people import folded
from sweeper.policy.rules import Policy
from sweeper.policy.schema import Config
from sweeper.questions.facts import BadValue, Facts
from sweeper.sources.pending import UNREADABLE_ID
from sweeper.sources.stores import lacks_key, located

IN_MEMORY = 64 << 20  # bytes
STATES = (*OPEN_STATES, State.STUCK, State.EXPIRED)
SchemaName = Annotated[str | None, Option("--schema", help="With --dsn: where LangGraph's tables are.")]
KEY_VARIABLE = "LANGGRAPH_API_KEY"
ServerUrl = Annotated[
    str | None, Option(metavar="URL", help=f"Read this Agent Server, with the key in ${KEY_VARIABLE} if it needs one.")
]
Type = Annotated[str | None, Option("--type", help="Only this type; a glob will do.")]
StateName = Annotated[str | None, Option(help="Only waiting, paused, unreadable, stuck or expired.")]
ThreadGlob = Annotated[str | None, Option(help="Only this thread; a glob will do.")]
Node = Annotated[str | None, Option(help="Only this node; a glob will do.")]
PolicyName = Annotated[str | None, Option(help="Only what this policy governs.")]
Assignee = Annotated[str | None, Option(help="Only this assignee; a glob will do.")]
OlderThan = Annotated[str | None, Option(metavar="DURATION", help="Only older waits.")]
HALF_CLOSED = "`sweeper close` has begun on it; run that again to finish"
BREAKPOINT_HINT = "A thread at a breakpoint shows only if a policy has `match: {type: breakpoint, node: NAME}`."


@dataclass(frozen=True)
class Listed:
    """One line of the list. Its fields are those of the JSON."""

    thread_id: str
    interrupt_id: str | None
    ordinal: int
    type: str | None
    node: str | None
    payload: Any
    since: datetime
    since_exact: bool
    state: State
    policy: str | None
    detail: str | None = None  # why it is stuck
    assignee: str | None = None


def with_store(config: Config | None, dsn: str | None, schema: str | None, server: str | None) -> Config:
    """The configuration with what the command line overrides, or one with no policies."""
    for option, value in {"dsn": dsn, "server": server}.items():
        if value == "":
            raise ConfigError(f"--{option} is empty; is the variable set?")
    given: dict[str, Any] = {"dsn": dsn and SecretStr(_checked(dsn)), "scan_dsn": None} if dsn or server else {}
    given |= {"schema_name": schema} if schema else {}
    config = config or Config.model_validate({"database": {"dsn": "host=none"}, "policies": []})
    database = config.database.model_copy(update=given)
    if schema and (why := lacks_key(database.store, "schema")):
        raise ConfigError(f"--schema {why}")
    return config.with_sections(database=database, server=_server_at(server) if server else config.server)


def _checked(dsn: str) -> str:
    """A path on the command line starts from the working directory, wherever the configuration is."""
    try:
        return located(dsn, Path.cwd())
    except ValueError as error:
        raise ConfigError(f"--dsn: {error}") from None


def _server_at(url: str) -> ServerSection:
    """It never gets the key of the file's server, or one that is set for tracing."""
    try:
        return ServerSection.model_validate({"url": url, "api_key": os.environ.get(KEY_VARIABLE) or None})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        cause = error["ctx"]["error"]
        why = cause.faults[0][1] if isinstance(cause, Faults) else cause
        raise ConfigError(f"{f'${KEY_VARIABLE}' if error['loc'] == ('api_key',) else '--server'}: {why}") from None


def backlog(config: Config) -> Iterator[tuple[datetime, Listed]]:
    """Each wait with the time, in no order."""
    with closing(Preview(config)) as preview:
        now = preview.open().now
        warn(preview.warning)
        for batch in with_progress(preview.batches()):
            yield from ((now, item) for pair in preview.read(batch) for item in _items(config, now, *pair))


def _items(config: Config, now: datetime, record: Record, thread: Thread) -> Iterator[Listed]:
    thread, rows = with_ledger(thread, record), {row.key: row for row in record.waits}
    for wait in thread.waits_and_detached:
        decision = record.decision(wait.key)
        state, cause, detail, *_ = state_of(thread, wait, record, now)
        if decision and not detail and (decision.is_unfinished or decision.state is DecisionState.TRIPPED):
            state, detail = State.STUCK, _why_stuck(decision)
        elif state is State.IN_FLIGHT and detail:  # it may not have been answered at all
            state = State.STUCK
        if state in STATES:
            facts, policy = facts_of(config, thread, wait), None
            with suppress(BadValue):
                policy = governing(config, facts)
            known = rows.get(wait.key) if wait in thread.detached and facts.type is None else None
            yield Listed(
                thread.id,
                None if wait.interrupt_id.startswith(UNREADABLE_ID) else wait.interrupt_id,
                wait.ordinal,
                known.type if known else facts.type,
                wait.node,
                None if isinstance(wait.payload, Opaque) else wait.payload,
                wait.since,
                wait.since_exact,
                state,
                known.policy if known else policy.name if policy else None,
                f"detached: {detail}" if cause == Cause.DETACHED else detail if state is State.STUCK else None,
                ", ".join(known.assignees if known else _assignees(policy, facts, rows.get(wait.key), now)) or None,
            )
    for decision in (d for d in record.decisions if thread.head and not thread.wait_or_detached(d.key)):
        if decision.is_unfinished or decision.bars(thread.head):
            kind, at = rows[decision.key].type if decision.key in rows else None, decision.decided_at
            yield Listed(*decision.key, kind, None, None, at, False, State.STUCK, decision.policy, _why_stuck(decision))


def _why_stuck(decision: Decision) -> str:
    """An unfinished run counts as stuck, because this command cannot see whether it is alive."""
    if not decision.is_unfinished:
        return f"tripped: {decision.detail}"
    if decision.by_operator:
        return HALF_CLOSED
    return "its timeout's run is unfinished" if decision.by_timeout else "the run of its answer is unfinished"


def _assignees(policy: Policy | None, facts: Facts, row: WaitRow | None, now: datetime) -> tuple[str, ...]:
    if not (policy and policy.assignee):
        return ()
    names = template_names(policy, facts, facts.wait.since, None, now)
    return parties_of(policy, names, row.assignees if row and row.reassigned_at else ()).assignees


def show(
    file: File = None,
    dsn: Annotated[str | None, Option(help="Read this database; no configuration is needed.")] = None,
    schema: SchemaName = None,
    server: ServerUrl = None,
    as_json: AsJson = False,
    kind: Type = None,
    state: StateName = None,
    thread: ThreadGlob = None,
    node: Node = None,
    policy: PolicyName = None,
    assignee: Assignee = None,
    older_than: OlderThan = None,
) -> None:
    needs_file = dsn is None and server is None
    if needs_file and not (file or config_path(file).exists()):
        raise ConfigError("name the database with --dsn, the server with --server, or a configuration with -c")
    config = with_store(load_config(file) if file or needs_file else None, dsn, schema, server)
    is_wanted = filter_of(config, kind, state, thread, node, policy, assignee, older_than)
    read = Counter[bool]()  # by whether they are wanted

    def wanted() -> Iterator[tuple[datetime, Listed]]:
        for now, item in backlog(config):
            read[fits := is_wanted(now, item)] += 1
            if fits:
                yield now, item

    if as_json:
        print_array(_sorted_lines(item for _, item in wanted()))
        return
    items = sorted(((now, with_gist(item)) for now, item in wanted()), key=lambda pair: _order(pair[1]))
    print_waits(items, "No wait fits these filters." if read else "Nothing is waiting.")
    if not (read or config.breakpoints):
        print(BREAKPOINT_HINT, file=sys.stderr)


def filter_of(
    config: Config,
    kind: Type,
    state: StateName,
    thread: ThreadGlob,
    node: Node,
    policy: PolicyName,
    assignee: Assignee,
    older_than: OlderThan,
) -> Callable[[datetime, Listed], bool]:
    """Raises `ConfigError`."""
    for option, glob in {"type": kind, "thread": thread, "node": node, "assignee": assignee}.items():
        if glob is not None and not glob.strip():
            raise ConfigError(f"--{option} is empty; is the variable set?")
    if state not in (None, *STATES):
        raise ConfigError(f"--state: choose from {', '.join(STATES)}")
    if policy not in (None, *config.by_name):
        raise ConfigError(f'--policy: the configuration has no policy named "{policy}"')
    if assignee is not None and not any(other.assignee for other in config.policies):
        raise ConfigError("--assignee needs a configuration in which a policy has `assignee`")
    least = timedelta.min if older_than is None else duration_of("--older-than", older_than)

    addresses = {folded(name): folded(p.email) for name, p in config.listed_people.items() if p.email}
    meant = {folded(assignee), addresses.get(folded(assignee), "")} - {""} if assignee else set()

    def is_wanted(now: datetime, item: Listed) -> bool:
        names = [folded(name) for name in (item.assignee or "").split(", ") if name]
        is_theirs = any(_fits(glob, name) or addresses.get(name) == glob for glob in meant for name in names)
        globs = (kind, item.type), (thread, item.thread_id), (node, item.node)
        fits = all(_fits(*pair) for pair in globs) and (is_theirs or not meant)
        return fits and state in (None, item.state) and policy in (None, item.policy) and now - item.since >= least

    return is_wanted


def print_waits(items: Sequence[tuple[datetime, Listed]], if_none: str) -> None:
    has_people = any(item.assignee for _, item in items)
    headings = ("THREAD", "TYPE", "NODE", "STATE", "WAITED", *["ASSIGNEE"] * has_people, "PAYLOAD")
    rows = (
        (i.thread_id, i.type, i.node, i.state, _waited(i, now), *[i.assignee] * has_people, i.payload)
        for now, i in items
    )
    print_table(headings, rows, if_none)


def _fits(glob: str | None, value: str | None) -> bool:
    return glob in (None, value) or fnmatchcase(value or "", str(glob))


def _order(item: Listed) -> tuple[datetime, str]:
    return item.since, item.thread_id


def _sorted_lines(items: Iterable[Listed]) -> Iterator[str]:
    """Their JSON, oldest first. Past `IN_MEMORY`, the lines wait in a temporary file that has no name."""
    with SpooledTemporaryFile(IN_MEMORY) as spool:
        places = []
        for item in items:
            wait_id = item.interrupt_id and Key("", item.interrupt_id, item.ordinal).wait_id
            places.append((_order(item), spool.tell()))
            try:
                spool.write(json.dumps(jsonable({**vars(item), "wait_id": wait_id})).encode() + b"\n")
            except OSError as error:
                raise SweeperError(f"a list this large needs a temporary file: {error.strerror}; set TMPDIR") from None
        for _, offset in sorted(places):
            spool.seek(offset)
            yield spool.readline()[:-1].decode()


def _waited(item: Listed, now: datetime) -> str:
    return "≤" * (not item.since_exact) + spell(now - item.since)


def with_gist(item: Listed) -> Listed:
    """A payload can be large, so a table keeps only a line of it."""
    if isinstance(payload := item.payload, dict):
        payload = {key: value for key, value in payload.items() if key != "type"}
    return replace(item, payload=item.detail or (None if payload is None else one_line(payload, 70)))
