"""What approvers read comes in their language. Texts are written in English, and gettext catalogues translate them.

Code that writes for a person does so inside `speaking`. Everywhere else, `tr` gives English.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta, tzinfo
from functools import cache
from gettext import GNUTranslations
from importlib.resources import files
from typing import Literal, get_args

from babel import dates

Language = Literal["en", "zh"]
LANGUAGES: tuple[Language, ...] = get_args(Language)
ENGLISH: Language = "en"
_current = ContextVar[Language]("language", default=ENGLISH)
current_language = _current.get


@contextmanager
def speaking(language: str | None) -> Iterator[None]:
    """A language that we do not have leaves the current one in force."""
    token = _current.set(language_of(language) or _current.get())
    try:
        yield
    finally:
        _current.reset(token)


def language_of(tags: str | None) -> Language | None:
    """The first that we have of a tag such as zh-CN, or of a browser's list, which comes best first."""
    wanted = (tag.strip().lower().replace("_", "-").partition(";")[0] for tag in (tags or "").split(","))
    return next((known for tag in wanted for known in LANGUAGES if tag.partition("-")[0] == known), None)


def tr(message: str, **values: object) -> str:
    """The message in the current language, with its {names} filled in."""
    translated = message if current_language() == ENGLISH else _catalogue(current_language()).gettext(message)
    return translated.format(**values) if values else translated


def for_translation(message: str) -> str:
    """Marks a text that goes through `tr` later."""
    return message


@cache
def _catalogue(language: Language) -> GNUTranslations:
    from babel.messages import mofile, pofile

    with (files(__package__) / f"{language}.po").open("rb") as source:
        mofile.write_mo(compiled := io.BytesIO(), pofile.read_po(source))
    return GNUTranslations(io.BytesIO(compiled.getvalue()))


def span_in_words(span: timedelta, *, with_direction: bool = False) -> str:
    """Such as "47 hours" or "in 3 days"."""
    return dates.format_timedelta(span, threshold=2, add_direction=with_direction, locale=current_language())


def moment_in_words(moment: datetime, zone: tzinfo) -> str:
    local = moment.astimezone(zone)
    weekday = f"{local:%a}" if current_language() == ENGLISH else dates.format_date(local, "E", current_language())
    return f"{weekday} {local:%Y-%m-%d %H:%M %Z}"
