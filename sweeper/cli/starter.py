"""`sweeper init`: a configuration that is safe to run as it is, because it only writes reminders to the log."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated
from urllib.parse import unquote

from typer import Option

from sweeper.base.errors import Refused
from sweeper.base.model import State
from sweeper.base.plain import one_line
from sweeper.cli.listing import SchemaName, with_database
from sweeper.cli.output import warn, with_progress
from sweeper.engine.preview import Preview
from sweeper.policy.schema import Config
from sweeper.questions.answers import check_answer, preset_answer
from sweeper.questions.facts import Facts, JsonText
from sweeper.questions.shapes import shape_of

if TYPE_CHECKING:
    from sweeper.cli.starter_graph import SeenGraph

MOST_TYPES = 30
_HEAD = """\
# As it stands, this writes reminders to the log and never touches a thread.
#   sweeper check    validates it       sweeper doctor   tries the database, graphs and receivers
#   sweeper plan     shows what is due  sweeper run      starts the daemon
version: 1
database:
{database}

{graphs}

# Name these in a step's `notify`. A final step waits until one of them has accepted a notice.
# receivers:
#   approvers:
#     url: "${{SLACK_URL}}"   # any Apprise URL; or `webhook:` with a `secret:`

policies:"""
_NO_GRAPH = """\
# A final step needs your graph, wrapped in guard() in your agent. Add `--graph MODULE:NAME` to `init` to fill this in.
# graphs:
#   agent:
#     import: "my_agent.graph:graph\""""
_POLICY = """
  # {found}
  - name: {name}
    match: {{type: {match}}}
    # show: [{fields}]
    steps:
      - {{after: 4h, action: remind, every: 24h, times: 3}}
      - {{after: 24h, action: escalate}}
{final}"""
_PRESET = """\
      # To time it out, uncomment this. The preset gives the refusal that this kind of request expects.
      # - {{after: 3d, action: reject, preset: {preset}{never_run}}}"""
_UNKNOWN = """\
      # To time it out, uncomment this. It ends the run without running a node, so it cannot approve by mistake.
      # - {after: 3d, action: expire}
      # To run your graph's own path for a no instead, write `action: reject` with the answer that your node reads
      # as a no: `answer: false` for `if interrupt(...):`, which reads any dict as a YES, or `preset: timeout` for a
      # node that checks the "ok" of {"type": ..., "ok": false, "timeout": true}. It needs `never_run: [NODE]` for the
      # node that pays or grants. Add `otherwise: close` for the threads that cannot take the answer."""
_NO_REFUSAL = """\
      # To time it out, uncomment this. These requests allow no refusal, so it ends the run without running a node.
      # - {after: 3d, action: expire}"""
_PRESETS = {"batched": "langchain", "per_call": "langchain", "agent_inbox": "agent_inbox"}


@dataclass
class _Found:
    """What the waits of one type have in common."""

    count: int = 0
    keys: list[str] = field(default_factory=list)  # of the first one's payload
    nodes: set[str] = field(default_factory=set)
    presets: set[str | None] = field(default_factory=set)
    takes_preset: bool = True

    def add(self, item: Facts) -> None:
        payload = item.payload.fields if isinstance(item.payload, JsonText) else item.payload
        if not self.count and isinstance(payload, dict):
            self.keys = [key for key in payload if re.fullmatch(r"\w+", str(key)) and key != "type"]
        self.count += 1
        self.nodes.add(item.wait.node or "?")
        self.presets.add(preset := _PRESETS.get(str(shape_of(item.payload))))
        self.takes_preset &= preset is not None and _takes(preset, item)


def init(
    dsn: Annotated[str, Option(help="The agent's database.")],
    schema: SchemaName = None,
    graph: Annotated[str | None, Option(help="Import this graph, as MODULE:NAME, and declare what it shows.")] = None,
) -> None:
    seen, graphs = None, _NO_GRAPH
    if graph:
        from sweeper.cli.starter_graph import SeenGraph  # LangGraph is slow to import

        seen = SeenGraph.of(graph)
        graphs = "\n    ".join(["graphs:\n  agent:", f"import: {_quoted(graph)}", *seen.lines])
    by_type, hidden = defaultdict[str, _Found](_Found), 0
    for item in _waiting(with_database(None, dsn, schema)):
        hidden += item.wait.state is State.UNREADABLE
        if item.type and item.wait.state is State.WAITING:
            by_type[item.type].add(item)
    is_secret = re.search(r"password\s*=|://.*:.*@", unquote(dsn), re.I | re.S)
    database = [
        "  dsn: ${DATABASE_URL}   # export it; it holds a password" if is_secret else f"  dsn: {_quoted(dsn)}",
        *([f"  schema: {_quoted(schema)}"] if schema else []),
    ]
    parts = [_HEAD.format(database="\n".join(database), graphs=graphs)]
    names: set[str] = set()
    for kind in sorted(by_type, key=lambda kind: (-by_type[kind].count, kind))[:MOST_TYPES]:
        name = re.sub(r"[^\w-]+", "-", kind)[:60].strip("-") or "policy"
        names.add(name := f"{name}-{len(names)}" if name in names else name)
        parts.append(_policy(name, re.sub(r"([*?\[])", r"[\1]", kind), by_type[kind], seen))
    if not by_type or len(by_type) > MOST_TYPES:
        parts.append(_policy("everything-else", "*", _Found(), seen))
    if hidden:
        parts.append(f"\n# {hidden} more cannot be read: set LANGGRAPH_AES_KEY, or database.serde.")
    print("\n".join(parts))


def _policy(name: str, match: str, found: _Found, graph: "SeenGraph | None") -> str:
    preset = next(iter(found.presets)) if len(found.presets) == 1 else None
    if preset and found.takes_preset:
        final = _PRESET.format(preset=preset, never_run=", never_run: [NODE]" * (preset != "langchain"))
    else:
        final = _NO_REFUSAL if preset == "langchain" else _UNKNOWN
    if graph and preset != "langchain" and (names := graph.candidates(found.nodes)):
        final += f"\n      # For `never_run`, choose those that only a yes may reach from: {names}"
    nodes = ", ".join(sorted(found.nodes)[:3])
    return _POLICY.format(
        found=one_line(f"{found.count} waiting now, in {nodes}") if found.count else "Every other type",
        name=_quoted(name),
        match=_quoted(match),
        fields="tool, tool_calls.0.args"
        if preset
        else ", ".join(f"payload.{key}" for key in found.keys[:4]) or "payload",
        final=final,
    )


def _waiting(config: Config) -> Iterator[Facts]:
    with closing(Preview(config)) as preview:
        preview.open()
        warn(preview.warning)
        for batch in with_progress(preview.batches()):
            yield from (Facts(wait, {}) for _, thread in preview.read(batch) for wait in thread.waits)


def _takes(preset: str, item: Facts) -> bool:
    try:
        check_answer("reject", preset_answer(preset, item.wait, item.type), item.wait)
    except Refused:
        return False
    return True


def _quoted(text: str) -> str:
    """JSON's strings are YAML's too, but for the characters that YAML wants escaped."""
    quoted = json.dumps(text, ensure_ascii=False).replace("${", "$${")
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)
