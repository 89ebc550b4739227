"""The SLA report, for the command, the page and its JSON alike."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import Any, NamedTuple

from sweeper.base.errors import ConfigError
from sweeper.ledger import Ledger
from sweeper.ledger.reports import KEYS, OUTCOMES, Period
from sweeper.policy.typed import moment_of

USUAL_PERIOD = timedelta(days=30)
MOST_BARS = 92
FIGURES = ("ended", *OUTCOMES, "p50_seconds", "p95_seconds", "open_past_target", "attainment")
_UNSEEN = "A wait that was answered without the guard is counted only if a scan had seen it."


class Request(NamedTuple):
    """Which report is wanted."""

    period: Period
    by: list[str]

    @classmethod
    def of(
        cls, since: str | None, until: str | None, by: str | None, now: datetime, shown: Collection[str]
    ) -> "Request":
        """`shown` are the fields that policies show. Raises `ConfigError`."""
        end = moment_of("until", until, now, -1) if until else now
        start = moment_of("since", since, now, -1) if since else end - USUAL_PERIOD
        if start >= end:
            raise ConfigError("the period is empty, because `since` is not before `until`")
        written = [key.strip() for key in (by or "policy").split(",")]
        keys = list(dict.fromkeys(key.lower() if key.lower() in KEYS else key for key in written))
        if len(fields := set(keys) - set(KEYS)) > 1 or not fields <= set(shown):
            known = f"and one field that a policy shows ({', '.join(shown) or 'none does'})"
            raise ConfigError(f"a report can be by {', '.join(KEYS)} {known}; write commas between several")
        return cls(Period(start, end), keys)


def attainment(counts: Mapping[str, int]) -> float | None:
    """The share that met their target, of the waits that a person or a timeout has ended."""
    judged = counts["met"] + counts["breached"] + counts["timed_out"]
    return counts["met"] / judged if judged else None


def period_before(period: Period) -> Period:
    """As many whole months, if the period is whole months, and otherwise as long a time."""
    since, until = (moment.astimezone(UTC) for moment in period)
    if all(moment == datetime(moment.year, moment.month, 1, tzinfo=UTC) for moment in (since, until)):
        year, month = divmod(2 * (12 * since.year + since.month) - (12 * until.year + until.month) - 1, 12)
        return Period(since.replace(year=max(year, 1), month=month + 1), since)
    return Period(since - min(until - since, timedelta(days=3650)), since)


def rows(ledger: Ledger, request: Request) -> list[dict[str, Any]]:
    ended, late = ledger.endings.ended(*request), ledger.endings.open_past_target(request.by)
    found = []
    for group in ended.keys() | late.keys():
        counts, percentiles = ended.get(group, ([0] * len(OUTCOMES), None))
        times = [round(seconds, 3) for seconds in percentiles] if percentiles else [None, None]
        rate = attainment(dict(zip(OUTCOMES, counts, strict=True)))
        figures = dict(zip(FIGURES, [sum(counts), *counts, *times, late.get(group, 0), rate], strict=True))
        found.append({key: group[KEYS.index(key) if key in KEYS else -1] for key in request.by} | figures)
    return sorted(found, key=lambda row: [(row[key] is None, row[key]) for key in request.by])


def notes(ledger: Ledger, period: Period) -> list[str]:
    """What the report cannot know."""
    status = ledger.threads.status()
    when = (
        f"the last scan, at {status.scanned_at:%Y-%m-%d %H:%M:%S} UTC," if status.scanned_at else "the ledger was made"
    )
    always = [f"An answer that came after {when} may be missing.", _UNSEEN]
    earlier = period._replace(until=min(period.until, status.endings_since or period.until))
    if not (count := ledger.endings.count_in_audit(earlier)):
        return always
    waits = "1 wait" if count == 1 else f"{count:,} waits"
    unrecorded = (
        f"This leaves out {waits} that ended in this period before the ledger recorded targets, types and "
        "assignees. `sweeper audit` has what it did record."
    )
    return [unrecorded, *always]


def over_time(ledger: Ledger, period: Period) -> tuple[timedelta, dict[datetime, dict[str, int]]]:
    """The outcomes for each hour of a short period, and else for each day or each few days, in UTC."""
    span, start = period.until - period.since, period.since.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
    step = timedelta(hours=1)
    if span > MOST_BARS * step:
        start, step = start.replace(hour=0), timedelta(days=ceil(span / timedelta(days=MOST_BARS)))
    found, none = ledger.endings.over_time(period, start, step), [0] * len(OUTCOMES)
    steps = range(ceil((period.until - start) / step))
    return step, {start + n * step: dict(zip(OUTCOMES, found.get(n, none), strict=True)) for n in steps}
