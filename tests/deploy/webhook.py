"""Runs the chart's webhook, with the chart's arguments and certificate, where the API server can reach it."""

import base64
import sys
from contextlib import contextmanager

from fairlog.stack.child import Child
from fairlog.stack.ports import LOOPBACK, free_port
from tests.kubernetes.control_plane import RELEASE, RELEASE_NAMESPACE

NAME = f"{RELEASE}-webhook"


@contextmanager
def running_webhook(plane, values, folder):
    """Yields the bridge's identity."""
    values = values | {"webhook": {"always": True}}
    bridge, admin, port = plane.install_chart(values, is_mutated=False), plane.admin, free_port()
    for name, content in admin.get(f"/api/v1/namespaces/{RELEASE_NAMESPACE}/secrets/{NAME}")["data"].items():
        (folder / name).write_bytes(base64.b64decode(content))
    deployment = admin.get(f"/apis/apps/v1/namespaces/{RELEASE_NAMESPACE}/deployments/{NAME}")
    args = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    for old, new in (("/etc/fairlog/tls", folder), ("0.0.0.0", LOOPBACK), (":9443", f":{port}"), (":9100", ":0")):
        args = [each.replace(old, str(new)) for each in args]
    child = Child("webhook", [sys.executable, "-m", "fairlog", *args], folder / "log")
    child.launch()
    try:
        child.wait_until(lambda: '"ready"' in child.output())
        # No proxy leads to the Service, so it becomes another name for this machine.
        service = f"/api/v1/namespaces/{RELEASE_NAMESPACE}/services"
        admin.delete(f"{service}/{NAME}")
        admin.create(
            service, {"metadata": {"name": NAME}, "spec": {"type": "ExternalName", "externalName": "localhost"}}
        )
        configuration = f"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{NAME}"
        webhooks = admin.get(configuration)["webhooks"]
        for each in webhooks:
            each["clientConfig"]["service"]["port"] = port
        admin.patch(configuration, {"webhooks": webhooks})
        plane.wait_for_policies(validates=True, mutates=True)
        yield bridge
    finally:
        child.kill()
        admin.http.delete(f"/api/v1/namespaces/{RELEASE_NAMESPACE}/services/{NAME}")
        admin.http.delete(f"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{NAME}")
