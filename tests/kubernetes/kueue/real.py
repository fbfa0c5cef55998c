"""The real Kueue, with its definitions and webhooks, beside a test's control plane."""

import base64
import os
from pathlib import Path

import httpx
import trustme
import yaml

from fairlog.stack.child import Child
from fairlog.stack.ports import LOOPBACK, free_port

PROGRAM = "FAIRLOG_TEST_KUEUE"
SOURCE = "FAIRLOG_TEST_KUEUE_SOURCE"  # the same version's, for the manifests in it
WEBHOOKS = (
    "mutatingwebhookconfiguration/kueue-mutating-webhook-configuration",
    "validatingwebhookconfiguration/kueue-validating-webhook-configuration",
)
_NAMESPACE = "kueue-system"
_SECRET = "kueue-webhook-server-cert"
_CONVERTED = ("localqueues", "clusterqueues", "cohorts", "workloads", "multikueueclusters")


class Kueue(Child):
    """It queues only Jobs. Otherwise it has the configuration that it ships with, and then the `settings`."""

    def __init__(self, plane, folder, **settings):
        self._plane, self._certificates = plane, folder / "certificates"
        self._components = Path(os.environ[SOURCE], "config/components")
        self._port, self._health = free_port(), f"{LOOPBACK}:{free_port()}"
        self._certificates.mkdir(parents=True)
        config = yaml.safe_load((self._components / "manager/controller_manager_config.yaml").read_text()) | {
            "namespace": _NAMESPACE,
            "health": {"healthProbeBindAddress": self._health},
            "metrics": {"bindAddress": "0"},
            "webhook": {"host": LOOPBACK, "port": self._port, "certDir": str(self._certificates)},
            "leaderElection": {"leaderElect": False},
            "integrations": {"frameworks": ["batch/job"]},
            "featureGates": {"VisibilityOnDemand": False},
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(config | settings))
        options = [f"--config={folder / 'config.yaml'}", f"--kubeconfig={plane.admin.kubeconfig}"]
        super().__init__("kueue", [os.environ[PROGRAM], *options], folder / "kueue.log", env={})

    def launch(self):
        things = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": _NAMESPACE}},
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": _SECRET, "namespace": _NAMESPACE}},
            *self._definitions(),
            *self._webhooks(),
        ]
        options = ("--server-side", "--force-conflicts")
        self._plane.admin.kubectl("apply", *options, "-f", "-", stdin=yaml.dump_all(things, Dumper=yaml.CSafeDumper))
        super().launch()

    def is_ready(self):
        self._mount_certificate()
        try:
            if not httpx.get(f"http://{self._health}/readyz", trust_env=False).is_success:
                return False
        except httpx.TransportError:
            return False
        flavor = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ResourceFlavor", "metadata": {"name": "probe"}}
        flavors = "/apis/kueue.x-k8s.io/v1beta2/resourceflavors"
        return self._plane.admin.http.post(flavors, json=flavor, params={"dryRun": "All"}).is_success

    def _mount_certificate(self):
        """As a kubelet would, but for loopback. Kueue makes the authority, and has the API server trust it."""
        if (self._certificates / "tls.crt").exists():
            return
        if data := self._plane.admin.get(f"/api/v1/namespaces/{_NAMESPACE}/secrets/{_SECRET}").get("data"):
            authority = trustme.CA.from_pem(*(base64.b64decode(data[name]) for name in ("ca.crt", "ca.key")))
            issued = authority.issue_cert(LOOPBACK)
            issued.private_key_pem.write_to_path(self._certificates / "tls.key")
            issued.cert_chain_pems[0].write_to_path(self._certificates / "tls.crt")

    def _at(self, path):
        return {"url": f"https://{LOOPBACK}:{self._port}{path}"}

    def _definitions(self):
        for path in sorted(self._components.glob("crd/bases/*.yaml")):
            definition = yaml.load(path.read_text(), yaml.CSafeLoader)
            if definition["spec"]["names"]["plural"] in _CONVERTED:
                webhook = {"clientConfig": self._at("/convert"), "conversionReviewVersions": ["v1"]}
                definition["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
            yield definition

    def _webhooks(self):
        for each in yaml.safe_load_all((self._components / "webhook/manifests.yaml").read_text()):
            each["metadata"]["name"] = f"kueue-{each['metadata']['name']}"
            each["webhooks"] = [
                hook | {"clientConfig": self._at(hook["clientConfig"]["service"]["path"])}
                for hook in each["webhooks"]
                if hook["rules"][0]["apiGroups"][0] in ("batch", "kueue.x-k8s.io")
            ]
            yield each
