"""The templates and the headers of every page."""

import base64
import hashlib
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response

from sweeper.base import errors
from sweeper.base.causes import words_for
from sweeper.base.logs import log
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
    return 503 if is_passing else 500, "the sweeper cannot check this at the moment; try again in a minute"


def _relative(moment: datetime, now: datetime) -> str:
    return f"in {spell(moment - now)}" if moment > now else f"{spell(now - moment)} ago"


_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.globals.update(
    ages=AGES,
    no_policy=NO_POLICY,
    outcomes=OUTCOMES,
    words_for=words_for,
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
