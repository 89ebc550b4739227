"""Amounts and dates as people type them. What could mean two things is refused, with an example of what would work."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from babel import Locale, UnknownLocaleError, numbers

from sweeper.base.errors import ConfigError
from sweeper.policy.durations import parse_duration
from sweeper.policy.matching import as_number

# Between them, these write numbers in all the usual ways.
_LOCALES = ("en_US", "de_DE", "fr_FR", "de_CH", "en_IN")
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_TIMES = ("", "%z", " %H:%M", " %H:%M:%S", " %H:%M%z", " %H:%M:%S%z")
_MONTHS = ("%Y-%m", "%Y/%m", "%Y年%m月", "%b %Y", "%B %Y")
_FIRST, _LAST = (datetime(year, 1, 1, tzinfo=UTC) for year in (1000, 9000))  # these leave room to add to a time


def readings_of(typed: str, language: str | None = None) -> list[Decimal]:
    """All that an amount could mean, least first. A language settles that only if it writes numbers as our pages do."""
    text = unicodedata.normalize("NFKC", typed).strip()
    if (plain := as_number(text)) is not None:
        return [plain]
    for end in (text[:1], text[-1:]):
        text = text.strip(end).strip() if end and (unicodedata.category(end) == "Sc" or end in "元円") else text
    if not re.fullmatch(r"[+-]?[0-9][0-9.,'’ ]{0,60}", text):
        return []
    found = {locale: number for locale in _LOCALES if (number := _read(text, locale)) is not None}
    return [found["en_US"]] if "en_US" in found and _has_a_decimal_point(language) else sorted({*found.values()})


def _read(text: str, locale: str) -> Decimal | None:
    group, point = numbers.get_group_symbol(locale), numbers.get_decimal_symbol(locale)
    if group.isspace() and " " in text:  # between groups that spaces divide, either sign is the decimal one
        text = text.replace(" ", group).replace(".", point)
    with suppress(numbers.NumberFormatError):
        return numbers.parse_decimal(text.replace("'", "’").replace("’", group if group in "'’" else "?"), locale, True)
    return None


def _has_a_decimal_point(language: str | None) -> bool:
    with suppress(ValueError, UnknownLocaleError):
        return bool(language) and numbers.get_decimal_symbol(Locale.parse(str(language).replace("-", "_"))) == "."
    return False


def unmistakably(number: Decimal) -> str:
    """1.125 could be over a thousand, and 1.1250 could not."""
    text = f"{number.normalize():f}"
    return text if as_number(text) is not None else f"{text}0"


def _written_as(text: str, formats: list[str]) -> datetime | None:
    for written in formats:
        with suppress(ValueError):
            return datetime.strptime(text, written)  # noqa: DTZ007
    return None


def _moment(text: str) -> datetime | None:
    """Python's ISO reader would take the + of `2030-01-02+08` for the T."""
    if found := _written_as(text, [day + clock for day in _DAYS for clock in _TIMES]):
        return found
    with suppress(ValueError):
        return None if re.match(r"\d{4}-?\d\d-?\d\d[+-]", text) else datetime.fromisoformat(text)
    return None


def _not_a_date(text: str) -> str:
    if re.match(r"\d{4}\D\d\d?\D\d\d?(\D?$|[ T]\d\d?:\d\d)", text):
        return f'"{text[:40]}" is not in the calendar; check the month, the day and the time'
    return f'"{text[:40]}" is not a date that reads only one way; write the year first, as in 2030-12-31'


def parse_day(value: object) -> date:
    """Exports write a day with the time at which it begins or ends."""
    if (moment := _moment(text := unicodedata.normalize("NFKC", str(value)).strip())) is None:
        raise ValueError(_not_a_date(text))
    if time() < moment.time() < time(23, 59):
        raise ValueError(f"only whole days count here; write {moment.date()}")
    return moment.date()


def moment_of(option: str, typed: str, now: datetime, direction: int) -> datetime:
    """A time, day or month, by default in UTC, or a duration forwards or back. Raises `ConfigError`."""
    text, today = unicodedata.normalize("NFKC", typed).strip(), datetime.combine(now.astimezone(UTC), time(), UTC)
    named = {"now": now, "today": today, "yesterday": today - timedelta(1), "tomorrow": today + timedelta(1)}
    if moment := named.get(text.lower()) or _moment(text) or _written_as(text, list(_MONTHS)):
        return min(max(moment if moment.tzinfo else moment.replace(tzinfo=UTC), _FIRST), _LAST)
    try:
        return now + direction * parse_duration(text.lstrip("+-"))
    except ValueError as error:
        is_meant_as_date = re.match(r"\d+[-/.年]\d+[-/.月]|\d{4}[-/]", text)
        raise ConfigError(f"{option}: {_not_a_date(text) if is_meant_as_date else f'{error}, or a date'}") from None
