"""Answers admission checks with the autoscaler's ProvisioningRequests. See docs/kueue-resources.md.

`steps` is pure: from the pool and the `requests` that exist, it gives what to make, delete and answer. `controller`
does that. All that must outlast a restart, such as the number of a try, is in the requests themselves.
"""
