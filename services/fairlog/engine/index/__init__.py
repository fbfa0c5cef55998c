"""What makes the pass fast: an event costs what it touches, and not what waits.

`cycle.PlainPass` tries every waiting workload after every change. Each shortcut here skips only tries that must fail.

1. Workloads that the rules cannot tell apart form an *equivalence class*. Only its first is tried.
2. A class that fails is filed in a *blocked set* for each `Blocked` that the rules gave, and sleeps until one of their
   wake keys is signalled. For most reasons that is all: the class is then tried again.
3. For the usual shortages a set also knows what each class needs, and gives up only those that fit what is free now.
4. Sets of many queues that need the same quota or nodes stand in one *wait list*, by the best that each could
   nominate. Queues are asked in that order, until none could beat the best head so far.

None of this is stored. It is built at a pool's first pass, and then follows the state's journal.
"""
