"""What executors say outside the ledger: that they live, what they run, and its output. Redis keeps it."""
