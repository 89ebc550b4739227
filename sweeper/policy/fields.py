"""The kinds of value that the configuration's keys take."""

import base64
import difflib
import re
from collections.abc import Callable, Collection, Iterable
from datetime import date
from typing import Annotated, Any, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetPydanticSchema,
    PlainValidator,
    SecretStr,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from sweeper.base.signing import SHORTEST_SECRET, TOO_SHORT
from sweeper.policy import templates
from sweeper.policy.calendars import Hours, parse_days, parse_hours, public_holidays
from sweeper.policy.durations import Duration, parse_duration
from sweeper.policy.matching import check_condition
from sweeper.policy.typed import parse_day
from sweeper.questions.facts import check_path
from sweeper.sources.stores import check_postgres, store_of

Fault = tuple[tuple[str | int, ...], str]  # the path from a section to a key, and what is wrong there


ROLES = ("assignee", "manager", "requester")  # the words in `to` that name people


class Section(BaseModel):
    """A part of the configuration, which refuses keys that it does not know."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    def _faults(self, context: dict[str, Any]) -> Iterable[Fault]:
        """What is wrong between its keys."""
        return ()

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        if faults := list(self._faults(info.context or {})):
            raise Faults(faults)
        return self


class Faults(ValueError):
    """Several faults of one section."""

    def __init__(self, faults: list[Fault]) -> None:
        super().__init__("; ".join(message for _, message in faults))
        self.faults = faults


def suggest(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word.lower().replace("-", "_"), known, 1)
    return f'did you mean "{close[0]}"?' if close else f"choose from: {', '.join(known)}"


def _parsed(parse: Callable[[Any], Any]) -> GetPydanticSchema:
    """A value that is written as a string."""
    return GetPydanticSchema(
        lambda _, handler: PlainValidator(parse, str).__get_pydantic_core_schema__(Any, handler),
        lambda _, __: {"type": "string"},
    )


def _one_or_many(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


def _defined_in(section: str) -> AfterValidator:
    def check(name: str, info: ValidationInfo) -> str:
        known = (info.context or {}).get(section, ())
        if name not in known:
            hint = suggest(name, known) if known else f"add it under `{section}:`"
            raise ValueError(f'there is no {section[:-1]} named "{name}"; {hint}')
        return name

    return AfterValidator(check)


def _positive(value: Duration) -> Duration:
    if not value:
        raise ValueError("must be longer than 0s")
    return value


def _template(known: Collection[str]) -> AfterValidator:
    def check(value: Any) -> Any:
        templates.paths(value, known)
        return value

    return AfterValidator(check)


def _word(text: str) -> str:
    if not re.fullmatch(r"[\w-]{1,60}", text):
        raise ValueError("write this name in up to 60 letters, digits, - and _")
    return text


def _public_url(url: str) -> str:
    _http_url(SecretStr(url := url.strip()))
    if re.search(r"[?#@\s]", url):
        raise ValueError("links are made by adding to this address, so it cannot have a query, a user or a space")
    return url.rstrip("/")


def _zone(name: Any) -> ZoneInfo:
    try:
        return ZoneInfo(str(name))
    except (KeyError, ValueError, OSError):
        close = difflib.get_close_matches(str(name).title(), available_timezones(), 1)
        hint = f'did you mean "{close[0]}"?' if close else "write a name such as Asia/Shanghai"
        raise ValueError(f'"{name}" is not a time zone; {hint}') from None


def _role_or_template(text: str) -> str:
    return text.strip().lower() if text.strip().lower() in ROLES else text


def _holidays(code: str) -> str:
    public_holidays(code)
    return code


def _dsn(check: Callable[[str], object]) -> AfterValidator:
    def checked(dsn: SecretStr) -> SecretStr:
        check(dsn.get_secret_value())
        return dsn

    return AfterValidator(checked)


def _http_url(url: SecretStr) -> SecretStr:
    try:
        parts = urlsplit(url.get_secret_value())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise ValueError("not an http:// or https:// URL")


def _long_secret(secret: SecretStr) -> SecretStr:
    if len(secret.get_secret_value()) < SHORTEST_SECRET:
        raise ValueError(f"whoever guesses this secret can decide as anybody; {TOO_SHORT}")
    return secret


def _secret(secret: SecretStr) -> SecretStr:
    key = secret.get_secret_value()
    try:
        if key and (not key.startswith("whsec_") or base64.b64decode(key[6:] + "==")):
            return secret
    except ValueError:
        pass
    raise ValueError("the secret is empty, or begins with whsec_ and does not go on in base64")


def _reference(text: str) -> str:
    if not re.fullmatch(r".+:[^:\s]+", text):
        raise ValueError(f'"{text}" names no object; write package.module:name, file.py:name or langgraph.json:name')
    return text


def _address(text: str) -> str:
    match = re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]*):(\d{1,5})", text)
    if not match or int(match[2]) > 65535:
        raise ValueError(f'"{text}" is not an address; write HOST:PORT, such as 127.0.0.1:9464 or 0.0.0.0:9464')
    return text


# A mounted secret usually ends in a newline.
Hidden = Annotated[SecretStr, BeforeValidator(lambda v: str(v).strip() if isinstance(v, str | int) else v)]
OneOrMany = BeforeValidator(_one_or_many, json_schema_input_type=list[str] | str)

AsRole = AfterValidator(_role_or_template)
Span = Annotated[Duration, _parsed(parse_duration)]
PositiveSpan = Annotated[Duration, _parsed(lambda value: _positive(parse_duration(value)))]
Zone = Annotated[ZoneInfo, _parsed(_zone)]
Day = Annotated[date, _parsed(parse_day)]
HourRange = Annotated[Hours, _parsed(parse_hours)]
DayRange = Annotated[tuple[int, ...], _parsed(parse_days)]
HolidayCode = Annotated[str, AfterValidator(_holidays)]
FieldPath = Annotated[str, AfterValidator(check_path)]
Condition = Annotated[Any, AfterValidator(check_condition), WithJsonSchema({})]
Template = Annotated[str, _template(templates.NAMES)]
Templated = Annotated[Any, _template(templates.NAMES)]
ChoiceAnswer = Annotated[Any, _template(templates.CHOICE_NAMES)]
EventTemplate = Annotated[str, _template(templates.EVENT_NAMES)]
PublicUrl = Annotated[str, AfterValidator(_public_url)]
Dsn = Annotated[Hidden, _dsn(check_postgres)]
StoreDsn = Annotated[Hidden, _dsn(store_of)]
HttpUrl = Annotated[Hidden, AfterValidator(_http_url)]
Secret = Annotated[Hidden, AfterValidator(_secret)]
LongSecret = Annotated[Secret, AfterValidator(_long_secret)]
Reference = Annotated[str, AfterValidator(_reference)]
Address = Annotated[str, AfterValidator(_address)]
Word = Annotated[str, AfterValidator(_word)]
Names = Annotated[list[str], OneOrMany]
ReceiverName = Annotated[str, _defined_in("receivers")]
GraphName = Annotated[str, _defined_in("graphs")]
CalendarName = Annotated[str, _defined_in("calendars")]


def given_keys(section: Section) -> dict[str, Any]:
    """The keys that differ from their defaults, so that a key added by a later release changes no digest."""
    fields = type(section).model_fields.items()
    return {key: getattr(section, key) for key, field in fields if getattr(section, key) != field.default}
