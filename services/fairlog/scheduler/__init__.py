"""The consumer that turns events into the ledger.

`partition`, `pools` and `ticks` decide, and do no I/O. `session` drives them against a `PartitionLog`, `kafka_log`
is that interface on Kafka, and `service` runs a session for each partition that the group hands this process.
"""
