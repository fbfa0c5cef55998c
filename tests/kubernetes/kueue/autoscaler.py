"""A stand-in for the cluster's autoscaler: the definition of ProvisioningRequests, and their status."""

from tests.support import eventually

GROUP = "autoscaling.x-k8s.io"
_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_PARAMETERS = {"type": "object", "additionalProperties": {"type": "string", "maxLength": 255}}
_SCHEMA = _OPEN | {"properties": {"spec": _OPEN | {"properties": {"parameters": _PARAMETERS}}}}
_VERSION = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
_DEFINITION = {
    "metadata": {"name": f"provisioningrequests.{GROUP}"},
    "spec": {
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"kind": "ProvisioningRequest", "plural": "provisioningrequests"},
        "versions": [_VERSION | {"schema": {"openAPIV3Schema": _SCHEMA}}],
    },
}


class Autoscaler:
    def __init__(self, admin, namespace):
        self._admin = admin
        self._requests = f"/apis/{GROUP}/v1/namespaces/{namespace}/provisioningrequests"
        self._templates = f"/api/v1/namespaces/{namespace}/podtemplates"

    def install(self):
        self._admin.create(_DEFINITIONS, _DEFINITION)

    def uninstall(self):
        self._admin.http.delete(f"{_DEFINITIONS}/{_DEFINITION['metadata']['name']}")

    def requests(self):
        return self._admin.get(self._requests)["items"]

    def templates(self):
        return {
            each["metadata"]["name"]: each["template"]["spec"] for each in self._admin.get(self._templates)["items"]
        }

    def next_request(self):
        """The one that has no answer yet, and the spec of its pods."""
        (request,) = eventually(lambda: [each for each in self.requests() if "status" not in each], interval_s=0.25)
        return request, self.templates()[request["spec"]["podSets"][0]["podTemplateRef"]["name"]]

    def answer(self, request, kind, message="", **details):
        condition = {"type": kind, "status": "True", "reason": kind, "message": message}
        status = {"conditions": [condition | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}
        path = f"{self._requests}/{request['metadata']['name']}/status"
        self._admin.patch(path, {"status": status | {"provisioningClassDetails": details}})
