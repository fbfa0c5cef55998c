"""The `fairlog` command. It only wires the other packages together."""

import atexit
import gc

# Set here, before the first library is imported. Imports and the engine make many objects and few cycles.
gc.set_threshold(100_000)
atexit.register(gc.freeze)  # or the interpreter would search all of them for cycles on its way out
