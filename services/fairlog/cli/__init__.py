"""The `fairlog` command. It only wires the other packages together."""
