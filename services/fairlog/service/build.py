"""Which build of the engine this process has."""

from importlib.machinery import ExtensionFileLoader
from importlib.util import find_spec


def engine_build() -> str:
    """Either `compiled` or `plain`. The engine is not imported, as that is slow."""
    spec = find_spec("fairlog.engine.pool")
    return "compiled" if spec and isinstance(spec.loader, ExtensionFileLoader) else "plain"
