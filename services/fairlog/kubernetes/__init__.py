"""The bridge: Jobs and nodes become events, and decisions resume and suspend Jobs. See docs/kubernetes.md.

`cluster` and `pool` keep a copy of each side. `managing` and `shadowing` are pure: from the `Facts` about one name they
give the next `Step`, which is one write. `bridge` carries it out, waits until the copies show it, and asks again.
Nothing else is remembered, so a restart is no special case.
"""
