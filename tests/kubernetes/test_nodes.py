"""Pods get their nodes in rank order, and a node's trouble moves only the pods that were on it."""

from tests.kubernetes import kinds
from tests.kubernetes.manifests import SPOT, SPOT_TAINT, container, queues
from tests.kubernetes.operators import Operators

PODSET = "kueue.x-k8s.io/podset-"
IGNORES_DRAINS = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}


def racks(world, count, cpu):
    """Neighbours by name are in different racks."""
    world.install()
    for number in range(1, count + 1):
        world.add_node(f"n{number}", cpu, rack=f"r{number % 2}")
    topology = {"type": "topology.set", "name": "net", "levels": ["rack"]}
    world.send(topology, *queues(world.namespace, cpu=100, nodes=True), SPOT | {"topology": "net"})


def nodes_by_rank(world, prefix):
    pods = [each for each in world.passed_pods() if each["metadata"]["name"].startswith(prefix)]
    ready = [
        each for each in pods if each["status"]["phase"] == "Running" and "deletionTimestamp" not in each["metadata"]
    ]
    return [each["spec"]["nodeName"] for each in sorted(ready, key=lambda each: each["metadata"]["name"])]


def drain(world, node, name):
    """What `fairlog drain` sends. The command itself needs a projector."""
    displaced = {"type": "workload.displaced", "namespace": world.namespace, "name": name, "nodes": [node]}
    world.send({"type": "node.cordoned", "name": node}, displaced)


def evict(world, node):
    for pod in (each for each in world.passed_pods() if each["spec"].get("nodeName") == node):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}}
        world.admin.create(f"{world.pods_path}/{pod['metadata']['name']}/eviction", eviction)


def test_slices_get_racks_in_rank_order_a_job_takes_the_pods_that_fit_and_one_rack_is_cleared(world):
    racks(world, 6, cpu=1)
    kinds.define(world.plane, ["JobSet"])
    world.start_bridge()
    operators = Operators(world, ["JobSet"])
    sliced = kinds.template(annotations={f"{PODSET}slice-required-topology": "rack", f"{PODSET}slice-size": "2"})
    world.make(kinds.job_set("sliced", jobs=2, pods=2, pod_template=sliced))
    operators.until(lambda: world.events("workload.started", "sliced"))
    (admitted,) = (one for entry in world.ledger() for one in entry["decisions"] if one["type"] == "admitted")
    nodes = nodes_by_rank(world, "sliced")
    assert nodes == list(admitted["pod_sets"][0]["nodes"])
    assert [int(name[1]) % 2 for name in nodes] in ([0, 0, 1, 1], [1, 1, 0, 0])

    least = {"kueue.x-k8s.io/job-min-parallelism": "1"}
    world.make(kinds.made("Job", "some", kinds.indexed(5), annotations=least))
    operators.until(lambda: world.events("workload.started", "some"))
    assert (world.job("some")["spec"]["parallelism"], len(world.pods("some"))) == (2, 2)

    in_a_rack = kinds.indexed(3, kinds.template(annotations={f"{PODSET}required-topology": "rack"}))
    world.make(kinds.made("Job", "whole", in_a_rack, kinds.QUEUED | {"kueue.x-k8s.io/priority-class": "urgent"}))
    operators.until(lambda: world.events("workload.started", "whole"))
    assert len({int(name[1]) % 2 for name in nodes_by_rank(world, "whole")}) == 1
    operators.until(lambda: len(world.events("workload.started", "some")) == 2)
    assert len(world.pods("some")) == world.job("some")["spec"]["parallelism"] <= 3
    assert world.rejections() == []


def test_drains_a_taint_and_failed_nodes_move_only_their_pods_and_fail_no_job(world):
    racks(world, 6, cpu=1)
    world.start_bridge()
    operators = Operators(world)
    world.make(kinds.made("Job", "long", kinds.indexed(3) | {"backoffLimit": 1000, "podFailurePolicy": IGNORES_DRAINS}))
    operators.until(lambda: world.events("workload.started", "long"))
    (steady,) = (
        each["metadata"]["uid"] for each in world.pods("long") if each["metadata"]["name"].startswith("long-2")
    )

    def await_move(*lost):
        operators.until(lambda: len(now := nodes_by_rank(world, "long")) == 3 and not {*lost} & {*now})

    def change(node, **spec):
        world.admin.patch(f"/api/v1/nodes/{node}", {"spec": spec})

    for _ in range(5):
        change(node := nodes_by_rank(world, "long")[0], unschedulable=True)
        evict(world, node)
        await_move(node)
        change(node, unschedulable=None)
    change(node := nodes_by_rank(world, "long")[0], taints=[SPOT_TAINT, {"key": "xid", "effect": "NoSchedule"}])
    evict(world, node)
    await_move(node)
    change(node, taints=[SPOT_TAINT])
    drain(world, node := nodes_by_rank(world, "long")[0], "long")
    await_move(node)

    world.bridge.kill()
    silent, deleted = nodes_by_rank(world, "long")[:2]
    world.report_node(silent, "Unknown")
    world.admin.delete(f"/api/v1/nodes/{deleted}")
    for node in (silent, deleted):
        evict(world, node)
    world.start_bridge()
    await_move(silent, deleted)
    assert world.story("long") == ["admitted", *["moved"] * 9]
    assert steady in [each["metadata"]["uid"] for each in world.pods("long")]
    assert "failed" not in world.job("long")["status"]


def test_a_job_that_no_pod_may_fail_in_is_moved_by_a_restart_within_its_attempt(world):
    racks(world, 2, cpu=1)
    world.start_bridge()
    operators = Operators(world)
    world.create("brittle", backoffLimit=0)
    (node,) = operators.until(lambda: nodes_by_rank(world, "brittle"))
    drain(world, node, "brittle")
    operators.until(lambda: nodes_by_rank(world, "brittle") not in ([], [node]))
    assert (world.story("brittle"), world.resumptions("brittle")) == (["admitted", "moved"], [1, 1])
    assert "failed" not in world.job("brittle")["status"]


def test_what_kueue_placed_by_topology_is_adopted_and_its_next_pod_passes_kueues_gate(world):
    world.install(shadow=True)
    world.add_node("n1", 8)
    gate, operators = {"name": "kueue.x-k8s.io/topology"}, Operators(world)
    placed = kinds.template(annotations={f"{PODSET}unconstrained-topology": "true"})
    placed["spec"] |= {"schedulingGates": [gate], "tolerations": [SPOT_TAINT], "nodeSelector": {"kind": "spot"}}
    world.make(kinds.made("Job", "placed", kinds.indexed(2, placed)))
    for pod in operators.until(lambda: len(pods := world.pods("placed")) == 2 and pods):
        world.admin.patch(f"{world.pods_path}/{pod['metadata']['name']}", {"spec": {"schedulingGates": None}})
    notebook = kinds.pod("notebook")
    notebook["metadata"]["finalizers"], notebook["spec"]["tolerations"] = ["kueue.x-k8s.io/managed"], [SPOT_TAINT]
    world.make(notebook)
    operators.until(lambda: len(nodes_by_rank(world, "")) == 3)
    world.install()
    world.send(*queues(world.namespace, cpu=8, nodes=True))
    world.start_bridge()
    first = world.pods("placed")[0]["metadata"]["name"]
    world.admin.delete(f"{world.pods_path}/{first}")
    operators.until(lambda: len(nodes_by_rank(world, "placed")) == 2 and len(world.pods("placed")) == 2)
    assert world.story("placed") == world.story("notebook") == ["admitted adopted"]
    world.user.delete(f"{world.pods_path}/notebook")
    operators.until(lambda: world.admin.http.get(f"{world.pods_path}/notebook").status_code == 404)


def test_a_nodes_devices_are_seen_and_a_claim_for_whole_ones_is_charged_by_their_class(world):
    world.install()
    world.add_node("n1", 8)
    api, gpus = "/apis/resource.k8s.io/v1", f"{world.namespace}.example.org"
    selector = {"cel": {"expression": f"device.driver == '{gpus}' && device.attributes['{gpus}'].type == 'gpu'"}}
    world.admin.create(f"{api}/deviceclasses", {"metadata": {"name": gpus}, "spec": {"selectors": [selector]}})
    devices = [{"name": f"d{n}", "attributes": {"type": {"string": "gpu" if n else "nic"}}} for n in range(4)]
    pool = {"name": "n1", "generation": 1, "resourceSliceCount": 1}
    offer = {"driver": gpus, "nodeName": "n1", "pool": pool, "devices": devices}
    world.admin.create(f"{api}/resourceslices", {"metadata": {"name": gpus}, "spec": offer})
    for name, asked in (("two", {"count": 2}), ("all", {"allocationMode": "All"})):
        spec = {"spec": {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": gpus} | asked}]}}}
        world.admin.create(
            f"{api}/namespaces/{world.namespace}/resourceclaimtemplates", {"metadata": {"name": name}, "spec": spec}
        )
    *configuration, queue, local = queues(world.namespace, cpu=8, nodes=True)
    queue["quotas"][0]["resources"][gpus] = {"nominal": 8}
    world.send(*configuration, queue, local)
    world.start_bridge()
    assert world.events("node.set", "n1")[0]["capacity"].items() >= {gpus: 3, "pods": 110}.items()

    def claiming(name, template):
        claims = [{"name": "gpu", "resourceClaimTemplateName": template}]
        world.create(name, pod={"resourceClaims": claims, "containers": [container(claims=[{"name": "gpu"}])]})

    claiming("first", "two")
    world.await_status("first", "admitted: ")
    claiming("second", "two")
    claiming("greedy", "all")
    assert gpus in world.await_status("second", "waiting: ")
    assert "a claim for all devices" in world.await_status("greedy", "refused: ")
    assert world.events("workload.submitted", "first")[0]["pod_sets"][0]["requests"] == {gpus: 2}
    world.admin.delete(f"{api}/resourceslices/{gpus}")
