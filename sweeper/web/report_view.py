"""The report, for its page, its JSON and its download."""

import io
from datetime import UTC, date, datetime, timedelta
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from sweeper.base.errors import ConfigError, NotEntitled
from sweeper.base.plain import write_csv
from sweeper.engine import reporting
from sweeper.ledger import Ledger
from sweeper.ledger.reports import KEYS, OUTCOMES, Period
from sweeper.web.backlog_view import BacklogView
from sweeper.web.queries import bounds, given
from sweeper.web.rendering import NONE


def _wanted(view: BacklogView, request: Request) -> tuple[Ledger, reporting.Request]:
    if view.viewer:
        raise NotEntitled("reports count everybody's waits, so they are only for the people in http.operators")
    if view.ledger is None:
        raise ConfigError("a dry run keeps no record; `sweeper report` reads that of a real run")
    asked = reporting.Request.of(*bounds(request), given(request, "by"), view.ledger.now(), view.config.shown_fields)
    return view.ledger, asked


def report_data(view: BacklogView, request: Request) -> Response:
    if (form := given(request, "format") or "json") not in ("json", "csv"):
        raise ConfigError("format must be json or csv")
    ledger, wanted = _wanted(view, request)
    rows = reporting.rows(ledger, wanted)
    if form == "json":
        return JSONResponse(rows)
    write_csv(file := io.StringIO(), [*wanted.by, *reporting.FIGURES], (row.values() for row in rows))
    name = "report-{}-to-{}.csv".format(*_days(wanted.period))
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(file.getvalue().encode("utf-8-sig"), headers=headers, media_type="text/csv")  # as Excel needs it


def report_details(view: BacklogView, request: Request) -> dict[str, Any]:
    ledger, wanted = _wanted(view, request)
    rows, period = reporting.rows(ledger, wanted), wanted.period
    return {
        "by": wanted.by,
        "now": _figures(ledger, period),
        "before": _figures(ledger, reporting.period_before(period)),
        "span": {"since": period.since.isoformat(), "until": period.until.isoformat()},
        "rows": [(row, _filters(row, wanted.by)) for row in rows],
        "open_past_target": sum(row["open_past_target"] for row in rows),
        "notes": reporting.notes(ledger, period),
        "presets": _presets(view.now().astimezone(UTC).date()),
    }


def _figures(ledger: Ledger, period: Period) -> dict[str, Any]:
    step, bars = reporting.over_time(ledger, period)
    totals = {outcome: sum(counts[outcome] for counts in bars.values()) for outcome in OUTCOMES}
    points = [
        {"start": start, "counts": counts, "rate": reporting.attainment(counts)} for start, counts in bars.items()
    ]
    is_whole_days = all(moment.astimezone(UTC).time() == datetime.min.time() for moment in period)
    about = {"period": period, "days": _days(period), "is_whole_days": is_whole_days, "step": step, "points": points}
    return {**about, "totals": totals, "rate": reporting.attainment(totals)}


def _days(period: Period) -> tuple[date, date]:
    return period.since.astimezone(UTC).date(), (period.until - timedelta.resolution).astimezone(UTC).date()


def _filters(row: dict[str, Any], by: list[str]) -> dict[str, str]:
    """The parameters that list a row's waits."""
    filters = {key: row[key] or NONE for key in by if key in KEYS}
    return filters | next(({"field": key, "value": row[key] or NONE} for key in by if key not in KEYS), {})


def _presets(today: date) -> dict[str, tuple[date, date]]:
    end_of_last = today.replace(day=1) - timedelta(1)
    return {
        "Last 7 days": (today - timedelta(6), today),
        "Last 30 days": (today - timedelta(29), today),
        "This month": (today.replace(day=1), today),
        "Last month": (end_of_last.replace(day=1), end_of_last),
    }
