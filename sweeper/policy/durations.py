"""Durations as people type them. What could mean two things is refused."""

import re
import unicodedata
from datetime import timedelta

from sweeper.base.errors import ConfigError

LONGEST = timedelta(days=3650)
_HINT = "write 90s, 30m, 4h, 2d or 1h30m"
_UNITS = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1: "s sec secs second seconds 秒",
        60: "m min mins minute minutes 分 分钟",
        3600: "h hr hrs hour hours 小时",
        86400: "d day days 天",
        604800: "w week weeks 周",
    }.items()
    for name in names.split()
}
_NUMBER = r"(\d+(?:\.\d+)?)"
_PART = re.compile(rf"{_NUMBER}\s*([^\W\d]+)(?:,?\s+and\s+|,\s+|\s*)")
_ISO = re.compile(rf"P(?:{_NUMBER}W)?(?:{_NUMBER}D)?(?:T(?:{_NUMBER}H)?(?:{_NUMBER}M)?(?:{_NUMBER}S)?)?", re.I)
SHARE = re.compile(rf"{_NUMBER}\s*%")  # of a policy's target


class Duration(timedelta):
    """Remembers whether it was written in days or weeks, which have no one length under a calendar."""

    in_days = False


def parse_duration(value: object) -> Duration:
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if re.fullmatch(_NUMBER, text):
        raise ValueError(f"{text} has no unit, so it is ambiguous; write {text}s, {text}m, {text}h or {text}d")
    if SHARE.fullmatch(text):
        raise ValueError(f"{text} can stand only in a step, as a share of its policy's `target`; add one, or {_HINT}")
    if (iso := _ISO.fullmatch(text)) and any(iso.groups()):
        parts = [(number, unit) for number, unit in zip(iso.groups(), "wdhms", strict=True) if number]
    else:
        parts = _PART.findall(text) if len(text) < 100 and not _PART.sub("", text) else []
    if any(unit == "M" for _, unit in parts) or re.fullmatch(r"P\d+M", text, re.I):
        raise ValueError(f'"{text}" is ambiguous: M may be minutes or months; write m for minutes, or use days')
    sizes = [_UNITS.get(unit.lower(), 0) for _, unit in parts]
    if not parts or not all(sizes) or len(set(sizes)) < len(sizes):
        raise ValueError(f'"{text[:40]}" is not a duration; {_HINT}')
    seconds = sum(float(number) * size for (number, _), size in zip(parts, sizes, strict=True))
    if seconds > LONGEST.total_seconds():
        raise ValueError(f'"{text}" is longer than the limit of {LONGEST.days} days')
    duration = Duration(seconds=seconds)
    duration.in_days = max(sizes) >= 86400
    return duration


def spell(span: timedelta) -> str:
    """The two largest units: 2d 4h, 1h 30m, 45s."""
    left = round(abs(span.total_seconds()))
    parts: list[str] = []
    for unit in "dhms":
        count, left = divmod(left, int(_UNITS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0s"


def duration_of(option: str, text: str) -> Duration:
    """Of a command's option or a request's parameter. Raises `ConfigError`."""
    try:
        return parse_duration(text)
    except ValueError as error:
        raise ConfigError(f"{option}: {error}") from None
