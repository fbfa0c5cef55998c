"""The real JobSet controller and KubeRay operator. docs/development.md says how to name them."""

import base64
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from fairlog.stack.child import Child
from fairlog.stack.ports import LOOPBACK, free_port
from tests.kubernetes import kinds
from tests.kubernetes.kinds import path
from tests.kubernetes.manifests import queues
from tests.kubernetes.operators import Operators, operator_account
from tests.kubernetes.test_jobs import PREEMPTED, SUCCEEDED

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations"


@pytest.fixture
def operate(world):
    """Installs the definitions in the folder that VARIABLE_CRDS names, and starts the program that VARIABLE names."""
    children = []

    def start(variable, defined, *options, **env):
        world.admin.kubectl("create", "--validate=false", "-f", os.environ[f"{variable}_CRDS"])
        kinds.await_definitions(world.plane, defined)
        program, kubeconfig = Path(os.environ[variable]), operator_account(world.plane).kubeconfig
        command = [str(program), f"--kubeconfig={kubeconfig}", "--health-probe-bind-address=0", *options]
        children.append(child := Child(program.name, command, world.folder / f"{program.name}.log", env=env))
        child.launch()
        child.wait_until(lambda: "Starting workers" in child.output(), timeout_s=300)

    world.install()
    yield start
    for kind in ("mutating", "validating"):
        world.admin.http.delete(f"{WEBHOOKS.format(kind)}/jobset")
    for child in children:
        child.kill()


def through_a_preemption(world, job, pod_count):
    """It is held, admitted, preempted and resumed, and the bridge is killed at each turn."""
    for name in ("n1", "n2"):
        world.add_node(name, 2)
    *configuration, queue, local = queues(world.namespace, cpu=4, nodes=True)
    queue["quotas"][0]["resources"]["memory"] = {"nominal": "8Gi"}
    world.send(*configuration, queue | {"stop_policy": "Hold"}, local)
    world.start_bridge()
    kubelets, name = Operators(world), job["metadata"]["name"]
    own = path(job["kind"], world.namespace, name)
    world.make(job)
    kubelets.until(lambda: world.events("workload.submitted", name))
    assert world.passed_pods() == []

    def after_a_kill(event, holds):
        world.send(event)
        world.bridge.kill()
        world.launch_bridge()
        kubelets.until(holds)

    def has_started(times):
        return len(world.events("workload.started", name)) == times

    after_a_kill(queue, lambda: has_started(1))
    assert [pod["spec"]["nodeSelector"] for pod in world.passed_pods()] == [{"kind": "spot"}] * pod_count
    intruder = {"namespace": world.namespace, "name": "intruder"}
    asked = {"queue": "main", "priority": 9, "pod_sets": [{"count": 2, "requests": {"cpu": 2}}]}
    after_a_kill({"type": "workload.submitted"} | intruder | asked, lambda: "admitted" in world.story("intruder"))
    assert world.passed_pods() == []
    kubelets.until(lambda: "fairlog.io/admission" not in world.admin.get(own)["metadata"]["annotations"])
    assert "fairlog.io/placement" not in str(world.admin.get(own)["spec"])
    after_a_kill({"type": "workload.finished"} | intruder, lambda: has_started(2))
    assert (len(world.passed_pods()), set(world.stories())) == (pod_count, {name, "intruder"})
    return kubelets


def test_a_job_set_under_its_real_controller_and_webhooks(world, operate):
    port, pem = free_port(), (world.plane.folder / "server.pem").read_text()
    for name in ("tls.crt", "tls.key"):
        (world.folder / name).write_text(pem)
    settings = {
        "apiVersion": "config.jobset.x-k8s.io/v1alpha1",
        "kind": "Configuration",
        "webhook": {"host": LOOPBACK, "port": port, "certDir": str(world.folder)},
        "internalCertManagement": {"enable": False},
    }
    (world.folder / "jobset.yaml").write_text(yaml.safe_dump(settings))
    options = (f"--config={world.folder / 'jobset.yaml'}", "--leader-elect=false", "--metrics-bind-address=0")
    operate("FAIRLOG_TEST_JOBSET", ["JobSet"], *options)
    for kind, verb in (("mutating", "mutate"), ("validating", "validate")):
        url = f"https://{LOOPBACK}:{port}/{verb}-jobset-x-k8s-io-v1alpha2-jobset"
        client = {"url": url, "caBundle": base64.b64encode(world.plane.ca_file.read_bytes()).decode()}
        rule = {"apiGroups": ["jobset.x-k8s.io"], "apiVersions": ["*"], "resources": ["jobsets"]}
        webhook = {"name": "jobset.example.org", "clientConfig": client, "sideEffects": "None"}
        webhook |= {"admissionReviewVersions": ["v1"], "rules": [rule | {"operations": ["CREATE", "UPDATE"]}]}
        world.admin.create(WEBHOOKS.format(kind), {"metadata": {"name": "jobset"}, "webhooks": [webhook]})

    kubelets = through_a_preemption(world, kinds.job_set("set", jobs=2, pods=2), 4)
    for pod in world.passed_pods():
        world.report(pod, "Succeeded")
    kubelets.until(lambda: world.story("set") == [*PREEMPTED, *SUCCEEDED])


@pytest.fixture
def dashboard():
    """No Ray runs, so this answers for its dashboard. The operator takes it for a proxy, and so calls no other host."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"status": server.status, "stopped": True}).encode())

        do_GET = do_POST = answer  # noqa: N815

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        server.status = "RUNNING"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_ray_job_under_the_real_operator(world, dashboard, operate):
    options = ("--enable-leader-election=false", "--metrics-addr=0")
    proxy = f"http://{LOOPBACK}:{dashboard.server_port}"
    operate("FAIRLOG_TEST_KUBERAY", ["RayJob", "RayCluster"], *options, HTTP_PROXY=proxy)
    kubelets = through_a_preemption(world, kinds.ray_job("ray"), 3)
    dashboard.status = "SUCCEEDED"
    world.end("ray")  # its submitter
    kubelets.until(lambda: world.story("ray") == [*PREEMPTED, *SUCCEEDED])
