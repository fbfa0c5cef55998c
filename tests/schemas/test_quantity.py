import random

import pytest

from fairlog_schemas.quantity import Quantity
from fairlog_schemas.times import format_time, parse_time


@pytest.mark.parametrize(
    ("text", "milli"),
    [
        ("500m", 500),
        ("4Gi", 4 * 2**30 * 1000),
        ("1e3", 10**6),
        ("1E", 10**21),
        ("1E3", 10**6),
        ("+.5", 500),
        ("5.", 5000),
        ("010", 10_000),
        ("-0", 0),
        ("1n", 1),
        ("1.0001", 1001),
        ("1e-999999999999", 1),
        ("0e999999999999", 0),
    ],
)
def test_a_quantity_is_exact_and_rounds_up_to_a_thousandth(text, milli):
    assert Quantity(text).milli == milli


@pytest.mark.parametrize(
    "text", ["", "-1", "1K", "4GB", "1 Gi", "1e3Gi", "1_000", "1,5", "\u0663", "1\n", "NaN", "1" * 101]
)
def test_what_is_no_quantity_is_refused_with_a_cure(text):
    with pytest.raises(ValueError, match="write"):
        Quantity(text)


def test_both_spellings_of_a_quantity_read_back_as_the_same():
    chance = random.Random(1)
    for _ in range(2000):
        quantity = Quantity.from_milli(chance.randrange(2000) * chance.choice([1000, 1024, 10]) ** chance.randrange(8))
        assert Quantity(str(quantity)) == Quantity(quantity.to_json()) == quantity


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("2026-01-05t10:00:00+01:00", "2026-01-05T09:00:00Z"),
        ("2026-01-05 09:00:00.123999999z", "2026-01-05T09:00:00.123Z"),
        ("2016-12-31T23:59:60Z", "2017-01-01T00:00:00Z"),
    ],
)
def test_a_time_is_held_in_milliseconds_of_utc(text, written):
    assert format_time(parse_time(text)) == written


@pytest.mark.parametrize(
    "text",
    [
        "2026-01-05",
        "2026-01-05T09:00:00",
        "2026-02-30T09:00:00Z",
        "2026-01-05T09:00:00+24:00",
        "2026-01-05T09:00:00+00:99",
        "0001-01-01T00:00:00+01:00",
        "9999-12-31T23:59:59-01:00",
    ],
)
def test_what_is_no_time_is_refused_in_words_that_depend_on_no_library(text):
    with pytest.raises(ValueError, match="is not an RFC 3339 time"):
        parse_time(text)
