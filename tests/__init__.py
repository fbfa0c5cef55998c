"""A regular package, or the one named `tests` that Canaille installs would be imported in its place."""
