"""A small example cluster. Its files are those of `examples/`, here so that they ship in the wheel."""
