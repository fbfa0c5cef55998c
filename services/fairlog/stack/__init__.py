"""Kafka, Redis and the services as processes on one machine, for `fairlog up` and for tests."""
