"""The HTTP API: events in, views and the ledger out, and the dashboard's files."""
