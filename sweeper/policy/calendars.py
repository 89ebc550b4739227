"""Working time. Hours are on the wall clock, and what passes between them is real time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

DAY = timedelta(days=1)
NEVER = datetime(9000, 1, 1, tzinfo=UTC)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_HORIZON = 50 * 366  # days
_TO = r"\s*(?:[-\u2013\u2014~]|to)\s*"

Hours = tuple[timedelta, timedelta]  # from midnight; a night shift ends past 24 hours


def parse_hours(text: object) -> Hours:
    if match := re.fullmatch(rf"(\d\d?)[:：]([0-5]\d){_TO}(\d\d?)[:：]([0-5]\d)", str(text).strip()):
        start, end = (timedelta(hours=int(match[i]), minutes=int(match[i + 1])) for i in (1, 3))
        if start < DAY and end <= DAY and start != end:
            return start, end if end > start else end + DAY
    raise ValueError(f'"{text}" is not a range of hours; write "09:00-17:30" (a whole day is "00:00-24:00")')


def parse_days(text: object) -> tuple[int, ...]:
    """One weekday or a range of them, with Monday as 0."""
    names = re.split(_TO, str(text).strip().lower())
    ends = [i for name in names for i, day in enumerate(WEEKDAYS) if len(name) > 2 and day.startswith(name)]
    if len(ends) != len(names) or len(ends) > 2:
        raise ValueError(f'"{text}" is not a day; write mon, tue, ... or a range such as mon-fri')
    return tuple((ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1))


def public_holidays(code: str, **options: Any) -> Any:
    """The holidays of a country ("CN") or of one of its regions ("DE-BY")."""
    import holidays  # slow to import, and most files have no calendar

    country, _, region = code.partition("-")
    try:
        return holidays.country_holidays(country.upper(), subdiv=region or None, **options)
    except NotImplementedError:
        raise ValueError(
            f'no public holidays are known for "{code}"; write an ISO 3166 code such as CN, US or DE-BY'
        ) from None


class WallTime:
    """Time with no calendar."""

    zone: Any = UTC

    def add(self, start: datetime, span: timedelta) -> datetime:
        return start + span

    def between(self, start: datetime, end: datetime) -> timedelta:
        return end - start


@dataclass
class WorkingTime(WallTime):
    """Time that passes only during the working hours of a calendar."""

    zone: ZoneInfo = field()
    hours: dict[int, list[Hours]]  # of each working weekday
    holidays: str | None = None
    days_on: frozenset[date] = frozenset()
    days_off: frozenset[date] = frozenset()
    _years: dict[int, tuple[set[date], set[date]]] = field(default_factory=dict)
    _days: dict[date, list[tuple[datetime, datetime]]] = field(default_factory=dict)

    def add(self, start: datetime, span: timedelta) -> datetime:
        """The first moment by which `span` of working time has passed."""
        if not span:
            return start
        for opens, closes in self._periods(start):
            if closes - opens >= span:
                return opens + span
            span -= closes - opens
        return NEVER

    def between(self, start: datetime, end: datetime) -> timedelta:
        total = timedelta()
        for opens, closes in self._periods(start):
            if opens >= end:
                break
            total += min(closes, end) - opens
        return total

    def official(self, year: int) -> tuple[set[date], set[date]]:
        """A year's public holidays, and the weekend days that are worked in exchange for some."""
        if year not in self._years:
            off: set[date] = set()
            worked: set[date] = set()
            if self.holidays:
                known = public_holidays(self.holidays)
                for nearby in (year, year + 1):  # a New Year's bridge is announced with the next year
                    known.get(date(nearby, 1, 1))
                off, worked = set(known), {day for day in known.weekend_workdays if day.year == year}
            self._years[year] = off, worked
        return self._years[year]

    def is_working(self, day: date) -> bool:
        if day in self.days_on or day in self.days_off:
            return day in self.days_on
        off, worked = self.official(day.year)
        return day in worked or (day.weekday() in self.hours and day not in off)

    def _hours_on(self, day: date) -> list[Hours]:
        """A day that is worked by exception has the hours of the week's first working day."""
        is_exception = day.weekday() not in self.hours or day in self.days_on or day in self.official(day.year)[1]
        return sorted(self.hours[min(self.hours) if is_exception else day.weekday()]) if self.is_working(day) else []

    def _periods(self, start: datetime) -> Iterator[tuple[datetime, datetime]]:
        """Working periods from `start` on, in UTC, so that differences are right across clock changes."""
        reached = start.astimezone(UTC)
        first = start.astimezone(self.zone).date() - DAY  # yesterday's night shift may still be on
        for offset in range(_HORIZON):
            day = first + offset * DAY
            if day not in self._days:
                self._days[day] = [(self._moment(day, a), self._moment(day, b)) for a, b in self._hours_on(day)]
            for opens, closes in self._days[day]:
                if closes > max(opens, reached):
                    yield max(opens, reached), closes
                    reached = closes

    def _moment(self, day: date, offset: timedelta) -> datetime:
        return (datetime.combine(day, time(), self.zone) + offset).astimezone(UTC)
