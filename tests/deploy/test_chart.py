import json
from importlib.metadata import version

import pytest
import yaml

from tests.deploy.charts import EVERYTHING, VALUE_SETS, example, of_kind, pod_specs
from tests.kubernetes.control_plane import CHART, LEAST_VALUES

BETA = "admissionregistration.k8s.io/v1beta1"
STABLE = "admissionregistration.k8s.io/v1"


@pytest.mark.parametrize("name", VALUE_SETS)
def test_the_api_server_takes_the_chart_and_its_pods_at_the_restricted_level(control_plane, chart, name):
    chart.helm(["lint"], VALUE_SETS[name], "--strict")
    namespace = control_plane.namespace(labels={"pod-security.kubernetes.io/enforce": "restricted"})
    options = ("--namespace", namespace, "--api-versions", f"{BETA}/MutatingAdmissionPolicy")
    things = chart.render(VALUE_SETS[name], *options, release="a-release-whose-name-is-as-long-as-helm-allows-it-to")
    for account in of_kind(things, "ServiceAccount"):  # a pod needs it to exist
        control_plane.admin.create(f"/api/v1/namespaces/{namespace}/serviceaccounts", account)
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": service}, "spec": spec}
        for service, spec in pod_specs(things).items()
    ]
    strictly = ("--dry-run=server", "--validate=strict", "--warnings-as-errors", "--server-side")
    result = control_plane.admin.kubectl(
        "apply", "-n", namespace, "-f", "-", *strictly, stdin=yaml.safe_dump_all([*things, *pods])
    )
    assert len(result.stdout.splitlines()) == len(things) + len(pods)
    del pods[0]["spec"]["securityContext"]
    lax = control_plane.admin.http.post(f"/api/v1/namespaces/{namespace}/pods", json=pods[0])
    assert "violates PodSecurity" in lax.text


def test_each_service_gets_only_the_secrets_and_the_token_that_it_needs(chart):
    pods = pod_specs(chart.render(EVERYTHING))

    def secrets(pod):
        named = [
            each["valueFrom"]["secretKeyRef"]["name"]
            for each in pod["containers"][0]["env"] or ()
            if "valueFrom" in each
        ]
        return {*named, *(volume["secret"]["secretName"] for volume in pod["volumes"])} - {"kafka-ca", "kafka-client"}

    assert {name: secrets(pod) for name, pod in pods.items()} == {
        "scheduler": {"kafka-scheduler"},
        "projector": {"kafka-user", "redis", "redis-ca"},
        "api": {"kafka-user", "redis", "redis-ca", "identity", "api-tls"},
        "bridge": {"kafka-user"},
        "webhook": {"fairlog-webhook"},
    }
    assert [name for name, pod in pods.items() if pod["automountServiceAccountToken"]] == ["bridge"]


def test_selectors_find_their_own_pods_and_a_lone_pod_has_no_budget(chart):
    things = chart.render(EVERYTHING)

    def selected(selector):
        templates = [deployment["spec"]["template"] for deployment in of_kind(things, "Deployment")]
        chosen = [each for each in templates if each["metadata"]["labels"].items() >= selector.items()]
        return [each["spec"]["containers"][0]["name"] for each in chosen]

    budgets = [selected(each["spec"]["selector"]["matchLabels"]) for each in of_kind(things, "PodDisruptionBudget")]
    assert sorted(budgets) == [["api"], ["scheduler"], ["webhook"]]
    assert [selected(each["spec"]["selector"]) for each in of_kind(things, "Service")] == [["api"], ["webhook"]]


@pytest.mark.parametrize(("served", "used"), [([], set()), ([BETA], {BETA}), ([BETA, STABLE], {STABLE})])
def test_mutating_policies_are_made_in_the_newest_version_that_the_cluster_serves(chart, served, used):
    things = chart.render(EVERYTHING, *(f"--api-versions={each}/MutatingAdmissionPolicy" for each in served))
    assert {thing["apiVersion"] for thing in things if thing["kind"].startswith("MutatingAdmission")} == used
    assert len(of_kind(things, "MutatingWebhookConfiguration")) == (not used)


def test_the_rules_and_the_dashboard_are_installed_as_they_are_written(chart):
    things = chart.render(EVERYTHING | {"monitoring": {"alerts": True, "dashboard": True, "podMonitor": True}})
    (rule,), (dashboard,), (monitor,) = (
        of_kind(things, kind) for kind in ("PrometheusRule", "ConfigMap", "PodMonitor")
    )
    assert rule["spec"] == yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())
    assert json.loads(dashboard["data"]["fairlog.json"]) == json.loads(
        (CHART / "monitoring/dashboard.json").read_text()
    )
    ports = {port["name"] for pod in pod_specs(things).values() for port in pod["containers"][0]["ports"]}
    assert ports == {endpoint["port"] for endpoint in monitor["spec"]["podMetricsEndpoints"]}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": {}}, "set image.repository"),
        ({"kafka": {}}, "set kafka.bootstrapServers"),
        ({"redis": {}}, "set redis.url"),
        ({"api": {}}, "set api.identitySecret"),
        ({"redis": {"url": "redis://:hunter2@redis.invalid"}}, "use redis.passwordSecret"),
        ({"redis": {"url": "redis://redis.invalid", "caSecret": "ca"}}, "write rediss://"),
        ({"kafka": {"bootstrapServers": "kafka.invalid", "replication": 1}}, "kafka.minIsr is above"),
        ({"kafka": {"bootstrapServers": "kafka.invalid", "saslMechanism": "OAUTHBEARER"}}, "set all three"),
        ({"scheduler": {"replica": 3}}, "'replica' not allowed"),
        ({"bridge": {"replicas": 2}}, "'replicas' not allowed"),
        ({"bridge": {"shadow": "false"}}, "/bridge/shadow"),
        ({"policy": {"requireQueueIn": {"batch": "true"}}}, "'batch' not allowed"),
    ],
)
def test_wrong_values_are_refused_by_name(chart, values, message):
    result = chart.helm(["template"], values, check=False)
    assert result.returncode == 1
    assert message in result.stderr
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize("kueue", [{}, {"resources": True}, {"definitions": True}])
def test_kueues_resources_and_their_definitions_are_each_a_choice(chart, kueue):
    things = chart.render({"bridge": {"enabled": True}, "kueue": kueue})
    assert ("--kueue-resources" in pod_specs(things)["bridge"]["containers"][0]["args"]) == ("resources" in kueue)
    assert len(of_kind(things, "CustomResourceDefinition")) == 8 * ("definitions" in kueue)


def test_the_chart_installs_this_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version("fairlog")


def test_the_values_in_the_manual_are_enough(chart):
    values = example("values")
    assert values.keys() == LEAST_VALUES.keys()
    assert pod_specs(chart.render(values)).keys() == {"scheduler", "projector", "api"}
