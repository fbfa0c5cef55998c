"""Jobs as users write them, and the patches with which the bridge starts and stops them."""

import copy

import pytest

from tests.kubernetes.control_plane import RefusedError

QUEUE = "fairlog.io/queue"
KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
ALICE = {"fairlog.io/user": "alice", "fairlog.io/groups": "research,vision"}
BOB = {"fairlog.io/user": "bob", "fairlog.io/groups": "research"}
GATE = {"name": "fairlog.io/placement"}
POD = {
    "restartPolicy": "Never",
    "containers": [{"name": "main", "image": "train"}],
    "tolerations": [{"key": "gpu", "operator": "Exists"}],
}


def manifest(name="train", label=QUEUE, annotations=None, **spec):
    metadata = {"name": name, "labels": {label: "main"} if label else {}, "annotations": annotations or {}}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {key: value for key, value in metadata.items() if value},
        "spec": {"template": {"spec": copy.deepcopy(POD)}, **spec},
    }


def cron_manifest(job):
    template = {
        "metadata": {key: value for key, value in job["metadata"].items() if key != "name"},
        "spec": job["spec"],
    }
    spec = {"schedule": "* * * * *", "suspend": True, "jobTemplate": template}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": spec}


def admission(**pod):
    tolerations = [*POD["tolerations"], {"key": "spot", "operator": "Exists"}]
    template = {"spec": {"nodeSelector": {"flavor": "spot"}, "tolerations": tolerations, **pod}}
    return {
        "metadata": {"annotations": {"fairlog.io/admission": "1"}},
        "spec": {"suspend": False, "template": template},
    }


def marks(thing):
    """Its fairlog.io/ annotations."""
    return {key: value for key, value in thing["metadata"].get("annotations", {}).items() if "fairlog.io/" in key}


def refused(message):
    return pytest.raises(RefusedError, match=message)


class Paths:
    def __init__(self, namespace):
        self.namespace = namespace
        self.jobs = f"/apis/batch/v1/namespaces/{namespace}/jobs"
        self.job = f"{self.jobs}/train"
        self.cron_jobs = f"/apis/batch/v1/namespaces/{namespace}/cronjobs"
        self.cron_job = f"{self.cron_jobs}/nightly"
        self.pods = f"/api/v1/namespaces/{namespace}/pods"
