"""No container is run. Each one's arguments, variables and files are given to a process of the real CLI."""

import importlib
import json
import ssl
from collections import defaultdict
from contextlib import suppress

import click
import httpx
import psutil
import pytest
import trustme
from prometheus_client import REGISTRY
from prometheus_client.metrics import MetricWrapperBase
from prometheus_client.parser import text_string_to_metric_families

from fairlog.archive.statements import make_keys
from fairlog.cli.main import main
from fairlog.settings import Settings
from fairlog.stack.ports import LOOPBACK, free_port
from tests.deploy.charts import EVERYTHING, VALUE_SETS, pod_specs
from tests.deploy.monitoring import queries, unknown_names
from tests.support import eventually

TOKEN = "a-token-for-this-test"
FROM_KUBE_STATE_METRICS = {"kube_deployment_status_replicas_unavailable": {"namespace", "deployment"}}
EVENTS = [
    {"type": "flavor.set", "name": "spot"},
    {
        "type": "cluster_queue.set",
        "name": "research",
        "quotas": [{"flavor": "spot", "resources": {"cpu": {"nominal": 4}}}],
    },
    {"type": "local_queue.set", "name": "main", "cluster_queue": "research"},
    {"type": "budget.set", "name": "grant", "cluster_queue": "research", "hours": {"cpu": 100}},
    {"type": "workload.submitted", "name": "train", "queue": "main", "pod_sets": [{"requests": {"cpu": 1}}]},
]


class Container:
    """Does the kubelet's part: it mounts secrets below `root` and fills in variables. It listens on loopback."""

    def __init__(self, pod, root, secret_files):
        (self.spec,) = pod["containers"]
        (declared,) = self.spec["ports"]
        self.port = free_port()
        volumes = {volume["name"]: volume["secret"] for volume in pod.get("volumes", [])}
        for mount in self.spec.get("volumeMounts", []):
            folder = root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            for item in volumes[mount["name"]]["items"]:
                (folder / item["path"]).write_bytes(secret_files[item["key"]])

        is_ipv6 = any("::" in word for word in self.spec["args"])
        any_host, own_host, self._host = ("::", "::1", "[::1]") if is_ipv6 else ("0.0.0.0", LOOPBACK, LOOPBACK)

        def local(text):
            return text.replace("/etc/", f"{root}/etc/").replace(any_host, own_host)

        def value(variable):
            return local(variable.get("value") or "{name}/{key}".format(**variable["valueFrom"]["secretKeyRef"]))

        assert any(any_host in word for word in self.spec["args"]), "the kubelet could not reach it"
        self.args = [local(word.replace(str(declared["containerPort"]), str(self.port))) for word in self.spec["args"]]
        self.args = [word.replace(":9443", ":0") for word in self.args]
        self.env = {variable["name"]: value(variable) for variable in self.spec["env"] or ()}
        self._trust = ssl.create_default_context(cadata=secret_files["ca.crt"].decode())

    def request(self, path, method="GET", **options):
        url = f"{self.spec['readinessProbe']['httpGet']['scheme'].lower()}://{self._host}:{self.port}{path}"
        return httpx.request(method, url, verify=self._trust, trust_env=False, timeout=30, **options)

    def passes(self, probe):
        try:
            return self.request(self.spec[probe]["httpGet"]["path"], headers={"Host": "10.1.2.3"}).is_success
        except httpx.TransportError:
            return False


@pytest.fixture
def containers(chart, tmp_path):
    authority = trustme.CA()
    leaf = authority.issue_cert(LOOPBACK, "::1")
    identity = {"tokens": [{"user": "ana", "token": TOKEN}], "admins": {"users": ["ana"]}}
    make_keys(tmp_path / "key.pem", tmp_path / "key.pub")
    files = {
        "ca.crt": authority.cert_pem.bytes(),
        "tls.crt": leaf.cert_chain_pems[0].bytes(),
        "tls.key": leaf.private_key_pem.bytes(),
        "key.pem": (tmp_path / "key.pem").read_bytes(),
        "user.crt": b"of a KafkaUser",
        "user.key": b"its key",
        "identity.yaml": json.dumps(identity).encode(),
    }
    return lambda values: {
        name: Container(pod, tmp_path / name, files) for name, pod in pod_specs(chart.render(values)).items()
    }


def parsed(container):
    command, *arguments = container.args
    return main.get_command(click.Context(main), command).make_context(command, arguments).params


@pytest.mark.parametrize("name", VALUE_SETS)
def test_every_option_and_variable_is_one_that_fairlog_reads(containers, name):
    class Watched(dict):
        def get(self, key, default=None):
            return self.pop(key, default)

    for service, container in containers(VALUE_SETS[name]).items():
        options, unread = parsed(container), Watched(container.env)
        assert service == "webhook" or Settings.from_environment(unread).kafka
        assert not [variable for variable in unread if variable.startswith("FAIRLOG_")]
        assert service != "bridge" or options["shadow"] == (name == "shadow")


def test_values_reach_the_services_unchanged(containers):
    made = containers(EVERYTHING)
    settings = Settings.from_environment(made["api"].env)
    assert (settings.topic_prefix, settings.session_timeout_ms, settings.replication) == ("2024", 1_000_000, 3)
    assert (settings.kafka_tls, settings.kafka_sasl_mechanism) == (True, "SCRAM-SHA-512")
    assert (settings.kafka_password, settings.redis_password) == ("kafka-user/password", "redis/password")
    assert (parsed(made["bridge"])["pool"], parsed(made["projector"])["keep_ended_s"]) == ("007", 60)


def test_the_secrets_of_strimzi_and_the_logins_of_sentinel_and_oauth_reach_the_services(containers):
    values = VALUE_SETS["strimzi"] | {"scheduler": {"kafka": {"certificateSecret": "tls-user", "username": "own"}}}
    made = containers(values | {"redis": values["redis"] | {"username": "007"}})
    api, scheduler = (Settings.from_environment(made[name].env) for name in ("api", "scheduler"))
    assert (api.kafka_username, api.kafka_password, scheduler.kafka_username) == ("fairlog", "fairlog/password", "own")
    assert (scheduler.kafka_cert_file.read_text(), scheduler.kafka_key_file.read_text()) == (
        "of a KafkaUser",
        "its key",
    )
    assert (api.redis_username, api.redis_sentinel_password) == ("007", "redis/password")
    assert "BEGIN CERTIFICATE" in parsed(made["api"])["oidc_ca"].read_text()

    oauth = {"saslMechanism": "OAUTHBEARER", "tokenUrl": "https://login.invalid/token", "tokenScope": "kafka"}
    settings = Settings.from_environment(containers({"kafka": values["kafka"] | oauth})["api"].env)
    assert (settings.kafka_token_url, settings.kafka_token_scope) == (oauth["tokenUrl"], "kafka")


def exported_labels(pages):
    """By series name. A counter that has counted nothing has no series yet, so its labels come from its definition."""
    for service in ("scheduler", "kubernetes"):
        importlib.import_module(f"fairlog.{service}.metrics")
    defined = {
        each._name: each._labelnames for each in REGISTRY._collector_to_names if isinstance(each, MetricWrapperBase)
    }
    labels = defaultdict(set)
    for family in (family for page in pages for family in text_string_to_metric_families(page)):
        for sample in family.samples:
            labels[sample.name] |= sample.labels.keys()
        if family.type == "counter" and not family.samples:
            labels[f"{family.name}_total"] |= set(defined[family.name])
    return dict(labels)


@pytest.mark.parametrize("family", ["IPv4", "IPv6"])
def test_the_services_pass_their_probes_export_what_is_watched_and_stop_in_time(
    containers, control_plane, stack_env, bucket_env, spawn, family
):
    if family == "IPv6" and not any(each.address == "::1" for some in psutil.net_if_addrs().values() for each in some):
        pytest.skip("NOT TESTED: this machine's loopback has no IPv6 address")
    kafka = {"bootstrapServers": stack_env["FAIRLOG_KAFKA"], "topicPrefix": stack_env["FAIRLOG_TOPIC_PREFIX"]}
    made = containers(
        {
            "ipFamily": family,
            "kafka": kafka | {"partitions": 2, "replication": 1, "minIsr": 1},
            "redis": {"url": stack_env["FAIRLOG_REDIS"]},
            "archive": {"location": bucket_env["FAIRLOG_ARCHIVE"]},
            "archiver": {"keySecret": "signing"},
            "api": {"identitySecret": "identity", "tlsSecret": "tls"},
            "bridge": {"enabled": True, "extraArgs": ["--kubeconfig", str(control_plane.install_chart().kubeconfig)]},
        }
    )
    spawn.settings = bucket_env  # so that they have only the bucket's login, and what the chart gives them
    children = [spawn(*container.args, env=container.env) for container in made.values()]
    for child, container in zip(children, made.values(), strict=True):
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            child.wait_until(lambda: container.passes(probe), timeout_s=90)  # noqa: B023

    answer = made["api"].request("/v1/events", "POST", json=EVENTS, headers={"Authorization": f"Bearer {TOKEN}"})
    assert [item["status"] for item in answer.json()["items"]] == [200] * len(EVENTS), answer.text

    def watched_but_not_exported():
        labels = exported_labels(each.request("/metrics").text for each in made.values()) | FROM_KUBE_STATE_METRICS
        return {query: names for query, read in queries() if (names := unknown_names(query, read, labels))}

    with suppress(AssertionError):  # the next line says what is missing
        eventually(lambda: not watched_but_not_exported(), timeout_s=20, interval_s=1)
    assert watched_but_not_exported() == {}
    assert [child.stop(grace_s=25) for child in children] == [0] * len(children)
