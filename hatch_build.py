"""Compiles the engine and its views with mypyc into the wheel, from the same source. `make compiled` turns it on."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from mypyc.build import mypycify
from setuptools import setup
from setuptools.command.build_ext import build_ext

INTERPRETED = {"__init__.py", "saved.py", "threads.py"}
COMPILED = (
    "engine/**/*.py",
    # These read the engine's objects for every entry, which costs more from plain Python once those are compiled.
    "projector/pool_writes.py",
    "projector/projection.py",
    "readmodel/render/*.py",
    "readmodel/viewed.py",
)


class _OnAllCores(build_ext):
    """setuptools runs extensions side by side, but not one extension's files, and nearly all the code is in one."""

    def build_extensions(self) -> None:
        compile_in_turn, self.parallel = self.compiler.compile, os.cpu_count()

        def compile_at_once(sources: list[str], **options: Any) -> list[str]:
            return [each for (each,) in threads.map(lambda source: compile_in_turn([source], **options), sources)]

        self.compiler.compile = compile_at_once
        with ThreadPoolExecutor(self.parallel) as threads:
            super().build_extensions()


class CompileEngine(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = TemporaryDirectory()
        folder = Path(self._scratch.name)
        for package in ("services/fairlog", "schemas/fairlog_schemas"):
            shutil.copytree(Path(self.root, package), folder / Path(package).name)
        found = [path for pattern in COMPILED for path in sorted(folder.glob(f"fairlog/{pattern}"))]
        sources = [path for path in found if path.name not in INTERPRETED]
        with chdir(folder):
            arguments = ["--ignore-missing-imports", *(str(path.relative_to(folder)) for path in sources)]
            level = os.environ.get("MYPYC_OPT_LEVEL", "3")
            extensions = mypycify(arguments, multi_file=True, opt_level=level, debug_level="0")
            setup(ext_modules=extensions, cmdclass={"build_ext": _OnAllCores}, script_args=["build_ext", "--inplace"])
        shutil.rmtree(folder / "build")
        build_data["force_include"].update({str(path): str(path.relative_to(folder)) for path in folder.rglob("*.so")})
        build_data["pure_python"], build_data["infer_tag"] = False, True

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
