"""Telling each node's executor what to run, and telling the ledger what the nodes' heartbeats add up to.

It runs in the API, or in an executor that has Kafka and Redis. It keeps nothing of its own, so any number may run.
"""
