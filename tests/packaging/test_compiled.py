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
from fairlog_schemas.codec import encode
from tests.engine.scenarios import FlatScenario, Scenario

print(pool.__file__, file=sys.stderr)
for seed in range(40):
    scenario, follower = (Scenario if seed % 4 else FlatScenario)(seed), pool.Pool("default", track_changes=True)
    for _, _, line in scenario.play(100):
        follower.apply(line)
    restored = pool.Pool.restore(follower.snapshot())
    print(line, restored.snapshot())
    print([encode(explain(restored, each, quick=True)) for each in restored.state.by_uid.values()])
"""


def run(*arguments, **variables):
    result = subprocess.run([sys.executable, *arguments], cwd=ROOT, env=os.environ | variables, capture_output=True)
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
