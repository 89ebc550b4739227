"""`sweeper report`."""

import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import Any

from sweeper import reporting
from sweeper.cli.output import Form, cell, print_csv, print_json, print_table
from sweeper.policy.durations import spell
from sweeper.policy.schema import Config
from sweeper.stores import open_ledger


def show_report(config: Config, since: str | None, until: str | None, by: str | None, form: Form) -> None:
    with closing(open_ledger(config, read_only=True)) as ledger:
        exists = ledger.exists()
        request = reporting.Request.of(since, until, by, ledger.now() if exists else datetime.now(UTC))
        rows = reporting.rows(ledger, request) if exists else []
        notes = reporting.notes(ledger, request.period) if exists else ["There is no ledger yet."]
    columns = [*request.by, *reporting.FIGURES]
    if form == "json":
        print_json(rows)
    elif form == "csv":
        print_csv(columns, (list(row.values()) for row in rows))
    else:
        print(f"Waits that ended from {cell(request.period.since)} to {cell(request.period.until)}\n")
        headings = [column.removesuffix("_seconds").replace("_", " ").upper() for column in columns]
        print_table(headings, ([_shown(*item) for item in row.items()] for row in rows), "There are none.")
        print()
    print(*notes, sep="\n", file=sys.stdout if form == "table" else sys.stderr)


def _shown(column: str, value: Any) -> Any:
    return spell(timedelta(seconds=value)) if column.endswith("_seconds") and value is not None else value
