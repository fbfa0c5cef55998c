"""What every long-running service shares: logs, signals, back-off, health and metrics."""
