import json

import pytest
from click.testing import CliRunner

from fairlog.cli.main import main
from tests.executor.system import one_node


def invoke(env, *arguments):
    unset = {"FAIRLOG_KAFKA": None, "FAIRLOG_REDIS": None, "LOGNAME": "u1"}
    return CliRunner().invoke(main, arguments, env=unset | env, catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["submit", "python", "train.py"], "write the command last, after --"),
        (["submit", "a", "--"], "no command follows"),
        (["submit", "a b"], "'a b' is no name"),
        (["submit", ""], "'' is no name"),
        (["submit", "--pool", "a/b"], "'a/b' is no name"),
        (["submit", "--memory", "4GB"], "memory: '4GB' is not a quantity"),
        (["submit", "--memory", "512m"], "is 0.512 bytes; write a unit"),
        (["submit", "--memory", "4096"], "is 4096 bytes; write a unit"),
        (["submit", "--cpu", "-1"], "is negative"),
        (["submit", "--cpu", "1e30"], "above 2^63"),
        (["submit", "--cpu", "1", "--request", "cpu=2"], "cpu is requested twice"),
        (["submit", "--request", "fpga"], "is not RESOURCE=AMOUNT"),
        (["submit", "--max-runtime", "30"], "such as 90s, 2h"),
        (["submit", "--max-runtime", "0s"], "above zero"),
        (["submit", "--priority", "1", "--priority-class", "high"], "give only one"),
        (["submit", "--priority", str(2**70)], "priority"),
        (["submit", "--executor", "local"], "needs a command"),
        (["submit", "--user", "\udcff"], "is not UTF-8"),
        (["submit", "--", "echo", "\udcff"], "is not UTF-8"),
        (["submit", "--", "echo", "x" * 1_000_000], "larger than 1,000,000 bytes"),
        (["submit", "--array", "5-1"], "no index or rising range"),
        (["submit", "--array", "1-9%2"], "max_workloads"),
        (["submit", "--array", "0-999999999"], "up to 10,000"),
        (["submit", "a" * 253, "--array", "1"], "is no name"),
        (["submit", "--env", "HOME", "--", "true"], "is not NAME=VALUE"),
        (["submit", "--env", "A=1", "--env", "A=2", "--", "true"], "two values"),
        (["submit", "--env", "FAIRLOG_ATTEMPT=1", "--", "true"], "the executor sets"),
        (["submit", "--env", "A=1"], "is for a command"),
        (["submit", "--selector", "disk!=ssd"], "is not NAME=VALUE"),
        (["submit", "--wait", "--dry-run"], "nothing to wait for"),
        (["wait", "a", "--timeout", "60"], "such as 90s"),
        (["wait"], "Missing argument"),
        (["cancel"], "Missing argument"),
        (["cancel", "a", "--user", "u1"], "give one or the other"),
        (["cancel", "--array", ""], "'' is no name"),
        (["cancel", "--user", "\udcff"], "is not UTF-8"),
        (["resume", "--state", "running"], "nothing to act on"),
        (["update", "a"], "Nothing to change"),
        (["get", "workloads", "--watch", "--at", "3"], "a pool's present"),
        (["cancel", "a/b", "-n", "c"], "is not in namespace c"),
        (["suspend", "a/b/c"], "'a/b' is no name"),
        (["executor", "--name", "../up"], "is no name"),
    ],
)
def test_a_mistake_is_named_before_any_server_is_asked(tmp_path, arguments, cause):
    result = invoke({"FAIRLOG_HOME": str(tmp_path)}, *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_each_command_says_what_became_of_its_events(system, monkeypatch):
    def said(line, status=0):
        result = invoke(system.env, *line.split())
        assert result.exit_code == status, result.output
        return result.output.rstrip()

    monkeypatch.chdir(system.folder)
    system.send(*one_node(2))
    options = "--cpu 500m --memory 4Gi --gpu 1 --request a/b=1,c=2 --count 2 --max-runtime 1h30m --group g --group h"
    (entry,) = json.loads(said(f"submit -n lab {options} --priority -3 -o json -- ./Train.py -o x"))
    assert entry["event"].pop("name").startswith("train-py-")
    assert entry["event"] == {
        "type": "workload.submitted",
        "pool": "default",
        "actor": "u1",
        "namespace": "lab",
        "user": "u1",
        "groups": ["g", "h"],
        "priority": -3,
        "max_runtime_s": 5400,
        "executor": "local",
        "payload": {"command": ["./Train.py", "-o", "x"], "directory": str(system.folder)},
        "pod_sets": [{"count": 2, "requests": {"cpu": "500m", "memory": 2**32, "gpu": 1, "a/b": 1, "c": 2}}],
    }
    assert "as it names no queue" in said("submit lost -n lab --cpu 1")
    assert "is in no line yet" in said("submit typo --cpu 1 -q mian")
    assert 'no node "n2", so nothing was sent; use one of "n1"' in said("cordon n1 n2", 2)
    assert said("submit a --cpu 1") == "default/a is admitted to team"
    assert said("cordon n1") == "node n1 cordoned"
    assert said("submit b --cpu 1 -q main") == "default/b waits in team; `fairlog explain default/b` says why"
    assert "rejected (already_live)" in said("submit b --cpu 1 -q main", 1)
    assert said("suspend b") == "default/b suspended"
    assert said("resume b") == "default/b resumed, and waits in team"
    assert said("uncordon n1") == "node n1 uncordoned"
    assert system.story("b") == ["admitted: node.uncordoned"]
    first, second = said("cancel nothing lab/lost lab/lost", 1).splitlines()
    assert (first.startswith("fairlog: rejected (not_live)"), second) == (True, "lab/lost cancelled")
