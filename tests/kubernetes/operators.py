"""Stands in for the controllers of custom kinds, and for kubelets. It acts only when a test calls it."""

import copy
from contextlib import suppress

from tests.kubernetes import kinds
from tests.kubernetes.control_plane import RELEASE_NAMESPACE, RefusedError
from tests.kubernetes.kinds import KUBEFLOW, made, path
from tests.support import eventually

_SUSPENDED = {"RayJob": {"jobDeploymentStatus": "Suspended"}, "RayCluster": {"state": "suspended"}}
_SUSPENDED["AppWrapper"] = {"phase": "Suspended"}
_RUNNING = {"conditions": [], "jobDeploymentStatus": "Running", "state": "ready", "phase": "Running"}
_DONE = {"RayJob": {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}, "AppWrapper": {"phase": "Succeeded"}}
_DONE_CONDITIONS = {"JobSet": "Completed", "TrainJob": "Complete"} | dict.fromkeys(KUBEFLOW, "Succeeded")
# A Job with a failure policy replaces a pod only once it has ended, and backs off from that time.
_LONG_AGO = {"terminated": {"exitCode": 143, "finishedAt": "2020-01-01T00:00:00Z"}}
_EVICTED = {"phase": "Failed", "containerStatuses": [{"name": "main", "state": _LONG_AGO}]}


def operator_account(plane):
    """As a real operator's, it is outside the namespaces in which it works."""
    plane.admin.http.post(
        f"/api/v1/namespaces/{RELEASE_NAMESPACE}/serviceaccounts", json={"metadata": {"name": "operator"}}
    )
    subject = {"kind": "ServiceAccount", "name": "operator", "namespace": RELEASE_NAMESPACE}
    binding = {"metadata": {"name": "operator"}, "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}}
    plane.admin.http.post(
        "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", json=binding | {"subjects": [subject]}
    )
    return plane.service_account(RELEASE_NAMESPACE, "operator")


def _labelled(template, labels):
    names = template.get("metadata", {})
    return template | {"metadata": names | {"labels": names.get("labels", {}) | labels}}


def _pod(name, template, labels):
    return {"apiVersion": "v1", "kind": "Pod", "spec": template["spec"]} | {
        "metadata": _labelled(template, labels)["metadata"] | {"name": name}
    }


def _job_set(job, name, spec):
    for each in spec["replicatedJobs"]:
        for index in range(each.get("replicas", 1)):
            place = {"jobset-name": name, "replicatedjob-name": each["name"], "job-index": str(index)}
            own = each["template"]["spec"]
            pods = _labelled(own["template"], {f"jobset.sigs.k8s.io/{key}": value for key, value in place.items()})
            yield made("Job", f"{name}-{each['name']}-{index}", own | {"template": pods}, {})


def _kubeflow(job, name, spec):
    for role, each in spec[f"{KUBEFLOW[job['kind']]}ReplicaSpecs"].items():
        for index in range(each.get("replicas", 1)):
            place = {"job-name": name, "replica-type": role.lower(), "replica-index": str(index)}
            labels = {f"training.kubeflow.org/{key}": value for key, value in place.items()}
            yield _pod(f"{name}-{role.lower()}-{index}", each["template"], labels)


def _train_job(job, name, spec):
    (node,) = kinds.runtime("")["spec"]["template"]["spec"]["replicatedJobs"]
    pods = node["template"]["spec"]["template"]
    for patch in spec.get("runtimePatches", ()):
        (patched,) = patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
        pods["spec"] |= patched["template"]["spec"]["template"]["spec"]
    node["template"]["spec"] = kinds.indexed(spec["trainer"]["numNodes"], pods)
    yield made("JobSet", name, {"replicatedJobs": [node]}, {})


def _ray_cluster(job, name, spec):
    yield _pod(f"{name}-head", spec["headGroupSpec"]["template"], {"ray.io/cluster": name, "ray.io/node-type": "head"})
    for group in spec["workerGroupSpecs"]:
        labels = {"ray.io/cluster": name, "ray.io/node-type": "worker", "ray.io/group": group["groupName"]}
        yield from (_pod(f"{name}-worker-{n}", group["template"], labels) for n in range(group["replicas"]))


def _ray_job(job, name, spec):
    """KubeRay copies the job's labels and annotations to its cluster."""
    names = job["metadata"]
    yield made("RayCluster", f"{name}-x7k2p", spec["rayClusterSpec"], names["labels"], annotations=names["annotations"])
    yield made("Job", name, {"template": spec.get("submitterPodTemplate") or kinds.template("500m")}, {})


def _app_wrapper(job, name, spec):
    for component in copy.deepcopy(spec["components"]):
        (info,), own = component["podSetInfos"], component["template"]["spec"]
        pods = _labelled(own["template"], info.pop("labels") | {"workload.codeflare.dev/appwrapper": name})
        own["template"] = pods | {"spec": pods["spec"] | info}
        yield component["template"]


def _leader_worker_set(job, name, spec):
    for index in range(spec["replicas"]):
        for number, role in enumerate(("leader", "worker")):
            place = {"name": name, "group-index": str(index), "worker-index": str(number)}
            labels = {f"leaderworkerset.sigs.k8s.io/{key}": value for key, value in place.items()}
            pods = _labelled(spec["leaderWorkerTemplate"][f"{role}Template"], labels)
            yield made(
                "StatefulSet", f"{name}-{index}-{role}", {"selector": {"matchLabels": labels}, "template": pods}, {}
            )


_CHILDREN = {"TrainJob": _train_job, "RayJob": _ray_job, "JobSet": _job_set, "RayCluster": _ray_cluster}
_CHILDREN |= {"AppWrapper": _app_wrapper, "LeaderWorkerSet": _leader_worker_set} | dict.fromkeys(KUBEFLOW, _kubeflow)


def is_suspended(job):
    return bool(job["spec"].get("runPolicy", job["spec"]).get("suspend"))


class Operators:
    """`unready` and `slow` hold prefixes of the names of pods that never get ready, or never stop."""

    def __init__(self, world, played=()):
        self.unready, self.slow = (), ()
        self._world, self._played = world, played
        self._account = operator_account(world.plane)
        self._children = {}  # the paths of those that each job has, by its uid
        self._finished = set()

    def until(self, holds):
        def check():
            self.act()
            return holds()

        return eventually(check, interval_s=0.5, timeout_s=180)

    def act(self):
        for kind in self._played:
            for job in self._account.get(path(kind, self._world.namespace))["items"]:
                with suppress(RefusedError):  # the next round sees why
                    self._reconcile(job)
        for pod in self._account.get(self._world.pods_path)["items"]:
            with suppress(RefusedError):
                self._play_its_kubelet(pod, pod["metadata"]["name"])

    def finish(self, job):
        kind, name = job["kind"], job["metadata"]["name"]
        self._finished.add((kind, name))
        self._report(job, _DONE.get(kind) or {"conditions": [{"type": _DONE_CONDITIONS[kind], "status": "True"}]})

    def _play_its_kubelet(self, pod, name):
        if "deletionTimestamp" in pod["metadata"]:
            if not name.startswith(self.slow):
                if any(each["type"] == "DisruptionTarget" for each in pod["status"].get("conditions", ())):
                    self._account.patch(f"{self._world.pods_path}/{name}/status", {"status": _EVICTED})
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
                self._account.http.request("DELETE", f"{self._world.pods_path}/{name}", json=options)
        elif "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending":
            self._world.report(pod, "Running", is_ready=not name.startswith(self.unready))

    def _reconcile(self, job):
        kind, name, uid = job["kind"], job["metadata"]["name"], job["metadata"]["uid"]
        is_finished = (kind, name) in self._finished
        if is_finished or is_suspended(job):
            for child in self._children.pop(uid, ()):
                self._account.delete(child)
            status = _SUSPENDED.get(kind) or {"conditions": [{"type": "Suspended", "status": "True"}]}
            if not is_finished and not status.items() <= job.get("status", {}).items():
                self._report(job, status)
        elif uid not in self._children:
            owner = {"apiVersion": job["apiVersion"], "kind": kind, "name": name, "uid": uid, "controller": True}
            self._report(job, _RUNNING)
            for child in _CHILDREN[kind](job, name, job["spec"]):
                at = path(child["kind"], self._world.namespace)
                child["metadata"] = child["metadata"] | {"ownerReferences": [owner]}
                answer = self._account.http.post(at, json=child)
                assert answer.is_success, answer.text
                self._children.setdefault(uid, []).append(f"{at}/{child['metadata']['name']}")

    def _report(self, job, status):
        self._account.patch(
            f"{path(job['kind'], self._world.namespace, job['metadata']['name'])}/status", {"status": status}
        )


PLAYED = tuple(_CHILDREN)
