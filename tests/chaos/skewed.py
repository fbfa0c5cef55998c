"""python skewed.py FILE COMMAND...: fairlog, on a clock that is wrong by as many seconds as FILE holds just then."""

import mmap
import sys
import time
from pathlib import Path

with Path(sys.argv.pop(1)).open("r+b") as file:
    error_s = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")
true_ns = time.time_ns
time.time_ns = lambda: true_ns() + error_s[0] * 10**9
time.time = lambda: time.time_ns() / 10**9

from fairlog.cli.main import main  # noqa: E402 - so that every module finds the wrong clock

main(prog_name="fairlog")
