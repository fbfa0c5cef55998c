import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fairlog.stack import programs
from tests.support.commands import environment
from tests.support.servers import require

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


def test_zsh_completes_an_option(tmp_path):
    (zsh,) = require(lambda: shutil.which("zsh") or programs.from_conda_forge("zsh", "bin/zsh", "`apt install zsh`"))
    press_tab = """
    autoload -U compinit && compinit -u -D
    eval "$(fairlog completion zsh)"
    _describe() { print -l -- ${(P)3} }
    words=(fairlog logs train --fo) CURRENT=4
    $_comps[fairlog]
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = environment({"FAIRLOG_HOME": tmp_path, "PATH": path})
    result = subprocess.run([zsh, "-f", "-c", press_tab], env=env, capture_output=True, text=True)
    assert (result.stdout.partition(":")[0], result.stderr) == ("--follow", "")
