"""`sweeper init`: a configuration that is safe to run as it is, because it only writes reminders to the log."""

import json
import re
from collections import defaultdict

from psycopg.conninfo import conninfo_to_dict

from sweeper.cli.listing import Listed, backlog, with_database
from sweeper.model import State
from sweeper.plain import one_line
from sweeper.policy.shapes import shape_of
from sweeper.postgres import conninfo

MOST_TYPES = 30
_HEAD = """\
# As it stands, this writes reminders to the log and never touches a thread.
#   sweeper check    validates it       sweeper doctor   tries the database, graphs and receivers
#   sweeper plan     shows what is due  sweeper run      starts the daemon
version: 1
database:
{database}

# A final step needs your graph: a builder, a compiled graph, or a factory that takes `checkpointer`.
# graphs:
#   agent:
#     import: "my_agent.graph:builder"

# Name these in a step's `notify`.
# receivers:
#   approvers:
#     url: "${{SLACK_URL}}"   # any Apprise URL; or `webhook:` with a `secret:`

policies:"""
_POLICY = """
  # {found}
  - name: {name}
    match: {{type: {match}}}
    # show: [{fields}]
    steps:
      - {{after: 4h, action: remind, every: 24h, times: 3}}
      - {{after: 24h, action: escalate}}
      # {advice}
      # - {{after: 3d, action: reject, {answer}}}"""
_OWN = """Give what your node reads as a no: `if interrupt(...):` reads any dict as a YES, and needs `answer: false`.
      # Add `never_run: [NODE]` for the node that pays or grants, and a mistake here cannot reach it."""


def starter(dsn: str, schema: str | None) -> str:
    _, items = backlog(with_database(None, dsn, schema))
    by_type: dict[str, list[Listed]] = defaultdict(list)
    for item in items:
        if item.type and item.state is State.WAITING:
            by_type[item.type].append(item)
    has_password = {"password", "sslpassword"} & conninfo_to_dict(conninfo(dsn)).keys()
    database = [
        "  dsn: ${DATABASE_URL}   # export it; it holds a password" if has_password else f"  dsn: {_quoted(dsn)}",
        *([f"  schema: {_quoted(schema)}"] if schema else []),
    ]
    parts = [_HEAD.format(database="\n".join(database))]
    names: set[str] = set()
    for kind in sorted(by_type, key=lambda kind: (-len(by_type[kind]), kind))[:MOST_TYPES]:
        name = re.sub(r"[^\w-]+", "-", kind)[:60].strip("-") or "policy"
        names.add(name := f"{name}-{len(names)}" if name in names else name)
        parts.append(_policy(name, re.sub(r"([*?\[])", r"[\1]", kind), by_type[kind]))
    if not by_type or len(by_type) > MOST_TYPES:
        parts.append(_policy("everything-else", "*", []))
    if hidden := sum(item.state is State.UNREADABLE for item in items):
        parts.append(f"\n# {hidden} more cannot be read: set LANGGRAPH_AES_KEY, or database.serde.")
    return "\n".join(parts)


def _policy(name: str, match: str, items: list[Listed]) -> str:
    payload = items[0].payload if items else None
    keys = (
        [key for key in payload if re.fullmatch(r"\w+", str(key)) and key != "type"]
        if isinstance(payload, dict)
        else []
    )
    preset = {"batched": "langchain", "per_call": "langchain", "agent_inbox": "agent_inbox"}.get(str(shape_of(payload)))
    nodes = ", ".join(sorted({item.node or "?" for item in items})[:3])
    return _POLICY.format(
        found=one_line(f"{len(items)} waiting now, in {nodes}") if items else "Every other type",
        name=_quoted(name),
        match=_quoted(match),
        fields="tool" if preset else ", ".join(f"payload.{key}" for key in keys[:4]) or "payload",
        advice="The preset gives the refusal that this kind of request expects." if preset else _OWN,
        answer=f"preset: {preset}" if preset else "answer: false" if match == "untyped" else "preset: timeout",
    )


def _quoted(text: str) -> str:
    """JSON's strings are YAML's too, but for the characters that YAML wants escaped."""
    quoted = json.dumps(text, ensure_ascii=False).replace("${", "$${")
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)
