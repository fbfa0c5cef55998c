"""Changes the state as an event or a recorded decision says. No rule is run here."""
