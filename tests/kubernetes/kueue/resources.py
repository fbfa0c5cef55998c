"""Kueue's resources for the tests, and the way to a cluster's."""

import yaml

from tests.support import eventually

GROUP = "kueue.x-k8s.io"
PLURALS = (
    *("localqueues", "clusterqueues", "cohorts", "resourceflavors", "topologies", "workloadpriorityclasses"),
    *("admissionchecks", "provisioningrequestconfigs"),
)


def resource(kind, name, namespace=None, version="v1beta2", **spec):
    names = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": f"{GROUP}/{version}", "kind": kind, "metadata": names, "spec": spec}


def flavor(name, **spec):
    return resource("ResourceFlavor", name, **spec)


def cluster_queue(name, amount=2, flavors=("spot",), of="cpu", **spec):
    quotas = [{"name": each, "resources": [{"name": of, "nominalQuota": amount}]} for each in flavors]
    groups = [{"coveredResources": [of], "flavors": quotas}]
    return resource("ClusterQueue", name, namespaceSelector={}, resourceGroups=groups, **spec)


def local_queue(namespace, name="main", cluster_queue="team"):
    return resource("LocalQueue", name, namespace, clusterQueue=cluster_queue)


def priority_class(name, value):
    return {
        "apiVersion": f"{GROUP}/v1beta2",
        "kind": "WorkloadPriorityClass",
        "metadata": {"name": name},
        "value": value,
    }


def provisioning(name="stock", **spec):
    """A check and its configuration."""
    parameters = {"apiGroup": GROUP, "kind": "ProvisioningRequestConfig", "name": name}
    return [
        resource("AdmissionCheck", name, controllerName=f"{GROUP}/provisioning-request", parameters=parameters),
        resource("ProvisioningRequestConfig", name, provisioningClassName="queued.example.org", **spec),
    ]


def checked_by(name="stock", *flavors):
    return {"admissionChecksStrategy": {"admissionChecks": [{"name": name, "onFlavors": list(flavors)}]}}


class Resources:
    def __init__(self, admin):
        self._admin = admin

    def path(self, plural, key=None):
        namespace, _, name = (key or "").rpartition("/")
        return "/".join(filter(None, (f"/apis/{GROUP}/v1beta2", namespace and f"namespaces/{namespace}", plural, name)))

    def apply(self, *manifests):
        self._admin.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(manifests))

    def get(self, plural, key):
        return self._admin.get(self.path(plural, key))

    def exists(self, plural, key):
        return self._admin.http.get(self.path(plural, key)).is_success

    def delete(self, plural, key):
        self._admin.delete(self.path(plural, key))

    def await_status(self, plural, key, **expected):
        """A condition is given by its type, and compared by its reason. Return the conditions' messages."""

        def holds():
            found = self.get(plural, key)
            status = found.get("status", {})
            generation = found["metadata"]["generation"]
            conditions = [each for each in status.get("conditions", ()) if each["observedGeneration"] == generation]
            shown = status | {each["type"]: each["reason"] for each in conditions}
            assert {name: shown.get(name) for name in expected} == expected, status
            return {each["type"]: each["message"] for each in conditions} or True

        return eventually(holds, interval_s=0.25)

    def delete_all(self):
        for plural in PLURALS:
            listed = self._admin.http.get(self.path(plural))
            for names in [each["metadata"] for each in listed.json()["items"]] if listed.is_success else ():
                path = self.path(plural, f"{names.get('namespace', '')}/{names['name']}")
                self._admin.patch(path, {"metadata": {"finalizers": None}})
                self._admin.http.delete(path)
