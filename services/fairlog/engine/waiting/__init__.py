"""Where waiting work is kept, so that an event costs what it touches and not what waits.

The simple model: after each event, try every waiting workload in order. Each shortcut skips only tries that must fail.

1. Workloads that the scheduler cannot tell apart are *twins*. Only the first is tried.
2. Twins that fail go on a *shelf* for what is in their way: a limit, a cap, a flavor's quota or nodes. A shelf gives
   up only those whose need fits the room that is there now.
3. A shelf waits at a *gate* on the shared thing that it needs. A release opens the gates on its path, and a gate gives
   up its shelves best first, until the room is gone.
4. Twins that fail for no such plain reason are tried again after every change in their tree or on the nodes.

None of this is stored, and none of it changes an outcome: the tests compare it with trying everything.
"""
