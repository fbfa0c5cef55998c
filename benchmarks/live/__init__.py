"""Benchmarks of the services, as processes, on a real Kafka broker and a real Redis."""
