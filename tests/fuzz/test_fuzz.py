import platform
import subprocess
import sys

import pytest

from tests.support.commands import ROOT

RUNS = {"record": 8000, "quantity": 10_000, "time": 10_000, "files": 1500, "batches": 2000, "parts": 3000}

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="atheris is installed only on Linux for x86-64"
)


@pytest.mark.parametrize("target", RUNS)
def test_a_short_run_of_the_fuzzer_finds_no_fault(target, tmp_path):
    command = [sys.executable, "-m", "tests.fuzz.targets", target, tmp_path, "-seed=1", f"-runs={RUNS[target]}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    assert f"Done {RUNS[target]} runs" in result.stderr
