"""A job of each kind, and the least definition that makes the API server store it."""

from fairlog.formats.kubernetes.kinds import KINDS
from tests.kubernetes.manifests import container
from tests.support import eventually

QUEUED = {"kueue.x-k8s.io/queue-name": "main"}
TRAINER = "trainer.kubeflow.org/v1alpha1"
CUSTOM = {name: kind.api_version for name, kind in KINDS.items() if "." in kind.group}
CUSTOM |= {"ClusterTrainingRuntime": TRAINER, "PipelineRun": "tekton.dev/v1"}
VERSIONS = {name: kind.api_version for name, kind in KINDS.items()} | CUSTOM
KUBEFLOW = {"PyTorchJob": "pytorch", "TFJob": "tf", "XGBoostJob": "xgb", "PaddleJob": "paddle", "JAXJob": "jax"}
KUBEFLOW["MPIJob"] = "mpi"


def path(kind, namespace=None, name=None):
    root = "/api/v1" if kind == "Pod" else f"/apis/{VERSIONS[kind]}"
    return "/".join(filter(None, (root, namespace and f"namespaces/{namespace}", f"{kind.lower()}s", name)))


def define(plane, kinds=CUSTOM):
    """Return once the admission policies can read them. Those that exist stay as they are."""
    for kind in kinds:
        group, version = CUSTOM[kind].split("/")
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
        spec = {"group": group, "names": {"kind": kind, "plural": f"{kind.lower()}s"}, "versions": [served]}
        spec["scope"] = "Cluster" if kind.startswith("Cluster") else "Namespaced"
        definition = {"metadata": {"name": f"{kind.lower()}s.{group}"}, "spec": spec}
        plane.admin.http.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json=definition)
    await_definitions(plane, kinds)


def await_definitions(plane, kinds):
    groups = sorted({version.partition("/")[0] for version in CUSTOM.values()})
    labels = {"rbac.authorization.k8s.io/aggregate-to-edit": "true"}
    rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]
    role = {"metadata": {"name": "edit-jobs", "labels": labels}, "rules": rules}
    plane.admin.http.post("/apis/rbac.authorization.k8s.io/v1/clusterroles", json=role)

    def is_served(kind):
        at = path(kind, None if kind.startswith("Cluster") else "default")
        probe = made(kind, "probe", {}, {})
        return plane.admin.http.post(at, json=probe, params={"dryRun": "All"}).status_code not in (404, 503)

    for kind in kinds:
        eventually(lambda: is_served(kind), interval_s=0.5)  # noqa: B023


def made(kind, name, spec, labels=QUEUED, **metadata):
    names = {"name": name, "labels": labels, **metadata}
    return {"apiVersion": VERSIONS[kind], "kind": kind, "metadata": names, "spec": spec}


def template(cpu=1, name="main", restart="Never", **metadata):
    spec = {"containers": [container(name, requests={"cpu": str(cpu)})], "restartPolicy": restart}
    return {"metadata": metadata, "spec": spec} if metadata else {"spec": spec}


def indexed(pods, pod_template=None):
    shape = {"parallelism": pods, "completions": pods, "completionMode": "Indexed"}
    return shape | {"template": pod_template or template()}


def job_set(name, jobs=2, pods=1, pod_template=None, **spec):
    replicated = {"name": "workers", "replicas": jobs, "template": {"spec": indexed(pods, pod_template) | spec}}
    return made("JobSet", name, {"replicatedJobs": [replicated]})


def ray_cluster():
    workers = {"groupName": "small", "replicas": 1, "minReplicas": 1, "maxReplicas": 1, "template": template()}
    return {"headGroupSpec": {"template": template()}, "workerGroupSpecs": [workers]}


def ray_job(name):
    return made(
        "RayJob", name, {"entrypoint": "true", "shutdownAfterJobFinishes": True, "rayClusterSpec": ray_cluster()}
    )


def serving(kind, name, replicas, **more):
    pods = template(restart="Always", labels={"app": name})
    return made(kind, name, {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": pods} | more)


def pod(name, cpu=1, group=None, size=2):
    if group is None:
        return made("Pod", name, template(cpu)["spec"])
    labels, total = {"kueue.x-k8s.io/pod-group-name": group}, {"kueue.x-k8s.io/pod-group-total-count": str(size)}
    return made("Pod", name, template(cpu)["spec"], QUEUED | labels, annotations=total)


def runtime(name):
    step = {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}
    node = {"name": "node", "template": {"metadata": step, "spec": {"template": template(name="node")}}}
    return made("ClusterTrainingRuntime", name, {"template": {"spec": {"replicatedJobs": [node]}}}, {})


def suspended_kinds(runtime_name):
    """Each with the number of its pods."""
    roles = {"Launcher": {"template": template()}, "Worker": {"replicas": 1, "template": template()}}
    wrapped = made("Job", "wrapped", indexed(1), {})
    return [
        (made("Job", "job", indexed(1)), 1),
        (job_set("jobset"), 2),
        *((made(kind, kind.lower(), {f"{key}ReplicaSpecs": roles}), 2) for kind, key in KUBEFLOW.items()),
        (made("TrainJob", "trainjob", {"runtimeRef": {"name": runtime_name}, "trainer": {"numNodes": 2}}), 2),
        (made("RayCluster", "raycluster", ray_cluster()), 2),
        (ray_job("rayjob"), 3),
        (made("AppWrapper", "appwrapper", {"components": [{"template": wrapped}]}), 1),
    ]


def leader_worker_set(name, replicas=2):
    pods = template(restart="Always")
    group = {"size": 2, "leaderTemplate": pods, "workerTemplate": pods}
    return made("LeaderWorkerSet", name, {"replicas": replicas, "leaderWorkerTemplate": group})
