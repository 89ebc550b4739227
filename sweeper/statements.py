"""SQL by name, from the files beside the code that runs it."""

import re
from importlib.resources import files
from typing import NamedTuple


class Frequent(str):
    """SQL that runs for every wait and only looks rows up by key. Planning it would cost more than running it."""


class Prepared(NamedTuple):
    definition: str
    call: str


def named_sql(package: str, *names: str) -> dict[str, str]:
    """The SQL under each `-- name: NAME` or `-- name: NAME, frequent`. `{name}` includes an earlier one."""
    found: dict[str, str] = {}
    for name in names:
        source = files(package).joinpath(name).read_text("utf-8")
        parts = re.split(r"^-- name: (\w+)(, frequent)?$", source, flags=re.M)
        for key, is_frequent, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            text = " ".join(re.sub(r"--.*", "", body).split()).removesuffix(";")  # psycopg caches only short ones
            text = re.sub(r"\{([a-z_]+)\}", lambda match: found[match[1]], text)
            found[key] = Frequent(text) if is_frequent else text
    return found


def prepared(name: str, statement: str) -> Prepared:
    """How to define one statement on the server, and what to send in its place from then on."""
    placeholders = list(dict.fromkeys(re.findall(r"%\(\w+\)s", statement)))
    numbered = re.sub(r"%\(\w+\)s", lambda match: f"${placeholders.index(match[0]) + 1}", statement)
    arguments = f"({', '.join(placeholders)})" if placeholders else ""
    return Prepared(f"PREPARE {name} AS {numbered}", f"EXECUTE {name}{arguments}")
