"""The scheduling rules, one to a file. They read the state and change nothing that a snapshot holds.

A rule that can keep a workload waiting answers with `Blocked`. The pass acts on that, the index files the workload
under it, and `explain` prints it.
"""
