"""Printing. Other people's text goes through `one_line`."""

import csv
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from rich.cells import cell_len
from rich.console import Console
from typer import Option

from sweeper.plain import jsonable, one_line

AsJson = Annotated[bool, Option("--json", help="Print one JSON array.")]


def print_json(items: Iterable[Any]) -> None:
    """Nothing is printed until all is read: half an array must not pass for a whole one."""
    lines = [json.dumps(jsonable(item)) for item in items]
    print("[\n" + ",\n".join(lines) + "\n]" if lines else "[]")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], empty: str) -> None:
    cells = [[cell(value, 400) for value in row] for row in rows]
    if not cells:
        print(empty)
        return
    widths = [max(map(cell_len, column)) for column in zip(headings, *cells, strict=True)]
    for row in (headings, *cells):
        print(
            "  ".join(text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)).rstrip()
        )


def cell(value: Any, limit: int = 200) -> str:
    if isinstance(value, datetime):
        return value.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%SZ")
    return "-" if value is None else one_line(value, limit)


def warn(text: str | None) -> None:
    if text:
        print(f"warning: {text}", file=sys.stderr)


def with_progress(batches: Iterable[list[str]]) -> Iterator[list[str]]:
    """On a terminal only."""
    count = 0
    with Console(stderr=True).status("Searching") as status:
        for batch in batches:
            yield batch
            count += len(batch)
            status.update(f"Searching; {count:,} threads read")


def print_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows(map(_inert, row) for row in rows)


def _inert(value: Any) -> Any:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    if value is None or (isinstance(value, int | float) and not isinstance(value, bool)):
        return value
    text = one_line(value, 32_000)
    return "'" + text if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text
