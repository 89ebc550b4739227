"""`sweeper audit` and `sweeper report`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import tee
from typing import Annotated, Any

from typer import Option

from sweeper.base.errors import ConfigError, SweeperError
from sweeper.base.model import FINAL_ACTIONS, Entry
from sweeper.base.plain import many_lines, one_line, percent
from sweeper.cli.configuration import Loaded
from sweeper.cli.output import AsJson, cell, print_csv, print_json, print_table, warn
from sweeper.config.stores import open_ledger
from sweeper.decisions.sealing import TYPED, unsealed_entry
from sweeper.engine import reporting
from sweeper.ledger import Ledger
from sweeper.policy.durations import spell
from sweeper.policy.schema import Config
from sweeper.policy.typed import moment_of
from sweeper.sources.decoding import Decoder, configured_serde

AsCsv = Annotated[bool, Option("--csv", help="Print CSV that is safe in a spreadsheet.")]
Moment = Annotated[str | None, Option(metavar="TIME|DURATION", help="An ISO time, or how long ago, such as 24h.")]
COLUMNS = [field.name for field in fields(Entry) if field.name != "sealed"]


def _open(config: Config, as_json: bool, as_csv: bool) -> closing[Ledger]:
    if as_json and as_csv:
        raise ConfigError("choose one of --json and --csv")
    return closing(open_ledger(config, read_only=True))


def audit(
    config: Loaded,
    since: Moment = None,
    until: Moment = None,
    thread: Annotated[str | None, Option(help="Only this thread.")] = None,
    policy: Annotated[str | None, Option(help="Only this policy.")] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    version: Annotated[str | None, Option("--policy-text", metavar="VERSION", help="Only print that policy.")] = None,
) -> None:
    with _open(config, as_json, as_csv) as ledger:
        exists = ledger.exists()
        if version is not None:
            if not (text := exists and ledger.controls.policy_text(one_line(version).strip())):
                raise SweeperError(f"the ledger has no text of version {cell(version)}; releases before 2.0 kept none")
            return print(many_lines(text))
        now = ledger.now() if exists else datetime.now(UTC)
        start = moment_of("--since", since, now, -1) if since else None
        end = moment_of("--until", until, now, -1) if until else None
        entries = ledger.reports.audit(start, thread, until=end, policy=policy) if exists else iter(())
        entries = _unsealed(config, entries)
        if as_json:
            print_json({name: getattr(entry, name) for name in COLUMNS} for entry in entries)
        elif as_csv:
            print_csv(COLUMNS, ([getattr(entry, name) for name in COLUMNS] for entry in entries))
        else:
            entries, again = tee(entries) if thread else (entries, iter(()))
            print_table(
                ("AT", "THREAD", "POLICY", "ACTION", "OUTCOME", "ACTOR", "WAITED", "DETAIL"),
                ((e.at, e.thread_id, e.policy, e.action, e.outcome, e.actor, _waited(e), _detail(e)) for e in entries),
                "Nothing is recorded." if exists else "Nothing is recorded: there is no ledger yet.",
            )
            _print_evidence(ledger, list(again))
    return None


def _print_evidence(ledger: Ledger, entries: list[Entry]) -> None:
    """Of one thread: who decided, for whom, what they saw, and under which rule. Nothing is cut."""
    for entry in (entry for entry in entries if entry.via):
        print(f"\n{cell(entry.actor)} at {cell(entry.at)}: {cell(entry.remark, sys.maxsize)}")
        typed = {name: value for name, value in (entry.fields or {}).items() if name.startswith(TYPED)}
        for verb, values in (("saw", entry.shown or {}), ("gave", typed)):
            for name, value in values.items():
                print(f"  {verb} {cell(name)}: {cell(value, sys.maxsize)}")
        print(f"  under policy {cell(entry.policy)}, version {cell(entry.policy_version)}")
    deciding = (entry for entry in entries if entry.action in ("answer", *FINAL_ACTIONS))
    for version in dict.fromkeys(filter(None, (entry.policy_version for entry in deciding))):
        if text := ledger.controls.policy_text(version):
            print(f"\n# Version {cell(version)}\n{many_lines(text)}")


def _unsealed(config: Config, entries: Iterable[Entry]) -> Iterator[Entry]:
    decoder, count = cache(lambda: Decoder(configured_serde(config.database.serde, config.folder))), 0
    for entry in entries:
        yield (entry := unsealed_entry(entry, lambda sealed: decoder().unseal(sealed)))
        count += entry.sealed is not None
    if count:
        warn(f"the values of {count:,} answers are encrypted and left out; set LANGGRAPH_AES_KEY, or database.serde")


def _waited(entry: Entry) -> str | None:
    return None if entry.waited_seconds is None else spell(timedelta(seconds=entry.waited_seconds))


def _detail(entry: Entry) -> str:
    answer = "" if entry.answer is None else one_line(entry.answer, 80)
    return " ".join(filter(None, [answer, entry.remark]))


def report(
    config: Loaded,
    since: Annotated[str | None, Option(metavar="TIME|DURATION", help="By default, 30 days before the end.")] = None,
    until: Moment = None,
    by: Annotated[
        str, Option(metavar="KEYS", help="Any of policy, type, assignee, actor and one shown field, with commas.")
    ] = "policy",
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    with _open(config, as_json, as_csv) as ledger:
        exists = ledger.exists()
        request = reporting.Request.of(
            since, until, by, ledger.now() if exists else datetime.now(UTC), config.shown_fields
        )
        rows = reporting.rows(ledger, request) if exists else []
        notes = reporting.notes(ledger, request.period) if exists else ["There is no ledger yet."]
    columns = [*request.by, *reporting.FIGURES]
    if as_json:
        print_json(rows)
    elif as_csv:
        print_csv(columns, (list(row.values()) for row in rows))
    else:
        print(f"Waits that ended from {cell(request.period.since)} to {cell(request.period.until)}\n")
        headings = [column.removesuffix("_seconds").replace("_", " ").upper() for column in columns]
        print_table(headings, ([_shown(*item) for item in row.items()] for row in rows), "There are none.")
        print()
    print(*notes, sep="\n", file=sys.stderr if as_json or as_csv else sys.stdout)


def _shown(column: str, value: Any) -> Any:
    if column == "attainment":
        return percent(value)
    return spell(timedelta(seconds=value)) if column.endswith("_seconds") and value is not None else value
