import os
import subprocess
import sys
import zipfile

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
        projection.apply([("default", line, entry.seq)])
        if entry.seq % 7 == 0:
            print(projection.changes().commands)
    projection = Projection.restore(Keys("test"), 0, projection.snapshot())
    projection.expire(scenario.time_ms - 600_000)
    print([writes.commands for writes in projection.everything()])
    restored = projection.pools["default"].pool
    print(line, restored.snapshot())
    print([encode(explain(restored, each, quick=True)) for each in restored.state.by_uid.values()])
"""


def run(*arguments, **variables):
    environment = os.environ | variables | {"PYTHONHASHSEED": "0"}  # the order of some writes is that of a set
    result = subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment, capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()[-3000:]
    return result


@pytest.mark.timeout(1800)
def test_the_compiled_engine_writes_the_same_bytes_as_the_plain_one(tmp_path):
    quickly = {"HATCH_BUILD_HOOK_ENABLE_CUSTOM": "true", "MYPYC_OPT_LEVEL": "0", "MYPYC_DEBUG_LEVEL": "0"}
    run("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, **quickly)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "compiled")
    plain, compiled = run("-c", PROGRAM, PYTHONPATH=""), run("-c", PROGRAM, PYTHONPATH=str(tmp_path / "compiled"))
    assert plain.stderr.strip().endswith(b".py")
    assert compiled.stderr.strip().endswith(b".so")
    assert compiled.stdout == plain.stdout
