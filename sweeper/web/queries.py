"""What the parameters of a request ask for. Each function raises `ConfigError` if they are wrong."""

from datetime import date, datetime, timedelta

from starlette.requests import Request

from sweeper.base.errors import ConfigError
from sweeper.ledger.reports import OUTCOMES, Selection
from sweeper.policy.typed import moment_of
from sweeper.web.rendering import NONE

PAGE_SIZE = 50


def given(request: Request, name: str) -> str | None:
    value = request.query_params.get(name) or None
    if value and "\x00" in value:
        raise ConfigError(f"{name} holds a NUL character")
    return value


def bounds(request: Request) -> tuple[str | None, str | None]:
    """`since` and `until`. A page's date pickers send `first` and `last`, which are days that are both included."""
    try:
        first, last = (date.fromisoformat(day) if (day := given(request, name)) else None for name in ("first", "last"))
        return str(first) if first else given(request, "since"), str(last + timedelta(1)) if last else given(
            request, "until"
        )
    except (ValueError, OverflowError):
        raise ConfigError("write the first and the last day as in 2030-01-31") from None


def selection_of(request: Request, now: datetime) -> Selection:
    def exactly(name: str) -> str | None:
        return "" if (value := given(request, name)) == NONE else value

    number, (since, until) = given(request, "page") or "1", bounds(request)
    if not (number.isascii() and number.isdigit() and len(number) < 8 and int(number)):
        raise ConfigError("page must be a whole number from 1 to 9999999")
    if given(request, "outcome") not in (None, *OUTCOMES):
        raise ConfigError(f"outcome must be one of: {', '.join(OUTCOMES)}")
    return Selection(
        policy=exactly("policy"),
        type=exactly("type"),
        assignee=exactly("assignee"),
        field=given(request, "field"),
        value=exactly("value") or "",
        thread=given(request, "thread"),
        search=(given(request, "q") or "").strip() or None,
        only=given(request, "only"),
        by_age=given(request, "sort") == "age",
        actor=exactly("actor"),
        outcome=given(request, "outcome"),
        since=moment_of("since", since, now, -1) if since else None,
        until=moment_of("until", until, now, -1) if until else None,
        limit=PAGE_SIZE,
        offset=(int(number) - 1) * PAGE_SIZE,
    )
