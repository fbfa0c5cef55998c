"""Small files in the shapes that other schedulers really export, given to the commands."""

import json
import re
from itertools import permutations
from pathlib import Path

import pytest
import yaml

from tests.simulate.support import report, run

INPUTS = Path(__file__).parent / "inputs"


def decided(kind, *files):
    entries = map(json.loads, run("replay", *files).stdout.splitlines())
    return [each["workload"] for entry in entries for each in entry["decisions"] if each["type"] == kind]


def test_the_advised_capacity_runs_the_trace():
    path = INPUTS / "capacity-hint/jobs.csv"
    for wrong in ((), ("--capacity", "cpu=128")):
        advice = re.search(r"--capacity (\S+),", run("simulate", path, *wrong, status=2).stderr.partition(";")[2])[1]
        assert report("simulate", path, "--capacity", advice)["runs"][0]["jobs"] == 2


def test_the_advised_columns_take_the_place_of_a_header():
    path = INPUTS / "csv-columns-over-header/jobs.csv"
    assert "--columns" in run("simulate", path, status=2).stderr
    found = report("simulate", path, "--columns", "submit,runtime,gpu", "--capacity", "gpu=4")
    assert (found["jobs"], found["left_out"]) == (2, [])


def test_the_teams_of_helios_are_its_virtual_clusters():
    (found,) = report("simulate", INPUTS / "csv-gpu-num/jobs.csv")["runs"]
    assert ([team["name"] for team in found["teams"]], list(found["utilisation"])) == (["va", "vb"], ["cpu", "gpu"])


@pytest.mark.parametrize(
    ("file", "options", "jobs", "start", "mean_wait_s"),
    [
        ("sacct-bar-in-constraints/jobs.txt", (), 1, "12:00:00Z", 0),
        ("sacct-fixed-width/jobs.txt", (), 2, "09:00:00Z", 0),
        ("sacct-gres-column/jobs.txt", ("--capacity", "cpu=16,gpu=2"), 2, "09:00:00Z", 1800),
        ("sacct-json/jobs.json", (), 1, "09:00:00Z", 0),
    ],
)
def test_each_form_of_sacct_is_read(file, options, jobs, start, mean_wait_s):
    (found,) = report("simulate", INPUTS / file, *options)["runs"]
    assert (found["jobs"], found["start"], found["wait_s"]["mean"]) == (jobs, f"2026-02-03T{start}", mean_wait_s)


@pytest.mark.parametrize(
    "written",
    [
        json.dumps,
        lambda export: json.dumps(export["items"][::-1]),
        lambda export: yaml.dump_all(export["items"]),
        lambda export: yaml.dump_all({**export, "items": [item]} for item in export["items"]),
        lambda export: json.dumps(export).replace("QuotaReserved", "Other"),
    ],
)
def test_the_last_to_be_admitted_in_an_export_is_the_first_to_be_evicted(tmp_path, written):
    folder, path = INPUTS / "export-loses-admission-time", tmp_path / "export"
    path.write_text(written(json.loads((folder / "export.json").read_text())))
    assert decided("evicted", folder / "queues.jsonl", path) == ["default/fresh"]


def test_an_export_may_be_in_several_files(tmp_path):
    folder = INPUTS / "export-loses-admission-time"
    paths = []
    for item in json.loads((folder / "export.json").read_text())["items"]:
        paths.append(tmp_path / f"{item['metadata']['name']}.json")
        paths[-1].write_text(json.dumps(item))
    for order in permutations(paths):
        assert decided("evicted", folder / "queues.jsonl", *order) == ["default/fresh"]


@pytest.mark.parametrize("second", [lambda new, old: [{"kind": "List", "items": [new]}], lambda new, old: [new, old]])
def test_new_work_goes_behind_that_of_an_earlier_export(tmp_path, second):
    def waiting(name, **metadata):
        metadata |= {"name": name, "labels": {"kueue.x-k8s.io/queue-name": "main"}}
        pod = {"containers": [{"name": "c", "resources": {"requests": {"cpu": 1}}}]}
        spec = {"suspend": True, "template": {"spec": pod}}
        return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}

    (export := tmp_path / "export.yaml").write_text(yaml.dump(waiting("a", creationTimestamp="2026-01-01T00:00:00Z")))
    documents = second(waiting("b"), waiting("c", creationTimestamp="2026-01-02T00:00:00Z"))
    (later := tmp_path / "later.yaml").write_text(yaml.dump_all(documents))
    entries = map(json.loads, run("replay", export, later).stdout.splitlines())
    assert [entry["event"]["name"] for entry in entries][:2] == ["a", "b"]


def in_argo(**spec):
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "spec": spec}


@pytest.mark.parametrize(
    "written",
    [
        lambda values: values,
        lambda values: {"global": {}, "yunikorn": values},
        lambda values: {"configuration": values["yunikornDefaults"]["queues.yaml"]},
        lambda values: {"yunikornDefaults": {"queues.yaml": yaml.safe_load(values["yunikornDefaults"]["queues.yaml"])}},
        lambda values: {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "spec": {"values": values}},
        lambda values: in_argo(source={"helm": {"values": yaml.dump(values)}}),
        lambda values: in_argo(sources=[{"ref": "other"}, {"helm": {"valuesObject": values}}]),
    ],
)
def test_queues_are_found_in_helm_values(tmp_path, written):
    path = tmp_path / "values.yaml"
    path.write_text(yaml.dump(written(yaml.safe_load((INPUTS / "yunikorn-helm-values/values.yaml").read_text()))))
    assert '"name":"root.etl","max":{"cpu":12}' in run("replay", path).stdout


@pytest.mark.parametrize(
    "cap", ["resources:\n              max: {vcore: 12, pods: 2}", "limits: [{users: [kim], maxresources: {pods: 2}}]"]
)
def test_a_cap_on_pods_binds(tmp_path, cap):
    folder, path = INPUTS / "yunikorn-pods-cap", tmp_path / "queues.yaml"
    path.write_text((folder / "queues.yaml").read_text().partition("resources:")[0] + cap)
    assert decided("admitted", path, folder / "work.jsonl") == ["default/j0", "default/j1"]
    assert run("replay", path).stderr == ""
