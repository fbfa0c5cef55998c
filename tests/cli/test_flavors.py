import json

import pytest


def flavor(name, **labels):
    return {"type": "flavor.set", "name": name, "node_labels": labels}


BY_MODEL = flavor("t4", model="t4"), flavor("a100", model="a100")


@pytest.fixture
def submit(offline, tmp_path):
    def run(*options, flavors=BY_MODEL):
        quotas = [{"flavor": each["name"], "resources": {"gpu": {"nominal": 4}}} for each in flavors]
        queues = [
            {"type": "cluster_queue.set", "name": "lab", "quotas": quotas},
            {"type": "local_queue.set", "name": "main", "cluster_queue": "lab"},
        ]
        (path := tmp_path / "pool.jsonl").write_text("\n".join(map(json.dumps, [*flavors, *queues])))
        return offline("submit", "job", "--gpu", 1, *options, "--dry-run", "-o", "json", "--from", path)

    return run


def test_work_gets_the_flavor_that_it_names_though_another_comes_first(submit):
    result = submit("--flavor", "a100")
    assert result.returncode == 0, result.stderr
    assert ('"a100"' in result.stdout, '"t4"' in result.stdout) == (True, False)


def test_a_flavor_that_cannot_be_had_for_certain_is_refused(submit):
    refusals = {
        'did you mean "a100"': submit("--flavor", "a10"),
        "and --selector another value": submit("--flavor", "a100", "--selector", "model=t4"),
        'tells flavor "a100" from "any"': submit(
            "--flavor", "a100", flavors=(flavor("any"), flavor("a100", model="a"))
        ),
    }
    for said, result in refusals.items():
        assert (result.returncode, said in result.stderr) == (2, True), result.stderr
