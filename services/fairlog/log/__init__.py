"""Kafka: the topics, publishing events, reading the ledger, sharing partitions and keeping snapshots."""
