import subprocess
import sys
from pathlib import Path

import pytest

from fairlog.stack.programs import MissingProgramError
from tests.support.commands import ROOT, environment
from tests.support.servers import require

RELEASE = "5e22a1b"


def archive():
    made = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, "services", "schemas"], capture_output=True)
    if made.returncode:
        raise MissingProgramError(f"this checkout lacks commit {RELEASE}; run `git fetch --unshallow`")
    return made.stdout


@pytest.fixture
def released(tmp_path):
    """The variables with which Python runs the release in place of today's code."""
    (folder := tmp_path / "release").mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=require(archive)[0], check=True)
    env = {"PYTHONPATH": f"{folder}/services:{folder}/schemas"}
    code = "import fairlog, fairlog_schemas; print(fairlog.__file__, fairlog_schemas.__file__)"
    paths = subprocess.check_output([sys.executable, "-c", code], env=environment(env), text=True).split()
    assert all(Path(path).is_relative_to(folder) for path in paths)
    return env
