"""Policies that cannot run the same jobs, types of GPU, and what teams hold."""

import json

import pytest

from fairlog.simulate import tables
from fairlog.simulate.policy import Policy
from fairlog.simulate.studies import study_history, study_trace
from tests.simulate.support import (
    history_of,
    job,
    ledger,
    policy,
    queue,
    report,
    run,
    said,
    submitted,
    teams,
    trace,
    waits_s,
)
from tests.support.commands import ROOT

WEEK, CLUSTER = ROOT / "examples/week.csv", ROOT / "examples/cluster.yaml"


def lines_of(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_a_team_is_compared_on_the_jobs_that_run_under_both(tmp_path):
    path = tmp_path / "shrink.yaml"
    path.write_text(CLUSTER.read_text().replace("nominalQuota: 16", "nominalQuota: 12, borrowingLimit: 0"))
    lines = lines_of(run("simulate", WEEK, "-p", CLUSTER, "-p", path))
    assert {"Jobs 90 90", "Cannot run 0 7", "Waits are those of 83 jobs 83 jobs"} < {*lines}
    assert "language loses 7 8m14s 7m35s +39s 3 2 0" in lines
    assert any(line.endswith(": 7 can no longer run, 9 wait less, 7 longer and 67 just as long.") for line in lines)


def test_a_team_that_loses_every_job_comes_first_and_does_not_count_as_waiting():
    jobs = trace(job(0, 10, 2, queue="a"), job(0, 10, 2, queue="a"), job(5, 10, 1, queue="b"), job(5, 10, 1, queue="b"))
    before, after = policy(*teams(queue("a", 2), queue("b", 1))), policy(*teams(queue("a", 1), queue("b", 2)))
    found = study_trace(jobs, [before, after]).report
    assert [row[:4] for row in tables.gains_and_losses(found, found.runs[1]).rows] == [
        ["a", "loses", "2", None],
        ["b", "gains", "0", "0s"],
    ]
    assert [(each.same_jobs.jobs, each.same_jobs.wait_s.mean, each.most_waiting) for each in found.runs] == [
        (2, 5, 2),
        (2, 0, 0),
    ]
    assert [sum(omission.count for omission in each.left_out) for each in found.runs] == [0, 2]
    reverse = study_trace(jobs, [after, before]).report
    assert tables.verdict(reverse, reverse.runs[1]).endswith(
        ": 2 can now run, 0 wait less, 1 longer and 1 just as long."
    )


def test_in_a_rerun_work_that_can_never_start_is_not_waiting_but_work_behind_others_is():
    timed = [(0, submitted("large", "a", 2)), (0, submitted("x", "a", 1)), (0, submitted("y", "a", 1))]
    lines = ledger(teams(queue("a", 4)), *timed, (60, said("finished", "large")))
    study = study_history(history_of(lines), [policy(queue("a", 1))], is_whatif=True)
    after = study.report.runs[1]
    assert (waits_s(study.outcomes[1]), after.still_waiting, after.most_waiting) == ([None, 0, 60], 1, 1)
    assert after.left_out[0].first.startswith(
        "seq 4: it needs 2 cpu of flavor f, and ClusterQueue a can have at most 1"
    )


def test_a_missing_flavor_is_named_as_the_reason():
    result = run("simulate", WEEK, "-p", ROOT / "examples/no-borrowing.yaml", status=2)
    assert "because its flavor a100 does not exist" in result.stderr


def typed(*wishes):
    return trace(*(job(0, 10, 0, gpu_types=types) | {"requests": {"gpu": 2000}} for types in wishes))


def with_flavors(first, second):
    quotas = [
        {"flavor": each["name"], "resources": {"gpu": {"nominal": size}}} for each, size in ((first, 8), (second, 2))
    ]
    return [{"type": "flavor.set", **first}, {"type": "flavor.set", **second}, queue("q", 0) | {"quotas": quotas}]


NODES = [
    {"type": "pool.set", "nodes": True},
    {"type": "node.set", "name": "n1", "capacity": {"gpu": 8}, "labels": {"model": "A100"}},
    {"type": "node.set", "name": "n2", "capacity": {"gpu": 2}, "labels": {"model": "H100", "rack": "r2"}},
]


@pytest.mark.parametrize(
    "configuration",
    [
        with_flavors({"name": "a100"}, {"name": "h100"}),
        with_flavors(
            {"name": "a100", "node_labels": {"gpu": "a100"}}, {"name": "h100", "node_labels": {"gpu": "h100"}}
        ),
        with_flavors({"name": "a100-spot"}, {"name": "new", "node_labels": {"product": "NVIDIA-H100-80GB"}}),
        NODES,
        NODES
        + with_flavors(
            {"name": "old", "node_labels": {"model": "A100"}}, {"name": "h100", "node_labels": {"rack": "r2"}}
        ),
    ],
)
def test_a_job_waits_for_its_type_of_gpu(configuration):
    jobs = typed(("h100",), ("h100",), ("a100", "h100"), (), ("a10",))
    study = study_trace(jobs, [policy(*configuration)])
    assert waits_s(study.outcomes[0]) == [0, 10, 0, 0, None]
    assert [each.first for each in study.report.runs[0].left_out] == ["line 5: a10"]


@pytest.mark.parametrize(
    ("wished", "flavor", "runs"),
    [
        ("nvidia_h100_80gb_hbm3", "h100", True),
        ("h100_80gb", "NVIDIA-H100-SXM5-80GB", True),
        ("h100_80gb", "h100-94gb", False),
        ("nvidia_h100", "nvidia", False),
    ],
)
def test_a_type_that_is_spelt_otherwise_is_found_by_its_model_and_its_memory(wished, flavor, runs):
    given = policy(*with_flavors({"name": "t4"}, {"name": "new", "node_labels": {"product": flavor}}))
    study = study_trace(typed((wished,), (wished,), ("t4",)), [given])
    assert waits_s(study.outcomes[0]) == ([0, 10, 0] if runs else [None, None, 0])
    assert study.report.runs[0].notes == [f"The GPU type {wished} is taken to be {flavor}."] * runs


def test_a_policy_that_names_no_type_of_gpu_runs_them_all_and_says_so():
    study = study_trace(typed(("h100",), ("t4",)), [Policy("none")], capacity={"gpu": 4000})
    assert waits_s(study.outcomes[0]) == [0, 0]
    assert study.report.runs[0].notes == [
        "Any GPU serves any job, since no flavor or node is named or labelled h100, t4."
    ]


def test_each_team_has_its_hours_and_their_cost_by_flavor(tmp_path):
    jobs, given = tmp_path / "jobs.csv", tmp_path / "policy.json"
    jobs.write_text("user,submit,runtime,gpu,gpu_type\nu1,0,3600,2,h100\nu1,0,1800,4,a100\nu2,0,7200,1,\n")
    given.write_text(json.dumps(with_flavors({"name": "a100"}, {"name": "h100"})))
    (found,) = report("simulate", jobs, "-p", given, "--price", "gpu=1.5,h100:gpu=4")["runs"]
    assert [(team["hours"], team["cost"]) for team in found["teams"]] == [({"gpu": 4}, 11), ({"gpu": 2}, 3)]
    assert "u1 4.0 11.00" in lines_of(run("simulate", jobs, "-p", given, "--price", "gpu=1.5,h100:gpu=4"))
    assert "price of h10:gpu is not used" in run("simulate", jobs, "-p", given, "--price", "h10:gpu=4").stdout
    assert "a100:gpu costs nothing here" in run("simulate", jobs, "-p", given, "--price", "h100:gpu=4").stdout


def test_the_hours_of_history_are_those_that_usage_bills(tmp_path):
    gang = submitted("gang", "a", 1) | {"pod_sets": [{"count": 3, "requests": {"cpu": 1}}]}
    timed = (0, gang), (0, submitted("x", "b", 2)), (900, said("resized", "gang", pod_sets=[{"count": 1}]))
    path = tmp_path / "ledger.jsonl"
    path.write_bytes(b"\n".join(ledger(teams(queue("a", 4), queue("b", 4)), *timed, (3600, said("finished", "x")))))
    billed = {row["queue"]: float(row["hours"]) for row in report("usage", "--by", "queue", "--from", path)["items"]}
    for each in report("whatif", "--from", path)["runs"]:
        assert {team["name"]: team["hours"]["cpu"] for team in each["teams"]} == billed == {"a": 1.5, "b": 2}


@pytest.mark.parametrize("other", ["ZOË", "zoe\u0308", "\uff5aoë"])
def test_teams_whose_names_look_alike_get_a_note(other):
    jobs = trace(job(0, 1, 1, user="zoë"), job(0, 1, 1, user=other), job(0, 1, 1, user="zoe"), cpu=4)
    (note,) = study_trace(jobs, [Policy("none")]).report.notes
    assert note.startswith("These users are counted apart")
    assert (ascii(other) in note, "'zoe'" in note) == (True, False)
