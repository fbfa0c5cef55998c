"""What only a live system can show: that the ledger agrees with the events topic, and Redis with the ledger."""
