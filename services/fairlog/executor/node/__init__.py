"""A node's executor: it registers its machine, and runs the pods that the scheduler places there. It needs Linux."""
