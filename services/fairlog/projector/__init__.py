"""The service that turns the ledger into the view in Redis."""
