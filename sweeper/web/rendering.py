"""The templates, the headers of every page, and the advice for each attention reason that docs/runbook.md explains."""

import base64
import hashlib
import shlex
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse, Response

from sweeper.base.model import Attention
from sweeper.base.plain import as_text, one_line
from sweeper.ledger.reports import AGES, OUTCOMES
from sweeper.policy.durations import spell

NO_POLICY = "-"  # in a query
# A personal link's page holds its style, so that a proxy need let nothing through but /answer/.
_STYLE = (files(__package__) / "static" / "page.css").read_text()
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
HEADERS = {
    "content-security-policy": (
        f"default-src 'self'; style-src 'self' 'sha256-{_STYLE_HASH}'; img-src data:; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
    "x-robots-tag": "noindex",
}
_EXPLAIN, _RELEASE = "sweeper explain {thread}", "sweeper release {thread}"
_REMEDIES: dict[str, tuple[str, str]] = {
    Attention.UNREADABLE: ("Give the sweeper the agent's key or serializer, or upgrade it.", "sweeper doctor"),
    Attention.OVERSIZED: ("Raise scan.max_bytes, or answer it in the agent.", _EXPLAIN),
    Attention.BAD_VALUE: ("Answer it by hand, or put a policy for it first.", _EXPLAIN),
    Attention.BAD_ANSWER: ("Correct the final step's answer, and check it.", "sweeper doctor"),
    Attention.UNGUARDED: ("Wrap the agent's graph in guard(), or write `guard: false`.", "sweeper doctor"),
    Attention.WRONG_GRAPH: ("List the graph that asked, or add `otherwise: close`.", "sweeper doctor"),
    Attention.NOT_TAKEN: ("Check what the node did instead, fix the cause, and release the thread.", _RELEASE),
    Attention.UNFINISHED: ("Check what the node has done, and only then run it again.", "sweeper retry {thread}"),
    Attention.TASK_FAILED: ("Fix the cause, and call invoke(None) through the guard.", _EXPLAIN),
    Attention.STUCK: ("Find the cause, and look it up under `stuck` in the runbook.", _EXPLAIN),
    Attention.DETACHED: ("Call invoke(None) through the guard, which asks the question again.", _EXPLAIN),
    Attention.MAX_CHAIN: ("Answer it, or release the thread to let it time out too.", _RELEASE),
    Attention.COPIED: ("Call invoke(None) through the guard.", _EXPLAIN),
    Attention.DAMAGED: ("Release the thread, which makes its row anew.", _RELEASE),
    Attention.NOT_NOTIFIED: ("Fix the receiver, and send it a test notice.", "sweeper doctor --send RECEIVER"),
    Attention.ANSWER_FAILED: ("Find out why the answer did not go through, and fix the cause.", _EXPLAIN),
    Attention.UNADDRESSED: (
        "Correct the people file, or give the wait to somebody else.",
        "sweeper reassign {thread} --to ID --reason TEXT",
    ),
    Attention.HALTED: ("Fix what made its final steps fail, and start them again.", "sweeper unpause {policy}"),
    Attention.TRIPPED: ("Correct the answer, or the node that has misread it.", _EXPLAIN),
    Attention.DOUBLE_OUTCOME: ("Check the side effects by hand, release the thread, and add the guard.", _RELEASE),
    Attention.NOTICE_RETRYING: ("Fix the receiver, and send it a test notice.", "sweeper doctor --send RECEIVER"),
    Attention.NOTICE_FAILED: ("Fix the receiver, and see which notice was lost.", "sweeper audit --thread {thread}"),
}


class Remedy(NamedTuple):
    """A sentence, and a command that is safe to paste into a shell."""

    text: str
    command: str


def remedy(reason: str, thread_id: str | None, policy: str | None) -> Remedy:
    """A damaged row may hold any reason."""
    text, command = _REMEDIES.get(reason, ("See the manual's runbook.", _EXPLAIN))
    return Remedy(text, command.format(thread=_argument(thread_id, "THREAD"), policy=_argument(policy, "POLICY")))


def _argument(value: str | None, placeholder: str) -> str:
    """A terminal obeys control characters even between quotes, and a leading dash would make an option."""
    return shlex.quote(value) if value and value.isprintable() and not value.startswith("-") else placeholder


def _relative(moment: datetime, now: datetime) -> str:
    return f"in {spell(moment - now)}" if moment > now else f"{spell(now - moment)} ago"


_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.globals.update(
    ages=AGES,
    no_policy=NO_POLICY,
    outcomes=OUTCOMES,
    remedy=remedy,
    style=Markup(_STYLE),
    query=lambda **values: urlencode({k: v for k, v in values.items() if v}),
)
_TEMPLATES.filters.update(
    spell=spell,
    seconds=lambda seconds: "–" if seconds is None else spell(timedelta(seconds=seconds)),
    relative=_relative,
    line=one_line,
    text=as_text,
    clock=lambda moment: moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S UTC"),
    minute=lambda moment: moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC"),
    number="{:,}".format,
)


def page(template: str, values: dict[str, Any], status: int = 200) -> Response:
    """An agent's text may hold half of a surrogate pair, which UTF-8 cannot."""
    return HTMLResponse(_TEMPLATES.get_template(template).render(values).encode(errors="replace"), status)
