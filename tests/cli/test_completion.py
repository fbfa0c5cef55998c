import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import environment

PRESS_TAB = """
eval "$(fairlog completion bash)"
compopt() { echo "$2"; }
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_fairlog_completion fairlog
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("su", "submit suspend"),
        ("get work", "workloads"),
        ("submit a b --max", "--max-runtime"),
        ("apply clu", "default"),  # bash's word for its own completion of files
        ("cancel tr", ""),
    ],
)
def test_bash_completes_without_a_server(tmp_path, line, offered):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = environment({"FAIRLOG_HOME": tmp_path, "PATH": path})
    result = subprocess.run(["bash", "-c", PRESS_TAB, "bash", "fairlog", *line.split()], env=env, capture_output=True)
    assert (result.stdout.decode().strip(), result.stderr) == (offered, b"")
