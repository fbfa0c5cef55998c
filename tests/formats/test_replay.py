import json
import subprocess

from tests.formats.support import job, manifest
from tests.formats.test_kubernetes import NODE
from tests.formats.test_kueue import GROUP
from tests.formats.test_yunikorn import QUEUES
from tests.support.commands import FAIRLOG


def cluster(selector):
    return (
        manifest("ResourceFlavor", name="f")
        + manifest("ClusterQueue", f"{{resourceGroups: [{GROUP}], {selector}}}", "c")
        + manifest("LocalQueue", "{clusterQueue: c}", "q")
    )


def decisions(ledger, kind):
    return [each for line in ledger.splitlines() for each in json.loads(line)["decisions"] if each["type"] == kind]


def test_manifests_and_events_are_decided_in_the_order_given_and_the_same_each_time(offline, tmp_path):
    selector = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}"
    (tmp_path / "cluster.yaml").write_text(cluster(selector) + NODE)
    (tmp_path / "job.yaml").write_text(job(name="generateName: j-"))
    events = '{"type":"workload.finished","name":"j-00001"}\n{"type":"nonsense"}\n'
    arguments = ("replay", "--pool", "lab", "cluster.yaml", "job.yaml", "job.yaml", "-")
    first, second = (offline(*arguments, input=events, cwd=tmp_path, check=True) for _ in range(2))
    assert (first.stdout, first.stderr) == (second.stdout, "")
    assert {json.loads(line)["pool"] for line in first.stdout.splitlines()} == {"lab"}
    admitted = [(each["workload"], each["pod_sets"][0]["nodes"]) for each in decisions(first.stdout, "admitted")]
    assert admitted == [("default/j-00001", {"n1": 1}), ("default/j-00002", {"n1": 1})]
    assert [each["reason"] for each in decisions(first.stdout, "rejected")] == ["unknown_type"]


def test_a_cluster_queue_without_a_namespace_selector_admits_nothing(offline):
    result = offline("replay", "-", input=cluster("") + job(), check=True)
    assert len(result.stdout.splitlines()) == 4
    assert decisions(result.stdout, "admitted") == decisions(result.stdout, "rejected") == []
    assert "warning: standard input, line 11" in result.stderr


def test_queues_yaml_places_and_turns_away_as_yunikorn_would(offline):
    work = (
        "---\n{{type: workload.submitted, name: {0}, user: {0}, groups: [{1}], pod_sets: [{{requests: {{cpu: 1}}}}]}}\n"
    )
    ledger = offline(
        "replay", "-", input=QUEUES + NODE + work.format("Ann", "staff") + work.format("bo", "guests")
    ).stdout
    assert [each["cluster_queue"] for each in decisions(ledger, "admitted")] == ["root.users.ann"]
    assert ["filter" in each["message"] for each in decisions(ledger, "rejected")] == [True]


def test_a_line_that_cannot_be_read_is_exit_2_after_the_entries_before_it(offline, tmp_path):
    (tmp_path / "events.jsonl").write_text('{"type":"clock.ticked"}\noops\n')
    result = offline("replay", "events.jsonl", cwd=tmp_path)
    assert (result.returncode, len(result.stdout.splitlines())) == (2, 1)
    assert result.stderr.startswith("fairlog: events.jsonl, line 2: it is not a JSON object")


def test_a_closed_pipe_ends_replay_without_a_word(tmp_path):
    (tmp_path / "events.jsonl").write_text('{"type":"clock.ticked"}\n' * 5000)
    command = [*FAIRLOG, "replay", tmp_path / "events.jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["seq"] == 1
        process.stdout.close()
        assert process.stderr.read() == b""
