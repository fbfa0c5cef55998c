"""The service that copies the ledger to the archive, and the two things that rest on it: trims and erasure."""
