"""Only that the engine's benchmarks still run. Their figures are for `make bench`."""

import subprocess
import sys

from benchmarks.results import Row
from tests.support.commands import ROOT


def test_the_engines_benchmarks_print_one_table():
    names = ["busy", "topology", "yunikorn", "waiting", "tenants", "budgets", "preemption", "unkind"]
    command = [sys.executable, "-m", "benchmarks", "--scale", "0.01", *names]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert len(result.stdout.splitlines()) == 2 + 24


def test_a_row_says_whether_its_ratio_meets_its_target():
    assert [Row("", "", ratio, at_most=2).verdict for ratio in (2, 2.01, None)] == ["met", "missed", ""]
    assert [Row("", "", ratio, at_least=12).verdict for ratio in (12, 11.9)] == ["met", "missed"]
