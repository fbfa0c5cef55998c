"""Sound inputs for the fuzzer to start from."""

import textwrap

from tests.formats import test_kubernetes, test_kueue, test_yunikorn
from tests.formats.support import job, manifest
from tests.fuzz.kafka_bytes import batch_seeds

_EVENTS = [
    '{"type":"workload.submitted","pool":"p","id":"e","name":"w","user":null,"priority":1,"payload":{"a":[1.5,"b"]},'
    '"tags":{"a":"b"},"pod_sets":[{"count":2,"requests":{"cpu":0.5,"memory":"1Gi"},"tolerations":[{"key":"k"}]}]}',
    '{"type":"batch","events":[{"type":"pool.set","nodes":true,"eviction_grace_s":1},{"type":"cluster_queue.set",'
    '"name":"q","weight":2,"quotas":[{"flavor":"f","resources":{"cpu":{"nominal":1,"lending_limit":"1"}}}]}]}',
    '{"type":"placement.set","rules":[{"name":"user","create":true,"parent":{"name":"fixed","value":"a"}}]}',
    '{"type":"node.set","name":"a","name":"b","capacity":{"cpu":1,"cpu":2},"time":"2026-01-05T09:00:00Z"}',
]
_WORKLOAD = manifest(
    "Workload",
    f"{{queueName: q, priority: 1, active: false, podSets: [{{name: main, count: 2, {test_kueue.PODS}}}]}}",
    more="status: {admission: {clusterQueue: c, podSetAssignments: [{count: 2, flavors: {cpu: f}}]}}",
)
_CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\ndata:\n  queues.yaml: |\n"

SEEDS = {
    "batches": batch_seeds(),
    "parts": ["\n1/2\n2/2\n", "3/3\n1/3\n2/3\n3/3\n1/1"],
    "record": _EVENTS,
    "quantity": ["500m", "1.5Gi", "+1e-3", "9223372036854775807"],
    "time": ["2026-01-05T09:00:00.123+01:00", "0001-01-01T00:00:00-00:01", "9998-12-31T23:59:59Z"],
    "files": [
        "\n".join(_EVENTS),
        f"[{_EVENTS[0]},\n{_EVENTS[1]}]",
        f"- &a {_EVENTS[2]}\n- {{<<: *a, id: !!str 1}}",
        textwrap.dedent(test_kueue.CLUSTER_QUEUE),
        test_kubernetes.NODE + _WORKLOAD,
        job(f"initContainers: [{test_kubernetes.SIDECAR}], tolerations: [{{key: k}}]", "parallelism: 2"),
        "--- {apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Namespace, metadata: {name: n}}]}",
        test_yunikorn.QUEUES,
        _CONFIG_MAP + "    " + test_yunikorn.ruled("{name: fixed, value: c, parent: {name: fixed, value: p}}"),
    ],
}
