"""What a bill needs of `usage`. In billing.jsonl, three attempts hold 1, 4 and 2 GPUs for ten hours."""

import csv
import json
from itertools import pairwise

import pytest

from fairlog.audit.periods import local_time, pieces, read_zone
from fairlog_schemas.times import parse_time
from tests.audit.ledgers import INPUTS, decided, job, queue, quotas, run, saved
from tests.audit.test_usage import LATER, rows

BILLING = INPUTS / "billing.jsonl"


@pytest.mark.parametrize(
    ("arguments", "columns", "expected"),
    [
        ("--by cohort", "cohort hours", [("cs", "70")]),
        ("--by queue --queue lab", "queue hours", [("cs1", "70")]),
        ("--by queue --cohort cs", "queue hours", [("cs1", "70")]),
        ("--cohort cs1", "hours", []),
        ("--by workload -u ana", "workload hours", [("default/two-groups", "10")]),
        ("--by Tag:grant", "tags hours", [({"grant": ""}, "60"), ({"grant": "NSF-1"}, "10")]),
        ("--by user", "user unstarted_hours", [("ana", "0"), ("bob", "40"), ("cy", "0")]),
        ("--by queue --every month", "start hours", [("2026-01-01T00:00:00Z", "28"), ("2026-02-01T00:00:00Z", "42")]),
        (
            "--by queue --every month --time-zone america/new_york",
            "start hours",
            [("2026-01-01T00:00:00-05:00", "63"), ("2026-02-01T00:00:00-05:00", "7")],
        ),
        ("--by queue --until 2026-02-01 --time-zone Asia/Kolkata", "hours", []),
        ("--by queue --since 2026-02-01 --time-zone Europe/Berlin", "hours", [("49",)]),
    ],
)
def test_hours_go_where_they_belong(arguments, columns, expected):
    assert rows(*arguments.split(), columns=columns, ledger=BILLING) == expected


def test_an_attempt_belongs_to_the_cohort_that_admitted_it_and_keeps_its_own_tags(tmp_path):
    def moved(cohort):
        return {"type": "cluster_queue.set", "name": "q", "cohort": cohort}

    refused, again = job("a", 8, tags={"t": "refused"}), {"type": "workload.finished", "name": "a"}
    events = [*queue(cohort="old"), job("a", 1, tags={"t": "first"}), refused, moved("q"), LATER, again]
    events += [job("a", 2, tags={"t": "second"}), *queue("beside", cohort="q"), job("b", 4, queue="beside")]
    ledger = saved(tmp_path, decided([*events, LATER | {"time": "1970-01-01T02:00:00Z"}]))
    assert rows("--by", "cohort,tag:t", columns="cohort tags hours unstarted_hours", ledger=ledger) == [
        ("old", {"t": "first"}, "1", "0"),  # it succeeded, so it must have started
        ("q", {"t": ""}, "4", "4"),
        ("q", {"t": "second"}, "2", "2"),
    ]
    assert [rows(option, "q", columns="hours", ledger=ledger) for option in ("--queue", "--cohort")] == [
        [("3",)],
        [("6",)],
    ]


@pytest.mark.parametrize(
    ("zone", "every", "start", "starts_and_hours"),
    [
        ("Europe/Berlin", "day", "2026-03-28T23:00:00Z", [("2026-03-29T00:00:00+01:00", 23)]),
        ("Europe/Berlin", "day", "2026-10-24T22:00:00Z", [("2026-10-25T00:00:00+02:00", 25)]),
        (
            "Europe/Berlin",
            "hour",
            "2026-10-25T00:00:00Z",
            [("2026-10-25T02:00:00+02:00", 1), ("2026-10-25T02:00:00+01:00", 1)],
        ),
        ("Asia/Kolkata", "hour", "2026-01-01T00:00:00Z", [("2026-01-01T05:00:00+05:30", 0.5)]),
        ("America/Sao_Paulo", "day", "2018-11-04T03:00:00Z", [("2018-11-04T01:00:00-02:00", 23)]),  # it had no midnight
        ("America/St_Johns", "day", "2010-11-07T03:00:00Z", [("2010-11-07T00:00:00-02:30", 24.5)]),  # it had two
    ],
)
def test_periods_follow_the_zones_clocks(zone, every, start, starts_and_hours):
    zone, start_ms, length_ms = read_zone(zone), parse_time(start), 3 * 86_400_000
    found = list(pieces(start_ms, start_ms + length_ms, every, zone))
    shown = [(local_time(first_ms, zone), ms / 3_600_000) for first_ms, ms in found]
    assert shown[: len(starts_and_hours)] == starts_and_hours
    assert sum(ms for _, ms in found) == length_ms
    assert all(one < following for (one, _), (following, _) in pairwise(found))


@pytest.fixture
def priced(tmp_path):
    """One hour of 2 CPUs of flavor f, and of 3 CPUs and 2Gi with no flavor."""
    plain = job("b", 3, queue="plain", pod_sets=[{"requests": {"cpu": 3, "memory": "2Gi"}}])
    ledger = saved(tmp_path, decided([*queue(quotas=quotas(2)), *queue("plain"), job("a", 2), plain, LATER]))

    def priced(rates, *options, encoding="utf-8"):
        (tmp_path / "rates.yaml").write_text(rates, encoding)
        return run("usage", "--rates", tmp_path / "rates.yaml", *options, "--from", ledger)

    return priced


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_rates_price_each_flavor_and_add_up_exactly(priced, encoding):
    rates = "currency: EUR\r\nresources: {cpu: 0.1, memory: 0.005}\r\nflavors: {f: {cpu: 4}}\r\n"
    bill = json.loads(priced(rates, "-o", "json", encoding=encoding).stdout)
    assert [(row["resource"], row["cost"]) for row in bill["items"]] == [("cpu", "8.3"), ("memory", "0.01")]
    assert ([row["hours"] for row in bill["totals"]], bill["cost"]) == (["5", str(2**31)], "8.31")
    table = priced(rates).stdout.splitlines()
    assert (table[0].endswith("COST (EUR)"), table[-1].split()) == (True, ["TOTAL", "all", "8.31"])
    assert [row["cost"] for row in csv.DictReader(priced(rates, "-o", "csv").stdout.splitlines())] == ["8.3", "0.01"]


@pytest.mark.parametrize(
    ("rates", "says"),
    [
        ("resources: {cpu: 1}", 'no price for "memory"'),
        ("resources:\n  cpu: 2,50", "no plain number"),
        ("resources: {cpu: -1}", "no plain number"),
        ("resources: {cpu: 1e999999}", "no plain number"),
        ("cpu: 1", "it takes `currency`"),
        ("resources: {cpu: 1", "it is not YAML"),
        ("", "one table of rates"),
    ],
)
def test_rates_that_would_give_a_wrong_bill_are_refused(priced, rates, says):
    result = priced(rates)
    assert (result.exit_code, result.stdout, says in result.stderr) == (2, "", True), result.stderr
