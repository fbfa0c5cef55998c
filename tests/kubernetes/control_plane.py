"""A real Kubernetes control plane on loopback. It has no scheduler and no kubelet, so no pod ever runs."""

import os
import secrets
import ssl
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx
import trustme
import yaml

from fairlog.stack import programs
from fairlog.stack.child import Child
from fairlog.stack.ports import LOOPBACK, free_port

CHART = Path(__file__).parents[2] / "deploy/helm/fairlog"
KUBERNETES_VERSION = "1.34.3"
RELEASE = "fairlog"
RELEASE_NAMESPACE = "fairlog-system"
LEAST_VALUES = {
    "image": {"repository": "registry.invalid/fairlog"},
    "kafka": {"bootstrapServers": "kafka.invalid:9092"},
    "redis": {"url": "redis://redis.invalid"},
    "api": {"identitySecret": "identity"},
}
GROUPS_BY_USER = {"admin": ["system:masters"], "alice": ["research", "vision"], "bob": ["research"], "carol": []}
CONTROLLERS = (
    "clusterrole-aggregation-controller",
    "cronjob-controller",
    "deployment-controller",
    "garbage-collector-controller",
    "job-controller",
    "namespace-controller",
    "pod-garbage-collector-controller",
    "replicaset-controller",
    "serviceaccount-controller",
    "statefulset-controller",
    "ttl-after-finished-controller",
)


def _program(package, name):
    return programs.from_conda_forge(package, f"bin/{name}", "a conda client on the PATH")


def etcd():
    return _program("etcd", "etcd")


def kubernetes_server(name="kube-apiserver"):
    return _program(f"kubernetes-server={KUBERNETES_VERSION}", name)


def kubectl():
    return _program(f"kubernetes-client={KUBERNETES_VERSION}", "kubectl")


def helm():
    return _program("kubernetes-helm=4.2.0", "helm")


PROGRAMS = (etcd, kubernetes_server, kubectl, helm)


def run_client(program, kubeconfig, *arguments, check=True, stdin=""):
    """Run helm or kubectl with no settings but `kubeconfig`, so that it can reach no other cluster."""
    command = [str(program), "--kubeconfig", str(kubeconfig), *map(str, arguments)]
    env = {"HOME": str(kubeconfig.parent), "PATH": os.environ["PATH"]}
    result = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, timeout=400)
    assert not check or result.returncode == 0, f"{program.name} {arguments} failed: {result.stderr}"
    return result


@dataclass(frozen=True)
class Identity:
    """One user's or service account's ways to the API server."""

    name: str
    token: str
    kubeconfig: Path
    http: httpx.Client

    def kubectl(self, *arguments, **options):
        return run_client(kubectl(), self.kubeconfig, *arguments, **options)

    def helm(self, *arguments, **options):
        return run_client(helm(), self.kubeconfig, *arguments, **options)

    def get(self, path, **query):
        return _body(self.http.get(path, params=query))

    def create(self, path, body):
        return _body(self.http.post(path, json=body))

    def patch(self, path, merge_patch):
        headers = {"Content-Type": "application/merge-patch+json"}
        return _body(self.http.patch(path, json=merge_patch, headers=headers))

    def delete(self, path, **query):
        return _body(self.http.delete(path, params={"propagationPolicy": "Background"} | query))


class RefusedError(AssertionError):
    """The API server said no."""


def _body(response):
    if response.is_error:
        raise RefusedError(f"{response.status_code}: {response.json()['message']}")
    return response.json()


class ControlPlane:
    """A context manager. `api_server` and `controller_manager` are Child processes, which a test may restart."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.ca_file = folder / "ca.pem"
        self._port = free_port()
        self.url = f"https://{LOOPBACK}:{self._port}"
        self._exits = ExitStack()
        self._installed = None  # the values of the release
        self._write_certificates()
        tokens = self._write_tokens()
        self.users = {name: self._identity(name, token) for name, token in tokens.items()}
        self.admin = self.users.pop("admin")
        etcd_url = f"http://{LOOPBACK}:{free_port()}"
        self.etcd = self._etcd(etcd_url)
        self.api_server = self._api_server(etcd_url)
        self.controller_manager = self._controller_manager()

    def __enter__(self):
        try:
            for child in (self.etcd, self.api_server):
                self._launch(child)
            self.api_server.wait_until(self.is_ready)
            self._launch(self.controller_manager)
            self.controller_manager.wait_until(lambda: self._has_default_account("default"))
        except BaseException:
            self._exits.close()
            raise
        return self

    def __exit__(self, *_):
        self._exits.close()

    def is_ready(self):
        try:
            return self.admin.http.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def namespace(self, name=None, labels=None):
        """Make a namespace in which every one of `users` has the `edit` role, and return its name."""
        name = name or f"team-{secrets.token_hex(4)}"
        self.admin.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels or {}}})
        binding = {
            "metadata": {"name": "users"},
            "roleRef": {"kind": "ClusterRole", "name": "edit"},
            "subjects": [{"kind": "User", "name": user} for user in self.users],
        }
        self.admin.create(f"/apis/rbac.authorization.k8s.io/v1/namespaces/{name}/rolebindings", binding)
        jobs = f"/apis/batch/v1/namespaces/{name}/jobs"
        self.controller_manager.wait_until(
            lambda: self._has_default_account(name) and self.users["alice"].http.get(jobs).is_success
        )
        return name

    def service_account(self, namespace, name):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        token = self.admin.create(path, {"spec": {"expirationSeconds": 86_400}})["status"]["token"]
        return self._identity(f"system:serviceaccount:{namespace}:{name}", token)

    def install_chart(self, values=None, is_mutated=True):
        """Install or upgrade the one release, and return the bridge's identity. Its Deployments make no pods."""
        values = LEAST_VALUES | (values or {})
        values["bridge"] = {"enabled": True} | values.get("bridge", {})
        self.admin.http.post("/api/v1/namespaces", json={"metadata": {"name": RELEASE_NAMESPACE}})
        quotas, no_pods = f"/api/v1/namespaces/{RELEASE_NAMESPACE}/resourcequotas", {"pods": "0"}
        self.admin.http.post(quotas, json={"metadata": {"name": "no-pods"}, "spec": {"hard": no_pods}})
        self.admin.patch(f"{quotas}/no-pods/status", {"status": {"hard": no_pods, "used": no_pods}})
        release = (RELEASE, CHART, "--namespace", RELEASE_NAMESPACE)
        options = ("--disable-openapi-validation", "--force-conflicts")  # an earlier test may have edited its objects
        if (written := yaml.safe_dump(values)) != self._installed or not is_mutated:  # an upgrade takes seconds
            self.admin.helm("upgrade", "--install", *release, *options, "-f", "-", stdin=written)
            self._installed = written
        validates = values["bridge"]["enabled"] and not values["bridge"].get("shadow")
        self.wait_for_policies(validates, validates and is_mutated and values.get("policy", {}).get("mutating", True))
        return self.service_account(RELEASE_NAMESPACE, f"{RELEASE}-bridge")

    def wait_for_policies(self, validates, mutates):
        """The API server loads them a moment after they are stored."""
        jobs = f"/apis/batch/v1/namespaces/{RELEASE_NAMESPACE}/jobs"
        pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}

        def try_job(**metadata):
            job = {"metadata": {"name": "probe", **metadata}, "spec": {"template": {"spec": pod}}}
            return self.admin.http.post(jobs, json=job, params={"dryRun": "All"})

        def are_loaded():
            queued = try_job(labels={"fairlog.io/queue": "main"}).json()
            is_refused = try_job(finalizers=["fairlog.io/probe"]).is_error
            return (is_refused, queued.get("spec", {}).get("suspend", False)) == (validates, mutates)

        self.api_server.wait_until(are_loaded, timeout_s=120)

    def _has_default_account(self, namespace):
        return self.admin.http.get(f"/api/v1/namespaces/{namespace}/serviceaccounts/default").is_success

    def _launch(self, child):
        child.launch()
        self._exits.callback(child.kill)

    def _write_certificates(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        trustme.CA().private_key_pem.write_to_path(self.folder / "accounts.key")

    def _write_tokens(self):
        tokens = {name: secrets.token_hex(16) for name in GROUPS_BY_USER}
        lines = [
            f'{tokens[name]},{name},{name},"{",".join(groups)}"' if groups else f"{tokens[name]},{name},{name}"
            for name, groups in GROUPS_BY_USER.items()
        ]
        (self.folder / "tokens.csv").write_text("\n".join(lines))
        return tokens

    def _identity(self, name, token):
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority": str(self.ca_file)}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        path = self.folder / f"{name.replace(':', '-')}.kubeconfig"
        path.write_text(yaml.safe_dump(config))
        path.chmod(0o600)
        trust = ssl.create_default_context(cafile=self.ca_file)
        headers = {"Authorization": f"Bearer {token}"}
        http = httpx.Client(base_url=self.url, verify=trust, headers=headers, trust_env=False, timeout=60)
        self._exits.callback(http.close)
        return Identity(name, token, path, http)

    def _child(self, program, options):
        arguments = [f"--{name}={value}" for name, value in options.items()]
        return Child(program.name, [str(program), *arguments], self.folder / f"{program.name}.log", env={})

    def _etcd(self, url):
        peer_url = f"http://{LOOPBACK}:{free_port()}"
        options = {
            "data-dir": self.folder / "etcd",
            "listen-client-urls": url,
            "advertise-client-urls": url,
            "listen-peer-urls": peer_url,
            "initial-advertise-peer-urls": peer_url,
            "initial-cluster": f"default={peer_url}",
            "unsafe-no-fsync": "true",
        }
        return self._child(etcd(), options)

    def _api_server(self, etcd_url):
        options = {
            "etcd-servers": etcd_url,
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "endpoint-reconciler-type": "none",  # it refuses a loopback address
            "secure-port": self._port,
            "tls-cert-file": self.folder / "server.pem",
            "tls-private-key-file": self.folder / "server.pem",
            "token-auth-file": self.folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": self.url,
            "service-account-key-file": self.folder / "accounts.key",
            "service-account-signing-key-file": self.folder / "accounts.key",
            "service-cluster-ip-range": "10.0.0.0/24",
            "feature-gates": "MutatingAdmissionPolicy=true",
            "runtime-config": "admissionregistration.k8s.io/v1beta1=true",
        }
        return self._child(kubernetes_server(), options)

    def _controller_manager(self):
        options = {
            "kubeconfig": self.admin.kubeconfig,
            "controllers": ",".join(CONTROLLERS),
            "use-service-account-credentials": "true",  # as in real clusters, where policies tell controllers apart
            "leader-elect": "false",
            "bind-address": LOOPBACK,
            "secure-port": 0,
            "kube-api-qps": 2000,
            "kube-api-burst": 4000,
        }
        return self._child(kubernetes_server("kube-controller-manager"), options)
