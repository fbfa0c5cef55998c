import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import ROOT

PROGRAM = """
import sys
from fairlog.engine import pool
from fairlog.explain.explaining import explain
from fairlog.projector.projection import Projection
from fairlog.readmodel.keys import Keys
from fairlog_schemas.codec import encode
from tests.engine.scenarios import FlatScenario, Scenario, SlowVictimScenario

print(pool.__file__, file=sys.stderr)
for seed in range(40):
    scenario = (Scenario, Scenario, FlatScenario, SlowVictimScenario)[seed % 4](seed)
    projection = Projection(Keys("test"))
    for _, entry, line in scenario.play(100):
        projection.take([("default", line, entry.seq)])
        if entry.seq % 7 == 0:
            print(projection.changes().commands)
    projection.restore(0, projection.snapshot())
    projection.expire(scenario.time_ms - 600_000)
    print([writes.commands for writes in projection.everything()])
    restored = projection.pools["default"].pool
    print(line, restored.snapshot())
    print([encode(explain(restored, each, quick=True)) for each in restored.state.by_uid.values()])
"""

# Prints how often each long piece of work enters plain Python, for a small pool and for a large one.
TURNS_PROGRAM = """
import json, sys
from fairlog.engine.pool import Pool
from tests.engine.driver import Driver
from tests.engine.scenarios import record_of

def turns(work, *arguments):
    events = []
    sys.setprofile(lambda frame, event, _: events.append(event))
    work(*arguments)
    sys.setprofile(None)
    return events.count("call")

for size in (100, 1100):
    driver = Driver()
    driver.queue(max_workloads=1)
    for number in range(size):
        driver.submit(f"w{number}", priority=number)
    pool, queue = driver.pool, {"type": "cluster_queue.set", "name": "a"}
    counts = {"snapshot": turns(pool.snapshot), "restore": turns(Pool.restore, pool.snapshot())}
    counts["settings"] = turns(pool.decide, record_of({"type": "pool.set", "eviction_grace_s": 7}), None)
    counts["tries"] = turns(pool.decide, record_of(queue | {"max_workloads": 2}), None)
    counts["admissions"] = turns(pool.decide, record_of(queue), None)
    print(json.dumps(counts))
"""


def run(*arguments, **variables):
    environment = os.environ | variables | {"PYTHONHASHSEED": "0"}  # the order of some writes is that of a set
    result = subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment, capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()[-3000:]
    return result


def make_up(build_folder, *variables):
    """What `make up` says before it would start the stack."""
    command = ["make", "up", "ARGS=--help", f"BUILD={build_folder}", *variables]
    quickly = os.environ | {"MYPYC_OPT_LEVEL": "0", "PYTHONPATH": ""}
    result = subprocess.run(command, cwd=ROOT, env=quickly, capture_output=True, text=True)
    assert (result.returncode, "Usage: fairlog up" in result.stdout) == (0, True), result.stderr
    return result.stderr


@pytest.fixture(scope="module")
def compiled_path(tmp_path_factory):
    said = make_up(folder := tmp_path_factory.mktemp("build"))
    assert "(compiled engine)" in said, said + (folder / "compiled.log").read_text()[-3000:]
    return str(folder / "compiled")


@pytest.mark.parametrize(("variable", "says"), [("CC=no-such-compiler", "needs a C compiler"), ("ENGINE=plain", "")])
def test_make_up_can_do_without_compiling(tmp_path, variable, says):
    said = make_up(tmp_path, variable)
    assert (says in said, "(plain engine)" in said, "takes a few minutes" in said) == (True, True, False)


def test_make_up_runs_plain_python_if_the_build_fails(tmp_path):
    said = make_up(tmp_path, "PIP=false")
    assert ("was not compiled" in said, "(plain engine)" in said) == (True, True)


@pytest.mark.timeout(1800)
def test_make_up_compiles_only_once(compiled_path):
    said = make_up(Path(compiled_path).parent, "CC=no-such-compiler")
    assert ("(compiled engine)" in said, "Compiling" in said) == (True, False)


@pytest.mark.timeout(1800)
def test_the_compiled_engine_writes_the_same_bytes_as_the_plain_one(compiled_path):
    plain, compiled = run("-c", PROGRAM, PYTHONPATH=""), run("-c", PROGRAM, PYTHONPATH=compiled_path)
    assert plain.stderr.strip().endswith(b".py")
    assert compiled.stderr.strip().endswith(b".so")
    assert compiled.stdout == plain.stdout


@pytest.mark.timeout(1800)
def test_long_work_in_the_compiled_engine_leaves_turns_for_the_heartbeat_thread(compiled_path):
    small, large = map(json.loads, run("-c", TURNS_PROGRAM, PYTHONPATH=compiled_path).stdout.splitlines())
    assert [work for work in small if large[work] - small[work] < 900] == []


@pytest.mark.timeout(1800)
def test_the_compiled_engine_passes_the_tests_of_the_rules_and_the_views(compiled_path):
    """It checks types as it runs, so a rare path can fail there alone."""
    rules = [f"tests/engine/test_{name}.py" for name in ("cases", "rejections", "tenancy", "life_cycle")]
    run("-m", "pytest", "-q", "-m", "not live", *rules, "tests/readmodel", PYTHONPATH=compiled_path)
