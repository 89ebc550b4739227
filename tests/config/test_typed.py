"""What people type is read as they meant it, or refused with what would work."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from sweeper.base.errors import BadInput, ConfigError
from sweeper.config.loading import load
from sweeper.policy.inputs import Input
from sweeper.policy.typed import moment_of, parse_day, readings_of, unmistakably

NOW = datetime(2030, 6, 15, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("typed", "language", "meant"),
    [
        *((text, None, 1200) for text in ("1 200", "￥1200", "１２００", "1200 €", "1200元", "1'200")),
        *((text, None, 1200.5) for text in ("1,200.50", "1.200,50", "1200,50", "1\u202f200,5")),
        ("1,200", "zh", 1200),
        ("1.125", "en-GB", 1.125),
    ],
)
def test_an_amount(typed, language, meant):
    assert Input("n", "number").read(typed, language) == meant


@pytest.mark.parametrize(
    ("typed", "language", "advice"),
    [("1,200", None, "1200 or 1.2"), ("1.125", "", "1125 or 1.1250"), ("1.250", "de", "1250 or 1.25")],
)
def test_an_amount_that_could_be_either_is_refused_with_both(typed, language, advice):
    with pytest.raises(BadInput, match=f"write {advice}$"):
        Input("n", "number").read(typed, language)


@given(st.decimals(0, 10**8, places=3), st.sampled_from(["en_US", "de_DE", "fr_FR", "de_CH", "en_IN", "zh_CN"]))
def test_no_amount_is_misread_and_the_advice_works(amount, locale):
    assert amount in readings_of(format_decimal(amount, locale=locale))
    assert readings_of(unmistakably(amount)) == [Decimal(amount)]


@pytest.mark.parametrize(
    "text", ["2030-01-02 00:00:00", "2030年1月2日", "2030/1/2", "２０３０-１-２", "2 Jan 2030", "2030-01-02T23:59:59"]
)
def test_a_day(text):
    assert parse_day(text) == date(2030, 1, 2)


@pytest.mark.parametrize(
    ("text", "fault"),
    [("01/02/2030", "year first"), ("2030-02-30", "not in the calendar"), ("2030-01-02 14:00", "whole days")],
)
def test_what_is_no_day(text, fault):
    with pytest.raises(ValueError, match=fault):
        parse_day(text)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2030/01/02", "2030-01-02T00:00Z"),
        ("2030-1-2", "2030-01-02T00:00Z"),
        ("2030-10", "2030-10-01T00:00Z"),
        ("2030-12-01+08:00", "2030-11-30T16:00Z"),
        ("2030-12-01T08:00", "2030-12-01T08:00Z"),
        ("Now", "2030-06-15T12:00Z"),
        ("yesterday", "2030-06-14T00:00Z"),
        ("2d", "2030-06-13T12:00Z"),
    ],
)
def test_a_moment(text, meant):
    assert moment_of("--since", text, NOW, -1) == datetime.fromisoformat(meant)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("2030-11-31", "not in the calendar"),
        ("1/2/2030", "year first"),
        ("soon", "or a date"),
        ("2030-12-01+08", "year first"),
        ("2030-12-01-05", "year first"),
    ],
)
def test_what_is_no_moment(text, fault):
    with pytest.raises(ConfigError, match=fault):
        moment_of("--since", text, NOW, -1)


def loaded(folder, text, people="{}"):
    (folder / "people.yaml").write_text(people)
    (folder / "s.yaml").write_text(f"database: {{dsn: 'host=h'}}\npeople: {{file: people.yaml}}\npolicies: []\n{text}")
    return load(folder / "s.yaml").config


def test_saturday_can_have_other_hours(tmp_path):
    text = 'calendars: {c: {timezone: UTC, hours: {mon-fri: "09:00-17:00", sat: "09:00-12:00"}, days_on: 2030-01-12%s}}'
    time = loaded(tmp_path, text % "").calendars["c"].time
    weeks = [time.between(datetime(2030, 1, day, tzinfo=UTC), datetime(2030, 1, day + 7, tzinfo=UTC)) for day in (1, 8)]
    assert weeks == [timedelta(hours=43), timedelta(hours=48)]
    for wrong, fault in (
        (text % ", days: mon", "names the working days"),
        (text.replace("09:00-12", "9-12") % "", "hours.sat[0]"),
    ):
        with pytest.raises(ConfigError, match=re.escape(fault)):
            loaded(tmp_path, wrong)


def test_a_large_people_file_loads_and_numbers_stay_as_they_are_written(tmp_path):
    entry = "{0}:\n  name: Employee {0}\n  email: employee.{0}@example.com\n  phone: +86138{0:08d}\n  manager: 1\n"
    people = loaded(
        tmp_path, "", "".join(map(entry.format, range(10_000))) + "x: {phone: +86 138-0013 8000, left: yes}\ny:"
    ).listed_people
    assert (len(people), people["7"].phone, people["x"].phone, people["x"].left) == (
        10_002,
        "+8613800000007",
        "+8613800138000",
        True,
    )
