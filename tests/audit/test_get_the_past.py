import json

import pytest

from tests.audit.ledgers import EVERYTHING, run, saved

KINDS = [
    "pools",
    "queues",
    "cohorts",
    "clusterqueues",
    "localqueues",
    "workloads",
    "nodes",
    "users",
    "groups",
    "reservations",
    "config",
]


def items(*arguments):
    return json.loads(run("get", *arguments, "-o", "json", "--from", EVERYTHING).stdout)["items"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_at_a_moment_is_what_a_ledger_that_ends_there_shows(tmp_path, kind):
    then = run("get", kind, "--at", 14, "--from", EVERYTHING)
    assert (then.exit_code, len(then.stdout.splitlines()) > 1) == (0, True)
    assert then.stdout == run("get", kind, "--from", saved(tmp_path, EVERYTHING.read_bytes().splitlines()[:14])).stdout


def test_workloads_show_the_state_that_they_had_then():
    found = items("workloads", "--at", "2026-01-05T11:29:55Z")
    assert {each["name"]: each["state"] for each in found} == {
        "train": "running",
        "tune": "evicting",
        "urgent": "waiting",
        "sweep": "cancelled",
    }


def test_a_time_is_every_pools_and_a_seq_is_one_pools():
    def seqs(*arguments):
        return {each["name"]: each["seq"] for each in items("pools", *arguments)}

    assert seqs("--at", "2026-01-05T09:30:00Z") == {"default": 7, "lab": 4}
    assert seqs("--at", 2, "--pool", "lab") == {"lab": 2}


def test_dead_records_have_no_past():
    assert run("get", "dead", "--at", 1).exit_code == 2
