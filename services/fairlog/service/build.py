"""Which build of the engine this process has."""

from importlib.machinery import ExtensionFileLoader, PathFinder
from pathlib import Path

import fairlog


def engine_build() -> str:
    """Either `compiled` or `plain`. The engine is not imported, as that is slow."""
    spec = PathFinder.find_spec("pool", [str(Path(folder, "engine")) for folder in fairlog.__path__])
    return "compiled" if spec and isinstance(spec.loader, ExtensionFileLoader) else "plain"
