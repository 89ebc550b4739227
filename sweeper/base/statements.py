"""SQL by name, from the files beside the code that runs it."""

import re
from importlib.resources import files


def named_sql(package: str, *names: str) -> dict[str, str]:
    """The SQL under each `-- name: NAME`. In it, `{name}` stands for the SQL of an earlier name."""
    found: dict[str, str] = {}
    for name in names:
        parts = re.split(r"^-- name: (\w+)$", files(package).joinpath(name).read_text("utf-8"), flags=re.M)
        for key, body in zip(parts[1::2], parts[2::2], strict=True):
            text = " ".join(re.sub(r"--.*", "", body).split()).removesuffix(";")
            found[key] = re.sub(r"\{([a-z_]+)\}", lambda match: found[match[1]], text)
    return found
