"""Printing. Other people's text goes through `one_line`."""

import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any

from rich.cells import cell_len
from rich.console import Console
from typer import Option

from sweeper.base.plain import jsonable, one_line, write_csv

TABLE_PART = 10_000  # rows
AsJson = Annotated[bool, Option("--json", help="Print one JSON array.")]


def print_json(items: Iterable[Any]) -> None:
    print_array(json.dumps(jsonable(item)) for item in items)


def print_array(lines: Iterable[str]) -> None:
    """As the items come. If they break off, the array is not closed, so half of it cannot pass for the whole."""
    before = "[\n"
    for line in lines:
        sys.stdout.write(before + line)
        before = ",\n"
    print("[]" if before == "[\n" else "\n]")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], empty: str) -> None:
    """A long table is printed a part at a time, and a later part may make a column wider."""
    rest = ([cell(value, 400) for value in row] for row in rows)
    if not (part := list(islice(rest, TABLE_PART))):
        print(empty)
        return
    part, widths = [list(headings), *part], [0] * len(headings)
    while part:
        widths = [max(width, *map(cell_len, texts)) for width, *texts in zip(widths, *part, strict=True)]
        for row in part:
            print("  ".join(text + " " * (n - cell_len(text)) for text, n in zip(row, widths, strict=True)).rstrip())
        part = list(islice(rest, TABLE_PART))


def cell(value: Any, limit: int = 200) -> str:
    if isinstance(value, datetime):
        return value.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%SZ")
    return "-" if value is None else one_line(value, limit)


def warn(text: str | None) -> None:
    if text:
        print(f"warning: {text}", file=sys.stderr)


def print_csv(columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Excel needs a byte-order mark to read a file as UTF-8. A pipe gets none, because a program is reading it."""
    with suppress(OSError):
        if stat.S_ISREG((file := os.fstat(sys.stdout.fileno())).st_mode) and not file.st_size:
            sys.stdout.write("\ufeff")
    write_csv(sys.stdout, columns, rows)


def with_progress(batches: Iterable[list[str]]) -> Iterator[list[str]]:
    """On a terminal only."""
    count = 0
    with Console(stderr=True).status("Searching") as status:
        for batch in batches:
            yield batch
            count += len(batch)
            status.update(f"Searching; {count:,} threads read")
