"""The templates and the headers of every page."""

import base64
import hashlib
import re
from datetime import UTC, datetime, timedelta, tzinfo
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response

from sweeper.base import errors
from sweeper.base.causes import runnable, words_for
from sweeper.base.logs import log
from sweeper.base.plain import as_text, one_line, percent
from sweeper.language import current_language, moment_in_words, span_in_words, tr
from sweeper.ledger.reports import AGES, OUTCOMES
from sweeper.policy.durations import spell

NONE = "-"  # in a query, for the waits that have no such value
# A personal link's page holds its style and its script, so that a proxy need let nothing through but /answer/.
_STYLE, _SCRIPT = ((files(__package__) / "static" / name).read_text("utf-8") for name in ("page.css", "inline.js"))
_STYLE_HASH, _SCRIPT_HASH = (base64.b64encode(hashlib.sha256(t.encode()).digest()).decode() for t in (_STYLE, _SCRIPT))
HEADERS = {
    "content-security-policy": (
        f"default-src 'self'; style-src 'self' 'sha256-{_STYLE_HASH}'; script-src 'self' 'sha256-{_SCRIPT_HASH}'; "
        "img-src data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
    "x-robots-tag": "noindex",
}
_STATUS: dict[type, int] = {errors.BadInput: 400, errors.ConfigError: 400, errors.NotEntitled: 403, errors.NotOpen: 409}
_STATUS |= {errors.Busy: 503, errors.Unconfirmed: 503}


def status_and_text(error: Exception) -> tuple[int, str]:
    """For somebody outside. Only the log gets the text of an error that is meant for operators."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if status := _STATUS.get(type(error)):
        return status, str(error) + "; reload, or send it again, in a minute" * isinstance(error, errors.Unconfirmed)
    log.error("a request failed", error=errors.describe(error))
    is_passing = isinstance(error, errors.DatabaseError | errors.LookupFailed | TimeoutError)
    return 503 if is_passing else 500, tr("this cannot be checked at the moment; try again in a minute")


def said_to_approver(error: Exception) -> str:
    if isinstance(error, errors.Busy):
        return tr("the agent is busy with this request, so nothing was changed; try again in a minute")
    if isinstance(error, errors.Unconfirmed):
        return tr("it is not known whether this decision was recorded; reload, or send it again, in a minute")
    return status_and_text(error)[1]


def _sentence(text: str) -> str:
    stop = "。" if current_language() == "zh" and not text.isascii() else "."
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "。")) else stop)


def _with_code(text: str) -> Markup:
    """Advice writes its commands and keys between backticks."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _time(moment: datetime, zone: tzinfo = UTC) -> Markup:
    """A browser that runs our script writes it in the reader's own zone."""
    return Markup('<time datetime="{}" data-local>{}</time>').format(moment.isoformat(), moment_in_words(moment, zone))


def _relative(moment: datetime, now: datetime) -> str:
    return f"in {spell(moment - now)}" if moment > now else f"{spell(now - moment)} ago"


_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.globals.update(
    ages=AGES,
    nothing=NONE,
    outcomes=OUTCOMES,
    words_for=words_for,
    runnable=runnable,
    style=Markup(_STYLE),
    script=Markup(_SCRIPT),
    tr=tr,
    language=current_language,
    query=lambda **values: urlencode({k: v for k, v in values.items() if v}),
)
_TEMPLATES.filters.update(
    spell=spell,
    seconds=lambda seconds: "–" if seconds is None else spell(timedelta(seconds=seconds)),
    relative=_relative,
    line=one_line,
    text=as_text,
    time=_time,
    in_words=lambda span: span_in_words(span, with_direction=True),
    sentence=_sentence,
    with_code=_with_code,
    heading=lambda name: name[:1].upper() + name[1:].replace("_", " "),
    percent=percent,
    number="{:,}".format,
)


def fragment(template: str, values: dict[str, Any], **more: Any) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(values | more))


def page(template: str, values: dict[str, Any], status: int = 200) -> Response:
    """An agent's text may hold half of a surrogate pair, which UTF-8 cannot."""
    return HTMLResponse(str(fragment(template, values)).encode(errors="replace"), status)
