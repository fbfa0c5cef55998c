import re

import yaml

from tests.kubernetes.control_plane import CHART, LEAST_VALUES, helm, run_client
from tests.support.commands import ROOT

EVERYTHING = {
    "image": {"repository": "registry.invalid:5000/fairlog", "tag": "1.0", "pullSecrets": ["registry"]},
    "kafka": {
        "bootstrapServers": "a.invalid:9093,b.invalid:9093",
        "topicPrefix": "2024",
        "sessionTimeoutMs": 1_000_000,
        "caSecret": "kafka-ca",
        "certificateSecret": "kafka-client",
        "credentialsSecret": "kafka-user",
        "saslMechanism": "SCRAM-SHA-512",
    },
    "redis": {"url": "rediss://redis.invalid:6380/1", "passwordSecret": "redis", "caSecret": "redis-ca"},
    "scheduler": {
        "replicas": 3,
        "kafka": {"credentialsSecret": "kafka-scheduler"},
        "nodeSelector": {"role": "system"},
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "priorityClassName": "system-cluster-critical",
        "podAnnotations": {"prometheus.io/port": "9100"},
        "extraEnv": [{"name": "TZ", "value": "UTC"}],
    },
    "projector": {"replicas": 1, "extraArgs": ["--keep-ended", "60"]},
    "api": {"identitySecret": "identity", "tlsSecret": "api-tls", "service": {"type": "LoadBalancer", "port": 443}},
    "bridge": {"enabled": True, "pool": "007"},
    "policy": {"trustedUsers": ['o\'brien "ci"'], "requireQueueIn": {"matchLabels": {"batch": "true"}}},
    "monitoring": {"dashboard": True, "labels": {"release": "prometheus"}},
}
MANUAL = (ROOT / "docs/deployment.md").read_text()


def example(name):
    return yaml.safe_load(re.search(rf"example: {name} -->\n```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])


VALUE_SETS = {
    "strimzi": example("strimzi") | {"ipFamily": "IPv6", "api": {"identitySecret": "identity", "oidcCaSecret": "ca"}},
    "least": {},
    "archive": {
        "archive": {
            "location": "s3://logs/fairlog",
            "endpoint": "https://s3.invalid",
            "credentialsSecret": "reader",
            "caSecret": "ca",
        },
        "archiver": {"keySecret": "signing", "credentialsSecret": "writer"},
    },
    "everything": EVERYTHING,
    "shadow": {"bridge": {"enabled": True, "shadow": True}, "api": {"enabled": False}},
}


class Chart:
    """Helm without a cluster: its kubeconfig names none, and these commands ask none."""

    def __init__(self, folder):
        self._kubeconfig = folder / "empty.kubeconfig"
        self._kubeconfig.touch(0o600)

    def helm(self, command, values, *arguments, check=True):
        stdin = yaml.safe_dump(LEAST_VALUES | values)
        return run_client(helm(), self._kubeconfig, *command, CHART, "-f", "-", *arguments, stdin=stdin, check=check)

    def render(self, values, *arguments, release="fairlog"):
        rendered = self.helm(["template", release], values, *arguments).stdout
        return [thing for thing in yaml.safe_load_all(rendered) if thing]


def of_kind(things, kind):
    return [thing for thing in things if thing["kind"] == kind]


def pod_specs(things):
    """By the name of the container."""
    pods = [deployment["spec"]["template"]["spec"] for deployment in of_kind(things, "Deployment")]
    return {pod["containers"][0]["name"]: pod for pod in pods}
