"""A pool of GPUs, in which the worked examples of the rules pages are played."""

from fairlog.engine.rules import admission
from tests.engine.driver import Driver


def gpus(nominal, flavor="a100", **limits):
    return [{"flavor": flavor, "resources": {"gpu": {"nominal": nominal, **limits}}}]


class Example(Driver):
    def gpu_nodes(self, labels=None, **sizes):
        for name, size in sizes.items():
            self.do("node.set", name, capacity={"gpu": size}, labels=labels or {})

    def job(self, name, gpu, pods=1, queue="a", topology=None, **fields):
        pod_set = {"count": pods, "requests": {"gpu": gpu}, "topology": topology}
        return self.do("workload.submitted", name, queue=queue, pod_sets=[pod_set], **fields)

    def nodes_of(self, name):
        """Empty while it waits."""
        admitted = self.admissions.get(f"default/{name}")
        return list(admitted["pod_sets"][0]["nodes"]) if admitted else []

    def most_for(self, queue, **fields):
        """The most GPUs with which a job would start now. One that is too large is left waiting."""
        most = 0
        while "admitted" in self.job("probe", most + 1, queue=queue, **fields):
            self.do("workload.finished", "probe")
            most += 1
        return most

    def height_of(self, name):
        state = self.pool.state
        waiting = state.workloads[f"default/{name}"]
        return admission.nominate(state, waiting, waiting.queued_in).height
