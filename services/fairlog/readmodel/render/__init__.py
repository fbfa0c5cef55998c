"""From an engine's state to views. A view depends on that state alone, never on the way it was reached."""
