"""Kueue's resources in the cluster configure the pool, and are told how they stand. See docs/kueue-resources.md.

`groups` keeps a copy of them and `resources` reads each. `wishes` and `statuses` are pure: they give what to send to
the pool and what to write to the cluster. `following` and `reporting` do that.
"""
