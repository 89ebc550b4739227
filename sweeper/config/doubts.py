"""What is valid in a configuration, but is probably not what its author meant."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime

from sweeper.config.document import Location
from sweeper.policy.calendars import public_holidays
from sweeper.policy.fields import ROLES
from sweeper.policy.matching import covers
from sweeper.policy.people import Person, folded
from sweeper.policy.schema import Calendar, Config

Doubts = Iterator[tuple[Location, str]]


def doubts(config: Config) -> Doubts:
    yield from _hidden_policies(config)
    yield from _unknown_years(config)
    yield from _ways_to_answer(config)
    retention, kept = config.retention, config.audit.retention
    if retention and retention.threads == "timed_out" and kept and kept <= retention.after:
        yield ("audit", "retention"), "the ledger would forget a timeout before its thread is removed; keep it longer"


def _hidden_policies(config: Config) -> Doubts:
    for index, policy in enumerate(config.policies):
        for earlier in config.policies[:index]:
            if (earlier.breakpoints or not policy.breakpoints) and covers(earlier.match, policy.match):
                yield (("policies", index), f'"{earlier.name}" matches all that this one does, first; move this one up')
                break


def _unknown_years(config: Config) -> Doubts:
    year = datetime.now(UTC).year
    for name, calendar in config.calendars.items():
        if calendar.holidays and all(calendar.time.official(year - past)[1] for past in (2, 3, 4)):
            years = [year, year + 1] if datetime.now(UTC).month == 12 else [year]
            given = {day.year for day in calendar.days_on}
            for unknown in (y for y in years if y not in given and not calendar.time.official(y)[1]):
                yield (
                    ("calendars", name, "holidays"),
                    f"the working weekends of {unknown} are not known yet; upgrade the holidays package, "
                    "or list the year's changes under days_on and days_off",
                )


def _ways_to_answer(config: Config) -> Doubts:
    for index, policy in enumerate(config.policies):
        for number, step in enumerate(policy.steps if not policy.assignee else ()):
            for word in (word for word in step.to if word in ROLES):
                yield ("policies", index, "steps", number, "to"), f'"{word}" names a person only with an `assignee`'
        if policy.choices and not policy.assignee and (config.http.link_secret or config.http.user_header):
            yield ("policies", index, "choices"), "without an `assignee`, only `sweeper answer` can give these"


def doubts_about_people(listed: Mapping[str, Person]) -> Doubts:
    ids = {folded(name) for name in listed}
    for name, person in listed.items():
        named: dict[Location, str | None] = {(name, "manager"): person.manager}
        named |= {(name, "away", index, "delegate"): away.delegate for index, away in enumerate(person.away)}
        named |= {(name, "members", index): member for index, member in enumerate(person.members or ())}
        for location, other in named.items():
            if other and folded(other) not in ids and "@" not in other:
                yield location, f'"{other}" has no entry, and is not an address; add an entry'
        if person.phone and not re.fullmatch(r"\+?[0-9]+", person.phone):
            yield (name, "phone"), "this is no phone number; a spreadsheet may have rounded it. Write all its digits"
        if person.language and not re.fullmatch(r"[A-Za-z]{2,3}([-_]\w+)*", person.language):
            yield (name, "language"), "write the language's code, such as en or zh"


def region_advice(config: Config) -> Iterator[str]:
    """A country's code gives only the holidays of the whole country. In Britain that leaves out Easter Monday."""
    year = datetime.now(UTC).year
    for name, calendar in config.calendars.items():
        if calendar.holidays and "-" not in calendar.holidays and (advice := _advice(calendar, year)):
            yield f"calendars.{name}.holidays: {advice}"


def _advice(calendar: Calendar, year: int) -> str | None:
    """It names the days that are worked by this calendar, and are holidays in more than half of the regions."""
    country = str(calendar.holidays).upper()
    national = public_holidays(country)
    language = next((code for code in national.supported_languages if code.startswith("en")), None)
    regions = {
        code: public_holidays(f"{country}-{code}", years=year, language=language) for code in national.subdivisions
    }
    counts: Counter[date] = Counter(day for days in regions.values() for day in days)
    common = [day for day, count in sorted(counts.items()) if count > len(regions) / 2]
    missed = [day for day in common if calendar.time.is_working(day) and day not in calendar.days_on]
    if not missed:
        return None
    keepers = sorted(regions, key=lambda code: -sum(day in regions[code] for day in missed))
    names = dict.fromkeys(next(days[day] for days in regions.values() if day in days) for day in missed)
    return (
        f"{country} alone leaves out {', '.join(names)}, which most of its regions keep; "
        f"name yours, as in {country}-{keepers[0]} (they are {', '.join(regions)})"
    )
