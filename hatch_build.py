"""Compiles the engine and its views with mypyc into the wheel, from the same source. `make compiled` turns it on."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

INTERPRETED = {"__init__.py", "saved.py", "threads.py"}
COMPILED = (
    "engine/**/*.py",
    # These read the engine's objects for every entry, which costs more from plain Python once those are compiled.
    "projector/pool_writes.py",
    "projector/projection.py",
    "readmodel/render/*.py",
    "readmodel/viewed.py",
)


class CompileEngine(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = TemporaryDirectory()
        folder = Path(self._scratch.name)
        for package in ("services/fairlog", "schemas/fairlog_schemas"):
            shutil.copytree(Path(self.root, package), folder / Path(package).name)
        found = [path for pattern in COMPILED for path in sorted(folder.glob(f"fairlog/{pattern}"))]
        sources = [path for path in found if path.name not in INTERPRETED]
        arguments = ["--ignore-missing-imports", *(str(path.relative_to(folder)) for path in sources)]
        # Each module has a small extension of its own, and the other cores build those beside the large one.
        (folder / "setup.cfg").write_text(f"[build_ext]\nparallel = {os.cpu_count() or 1}\n")
        subprocess.run([sys.executable, "-m", "mypyc", *arguments], cwd=folder, check=True)
        shutil.rmtree(folder / "build")
        build_data["force_include"].update({str(path): str(path.relative_to(folder)) for path in folder.rglob("*.so")})
        build_data["pure_python"], build_data["infer_tag"] = False, True

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
