"""The parts of the manual that are made from the code. `make generated` rewrites them, and a test compares them."""

import io
import json
import re

from babel.messages import Catalog, pofile
from babel.messages.extract import extract_from_dir

from sweeper.base.causes import WORDS
from sweeper.policy.schema import Config
from tests.world import ROOT


def causes():
    yield "| reason | meaning | what to do |\n|---|---|---|"
    for words in WORDS.values():
        more = f" [More]({words.more})" if words.more else ""
        yield f"| `{words.reason}` | {words.meaning} | {words.advice}{more} |"


TABLES = {"docs/runbook.md": causes}


def catalogue(path):
    """It keeps its translations, gains the texts that are new in the code, and loses those that have gone."""
    kinds = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]
    texts = {
        found[2] for found in extract_from_dir(ROOT / "sweeper", kinds, keywords={"tr": None, "for_translation": None})
    }
    old, new = pofile.read_po(io.StringIO(path.read_text())), Catalog(path.stem)
    for text in sorted(texts):
        new.add(text, old[text].string if text in old else "")
    pofile.write_po(written := io.BytesIO(), new, width=None, omit_header=True)
    return written.getvalue().decode().replace("#, python-brace-format\n", "").strip() + "\n"


def generated():
    """Each file, as it should be. A table replaces the one that begins with the same headings."""
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Config.model_json_schema()}
    yield (
        ROOT / "policies/sweeper.schema.json",
        json.dumps(schema | {"patternProperties": {"^x-": {}}}, indent=2) + "\n",
    )
    yield from ((path, catalogue(path)) for path in ROOT.glob("sweeper/language/*.po"))
    for name, rows in TABLES.items():
        table = "\n".join(rows()) + "\n"
        before, after = re.split(rf"{re.escape(table.splitlines()[0])}\n(?:\|.*\n)+", (ROOT / name).read_text())
        yield ROOT / name, before + table + after


if __name__ == "__main__":
    for path, text in generated():
        path.write_text(text)
