"""The acceptance cases: each step is an event, with who must be running and what must be reserved after it."""

import json
from pathlib import Path

import pytest

from fairlog.engine.pool import RULES
from tests.engine.driver import Driver

FIRST_RULES = {"written-time": 2, "kueue-topology": 2, "written-placement": 2}
CASES = [
    pytest.param(case, FIRST_RULES.get(file.stem, 1), id=case["name"])
    for file in sorted((Path(__file__).parent.parent / "cases").glob("*.jsonl"))
    for case in map(json.loads, file.read_text().splitlines())
]


@pytest.mark.parametrize(("case", "first_rules"), CASES)
def test_the_case_holds_under_every_version_of_the_rules(case, first_rules):
    for rules in range(first_rules, RULES + 1):
        check(case, Driver(rules))


def check(case, pool):
    for index, step in enumerate(case["steps"]):
        decisions = pool.send(step["event"], at=step.get("at"))
        assert any(each["type"] == "rejected" for each in decisions) == step.get("rejected", False), index
        if "reserved" in step:
            assert pool.reserved == step["reserved"], index
        if "running" in step:
            assert pool.admissions.keys() == step["running"].keys(), index
            for workload, expected in step["running"].items():
                assert {field: observed(pool.admissions[workload], field) for field in expected} == expected, index


def observed(admission, field):
    if field in ("flavors", "nodes"):
        return {pod_set["name"]: pod_set.get(field, {}) for pod_set in admission["pod_sets"]}
    return admission.get(field)
