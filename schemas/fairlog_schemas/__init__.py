"""fairlog's wire contract: events, decisions and ledger entries. It needs msgspec and nothing else."""
