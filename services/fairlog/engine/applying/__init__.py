"""Changes the state as an event or a recorded decision says. Nothing here decides."""
