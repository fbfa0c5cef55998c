"""Questions about the past: is the ledger right, what happened, and who used what. Nothing here prints."""
