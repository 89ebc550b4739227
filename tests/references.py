"""The parts of the manual that are made from the code. `make generated` rewrites them, and a test compares them."""

import json
import re

from sweeper.base.causes import WORDS
from sweeper.config.loading import json_schema
from tests.world import ROOT


def causes():
    yield "| reason | meaning | what to do |\n|---|---|---|"
    for words in WORDS.values():
        more = f" [More]({words.more})" if words.more else ""
        yield f"| `{words.reason}` | {words.meaning} | {words.advice}{more} |"


TABLES = {"docs/runbook.md": causes}


def generated():
    """Each file, as it should be. A table replaces the one that begins with the same headings."""
    yield ROOT / "policies/sweeper.schema.json", json.dumps(json_schema(), indent=2) + "\n"
    for name, rows in TABLES.items():
        table = "\n".join(rows()) + "\n"
        before, after = re.split(rf"{re.escape(table.splitlines()[0])}\n(?:\|.*\n)+", (ROOT / name).read_text())
        yield ROOT / name, before + table + after


if __name__ == "__main__":
    for path, text in generated():
        path.write_text(text)
