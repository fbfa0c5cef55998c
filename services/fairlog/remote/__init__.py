"""fairlog through its HTTP API, for a CLI that has FAIRLOG_URL and no access to Kafka or Redis."""
