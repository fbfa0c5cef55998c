import csv
import json
from collections import Counter
from fractions import Fraction

import pytest

from fairlog.audit.periods import pieces
from fairlog.audit.usage import Meter, UsageQuery
from fairlog_schemas.times import format_time, parse_time
from tests.audit.ledgers import EVERYTHING, decided, job, queue, run, saved
from tests.engine.scenarios import START_MS, Scenario

LATER = {"type": "clock.ticked", "time": "1970-01-01T01:00:00Z"}


def rows(*arguments, columns, ledger=EVERYTHING):
    result = run("usage", *arguments, "-o", "json", "--from", ledger)
    assert result.exit_code == 0, result.output
    return [tuple(row[column] for column in columns.split()) for row in json.loads(result.stdout)["items"]]


def test_hours_follow_resizes_and_show_preempted_and_running_work_apart():
    assert rows(columns="user hours preempted_hours running_hours") == [
        ("u1", "14", "0", "14"),  # 4 GPUs from 10:00, and 2 from 12:00 to the last entry at 15:00
        ("u2", "2", "2", "0"),
        ("u3", "6", "0", "0"),
        ("u4", "0.5", "0", "0"),
    ]


def test_a_group_pays_only_while_it_is_charged():
    assert rows("--by", "group,queue", "--by", "flavor", "-u", "u1", columns="group queue flavor hours") == [
        ("", "research", "a100", "4"),
        ("g1", "research", "a100", "10"),
    ]


def test_a_period_cuts_attempts_and_knows_how_they_ended_after_it():
    period = ("--since", "2026-01-05T11:10:00Z", "--until", "2026-01-05T11:10:00.001Z")
    assert rows(*period, columns="user seconds preempted_seconds") == [("u1", "0.004", "0"), ("u2", "0.004", "0.004")]


def test_a_series_has_a_row_for_each_period():
    found = rows("--every", "hour", "--by", "queue", columns="start hours")
    assert [(start[11:13], hours) for start, hours in found] == [
        ("10", "4"),
        ("11", "8"),
        ("12", "6"),
        ("13", "2.5"),
        ("14", "2"),
    ]


@pytest.mark.parametrize(
    ("every", "starts", "days"),
    [("month", ["2028-01-01", "2028-02-01", "2028-03-01"], [1, 29, 1]), ("week", ["2028-01-31", "2028-02-07"], [7, 7])],
)
def test_months_and_weeks_are_the_calendars(every, starts, days):
    found = list(pieces(parse_time("2028-01-31T00:00:00Z"), parse_time("2028-03-02T00:00:00Z"), every))[: len(days)]
    assert [(format_time(start)[:10], length / 86_400_000) for start, length in found] == list(
        zip(starts, days, strict=True)
    )


@pytest.mark.parametrize("seed", range(5))
def test_usage_equals_what_was_held_from_entry_to_entry(seed):
    scenario, expected, held, before_ms = Scenario(seed), Counter(), [], START_MS
    meters = [Meter(UsageQuery()), Meter(UsageQuery(by=("user", "flavor", "group"), every="minute"))]
    for _, _, line in scenario.play(120):
        for key, milli in held:
            expected[key] += Fraction(milli * (scenario.pool.time_ms - before_ms), 10**6)
        running = [each for each in scenario.pool.state.by_uid.values() if each.attempt]
        held = [((each.user, name), milli) for each in running for name, milli in each.attempt.shape.total.items()]
        before_ms = scenario.pool.time_ms
        for meter in meters:
            meter.replica.apply([line], None, meter.note)
    assert +expected
    for meter in meters:
        found = Counter()
        for row in meter.usage().items:
            found[row.user, row.resource] += Fraction(row.seconds)
        assert found == +expected


def test_huge_amounts_stay_exact(tmp_path):
    ledger = saved(
        tmp_path, decided([*queue(), job("a", f"{2**63 - 1}.001"), LATER | {"time": "2026-01-01T00:00:00.001Z"}])
    )
    ((seconds,),) = rows(columns="seconds", ledger=ledger)
    assert Fraction(seconds) == Fraction(f"{2**63 - 1}.001") * Fraction("1767225600.001")
    assert "more than 10,000 days" in run("usage", "--every", "day", "--from", ledger).stderr


def test_csv_holds_no_formula(tmp_path):
    users = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "'=1+1", 'a,"b";=1', "é"]
    ledger = saved(
        tmp_path, decided([*queue(), *(job(f"w{at}", 1, user=user) for at, user in enumerate(users)), LATER])
    )
    table = list(csv.DictReader(run("usage", "-o", "csv", "--from", ledger).stdout.splitlines()))
    assert {row["user"] for row in table} == {
        "'=1+1",
        "'+1",
        "'-1",
        "'@SUM(A1)",
        "' =1",
        "\\t=1",
        "''=1+1",
        *users[-2:],
    }
    assert {(row["hours"], row["seconds"]) for row in table} == {("1", "3600")}


@pytest.mark.parametrize(
    "arguments",
    [
        "--by team",
        "--since 2026-02-01 --until 2026-01-01",
        "--since 5",
        "--by tag:",
        "--time-zone Mars",
        "--time-zone ../x",
    ],
)
def test_a_bad_question_is_refused(arguments):
    assert run("usage", *arguments.split(), "--from", EVERYTHING).exit_code == 2


def test_a_limit_with_no_maximum_accounts_for_a_group(tmp_path):
    named = {"type": "limits.set", "cluster_queue": "q", "limits": [{"groups": ["g"]}]}
    ledger = saved(tmp_path, decided([*queue(), named, job("a", 2, groups=["g"]), LATER]))
    assert rows("--by", "group", columns="group hours", ledger=ledger) == [("g", "2")]
