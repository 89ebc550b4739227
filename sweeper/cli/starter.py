"""`sweeper init`: a configuration that is safe to run as it is, because it only writes reminders to the log."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import unquote

from typer import Option

from sweeper.base.errors import ConfigError, Refused
from sweeper.base.model import State, Thread
from sweeper.base.plain import as_text, one_line
from sweeper.cli.listing import BREAKPOINT_HINT, KEY_VARIABLE, SchemaName, ServerUrl, with_store
from sweeper.cli.output import warn, with_progress
from sweeper.engine.preview import Preview
from sweeper.policy.schema import Config
from sweeper.questions.answers import check_answer, preset_answer
from sweeper.questions.facts import Facts, JsonText
from sweeper.questions.shapes import shape_of, without_fresh_ids

if TYPE_CHECKING:
    from sweeper.cli.starter_graph import SeenGraph

MOST_TYPES = 30
_HEAD = """\
# As it stands, this writes reminders to the log and never touches a thread.
#   sweeper check    validates it       sweeper doctor   tries the database, graphs and receivers
#   sweeper plan     shows what is due  sweeper run      starts the daemon
version: 1
{store}

{graphs}

# A final step waits until a receiver has accepted a notice. So before you uncomment one, uncomment this too,
# and add `notify: approvers` to the steps above it.
# receivers:
#   approvers:
#     url: "${{SLACK_URL}}"   # any Apprise URL; or `webhook:` with a `secret:`

policies:"""
_NO_GRAPH = """\
# A final step needs your graph, wrapped in guard() in your agent. Add `--graph MODULE:NAME` to `init` to fill this in.
# graphs:
#   agent:
#     import: "my_agent.graph:graph\""""
_SERVED = """\
# A final step needs your graph, wrapped in guard() with this daemon's ledger and the same secret; see docs/servers.md.
# graphs:
#   agent:
#     served: {graph}   # its id in langgraph.json{others}
#     secret: ${{SWEEPER_SECRET}}"""
_POLICY = """
  # {found}
  - name: {name}
    match: {{type: {match}}}
{fields}
    steps:
      - {{after: 4h, action: remind, every: 24h, times: 3}}
      - {{after: 24h, action: escalate}}
{final}"""
_VARYING = """
    # These hold an id or a time: {varying}. If the node makes that anew at each run, an answer needs the next line,
    # with the fields that tell this question from any other that the node asks.
    # identify_by: [{stable}]"""
_BREAKPOINTS = """
  # The graph stops before these nodes. To time that out, uncomment the last step. It ends the run without running one.
  - name: breakpoints
    match: {{type: breakpoint, node: [{nodes}]}}
    steps:
      - {{after: 4h, action: remind, every: 24h, times: 3}}
      # - {{after: 3d, action: expire}}"""
_LANGCHAIN = """\
      # To time it out, uncomment this. The preset gives the refusal that this kind of request expects.
      # `otherwise` ends the run if the agent asks again and again.
      # - {after: 3d, action: reject, preset: langchain, otherwise: close}"""
_AGENT_INBOX = """\
      # To time it out, uncomment this. It ends the run without running a node, so it cannot approve by mistake.
      # - {after: 3d, action: expire}
      # To run your graph's own path for a no instead, write `action: reject, preset: agent_inbox, otherwise: close`.
      # It needs `never_run: [NODE]` for the node that pays or sends."""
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
    varying: list[str] = field(default_factory=list)  # its other keys, which may have new values at every run
    nodes: set[str] = field(default_factory=set)
    presets: set[str | None] = field(default_factory=set)
    takes_preset: bool = True

    def add(self, item: Facts) -> None:
        payload = item.payload.fields if isinstance(item.payload, JsonText) else item.payload
        if not self.count and isinstance(payload, dict):
            named = [key for key in payload if re.fullmatch(r"\w+", str(key)) and key != "type"]
            named = [key for key in named if key in without_fresh_ids(payload)]
            self.varying = [key for key in named if _may_vary(payload[key])]
            self.keys = [key for key in named if key not in self.varying]
        self.count += 1
        self.nodes.add(item.wait.node or "?")
        self.presets.add(preset := _PRESETS.get(str(shape_of(item.payload))))
        self.takes_preset &= preset is not None and _takes(preset, item)


def _may_vary(value: Any) -> bool:
    """Whether it holds a UUID or a time."""
    return bool(
        re.search(
            r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d|\b1\d{9}\.\d", as_text(value)
        )
    )


def init(
    dsn: Annotated[str | None, Option(help="The agent's database.")] = None,
    schema: SchemaName = None,
    server: ServerUrl = None,
    graph: Annotated[str | None, Option(help="Import this graph, as MODULE:NAME, and declare what it shows.")] = None,
) -> None:
    if dsn is None and server is None:
        raise ConfigError("name the agent's database with --dsn, or its server with --server")
    if graph and server:
        raise ConfigError("a server runs its own graphs, so leave out --graph")
    config, seen, graphs = with_store(None, dsn, schema, server), None, _NO_GRAPH
    if graph:
        from sweeper.cli.starter_graph import SeenGraph  # LangGraph is slow to import

        seen = SeenGraph.of(graph)
        graphs = "\n    ".join(["graphs:\n  agent:", f"import: {_quoted(graph)}", *seen.lines])
    by_type, hidden = defaultdict[str, _Found](_Found), 0
    served = Counter[str]()
    for thread, item in _waiting(config):
        served[str(thread.metadata.get("graph_id", "agent"))] += 1
        hidden += item.wait.state is State.UNREADABLE
        if item.type and item.wait.state is State.WAITING:
            by_type[item.type].add(item)
    if server:
        first, *others = [_quoted(name) for name, _ in served.most_common(5)] or ["agent"]
        graphs = _SERVED.format(graph=first, others=f"; threads also wait in {', '.join(others)}" * bool(others))
    parts = [_HEAD.format(store="\n".join(_store_lines(config, dsn, schema)), graphs=graphs)]
    names: set[str] = set()
    for kind in sorted(by_type, key=lambda kind: (-by_type[kind].count, kind))[:MOST_TYPES]:
        name = re.sub(r"[^\w-]+", "-", kind)[:60].strip("-") or "policy"
        names.add(name := f"{name}-{len(names)}" if name in names else name)
        parts.append(_policy(name, re.sub(r"([*?\[])", r"[\1]", kind), by_type[kind], seen))
    if seen and seen.breakpoints:
        parts.append(_BREAKPOINTS.format(nodes=", ".join(map(_quoted, seen.breakpoints))))
    elif not by_type:
        parts.append(f"\n# No thread is waiting at an interrupt(). {BREAKPOINT_HINT}")
    if not by_type or len(by_type) > MOST_TYPES:
        parts.append(_policy("everything-else", "*", _Found(), seen))
    if hidden:
        parts.append(f"\n# {hidden} more cannot be read: set LANGGRAPH_AES_KEY, or database.serde.")
    print("\n".join(parts))


def _store_lines(config: Config, dsn: str | None, schema: str | None) -> Iterator[str]:
    if config.server:
        yield f"server:\n  url: {_quoted(config.server.url.get_secret_value())}"
        yield from [f"  api_key: ${{{KEY_VARIABLE}}}"] if config.server.api_key else ()
    if dsn:
        is_secret = re.search(r"password\s*=|://.*:.*@", unquote(dsn), re.I | re.S)
        yield "database:"
        yield "  dsn: ${DATABASE_URL}   # export it; it holds a password" if is_secret else f"  dsn: {_quoted(dsn)}"
        yield from [f"  schema: {_quoted(schema)}"] if schema else ()


def _policy(name: str, match: str, found: _Found, graph: "SeenGraph | None") -> str:
    preset = next(iter(found.presets)) if len(found.presets) == 1 else None
    if preset and found.takes_preset:
        final = _LANGCHAIN if preset == "langchain" else _AGENT_INBOX
    else:
        final = _NO_REFUSAL if preset == "langchain" else _UNKNOWN
    if graph and preset != "langchain" and (names := graph.candidates(found.nodes)):
        final += f"\n      # For `never_run`, choose those that only a yes may reach from: {names}"
    nodes, stable = ", ".join(sorted(found.nodes)[:3]), ", ".join(f"payload.{key}" for key in found.keys[:4])
    fields = (
        f"    # show: [{'tool, tool_calls.*.args' if preset else stable or ('node' if found.varying else 'payload')}]"
    )
    if found.varying and not preset:
        fields += _VARYING.format(varying=", ".join(found.varying[:4]), stable=stable)
    return _POLICY.format(
        found=one_line(f"{found.count} waiting now, in {nodes}") if found.count else "Every other type",
        name=_quoted(name),
        match=_quoted(match),
        fields=fields,
        final=final,
    )


def _waiting(config: Config) -> Iterator[tuple[Thread, Facts]]:
    with closing(Preview(config)) as preview:
        preview.open()
        warn(preview.warning)
        for batch in with_progress(preview.batches()):
            yield from ((thread, Facts(wait, {})) for _, thread in preview.read(batch) for wait in thread.waits)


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
