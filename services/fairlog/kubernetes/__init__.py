"""The bridge: jobs and nodes become events, and decisions start and stop jobs. See docs/kubernetes.md.

`cluster` and `pool` keep a copy of each side. `managing` (for what can be suspended), `gating` (for pods at a gate) and
`shadowing` are pure: from the `Facts` about one job they give the next `Step`, which is one write. `bridge` carries it
out, waits until the copies show it, and asks again.
Nothing else is remembered, so a restart is no special case.
"""
