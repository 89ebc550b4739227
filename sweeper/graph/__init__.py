"""All that touches a compiled graph: loading it, checking it against a thread, and running it. It knows no ledger."""

import re
from importlib.metadata import version

from sweeper.base.errors import UnsupportedVersion

# From the first, and before the second, since we use private names. pip does not always enforce these ranges.
SUPPORTED = {"langgraph": ("1.2.25", "1.4"), "langgraph-checkpoint-postgres": ("3.2", "4")}


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)[:3]]


def require_supported_langgraph() -> None:
    for package, (first, end) in SUPPORTED.items():
        if not _numbers(first) <= _numbers(installed := version(package)) < _numbers(end):
            raise UnsupportedVersion(
                f"the sweeper needs {package}>={first},<{end} to guard or resume a graph, and this environment has "
                f"{installed}; install a version in that range, or see docs/deployment.md for running beside an agent "
                "that cannot be upgraded"
            )


require_supported_langgraph()  # before any module of this package imports one of its private names
