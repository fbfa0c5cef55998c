"""A cluster, a scheduler and the bridge, driven as users and kubelets would."""

import asyncio
import json
import threading
from contextlib import suppress

import httpx

from fairlog.log.connection import connect
from fairlog.log.names import home_partition
from fairlog.log.reader import Reader
from fairlog.settings import Settings
from fairlog.stack.ports import LOOPBACK, free_port
from tests.executor.system import System
from tests.kubernetes import kinds, manifests
from tests.kubernetes.control_plane import RefusedError
from tests.kubernetes.relay import Relay
from tests.support import eventually


class World(System):
    """Every request of the bridge goes through `relay`, under the chart's service account."""

    def __init__(self, plane, namespace, env, fairlog, spawn, folder):
        super().__init__(env, fairlog, spawn, folder)
        self.plane, self.admin, self.user, self.namespace = plane, plane.admin, plane.users["alice"], namespace
        self.jobs = f"/apis/batch/v1/namespaces/{namespace}/jobs"
        self.pods_path = f"/api/v1/namespaces/{namespace}/pods"
        self.relay = self.bridge = None
        self._nodes = []
        self._history = []
        threading.Thread(target=self._record, daemon=True).start()

    def install(self, **values):
        self.account = self.plane.install_chart({"bridge": values})
        self.relay = self.relay or Relay(self.plane, self.account, self.folder)

    def launch_bridge(self, *options, kubeconfig=None):
        self.address = f"{LOOPBACK}:{free_port()}"
        kubeconfig = kubeconfig or self.relay.kubeconfig
        self.bridge = self.spawn("kubernetes", "--kubeconfig", kubeconfig, "--http", self.address, *options)

    def start_bridge(self, *options):
        self.launch_bridge(*options)
        self.bridge.wait_until(lambda: '"ready"' in self.bridge.output())

    def metrics(self):
        lines = httpx.get(f"http://{self.address}/metrics", trust_env=False).text.splitlines()
        return {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines if line[0] != "#")}

    def close(self):
        if self.bridge:
            self.bridge.kill()
        if self.relay:
            self.relay.close()
        for kind in kinds.KINDS:
            self.admin.http.delete(kinds.path(kind, self.namespace), params={"propagationPolicy": "Background"})
        self.admin.delete(self.pods_path, gracePeriodSeconds=0)
        for name in self._nodes:
            self.admin.http.delete(f"/api/v1/nodes/{name}")
        assert not any('"level": "error"' in child.output() for child in self.spawn.children)

    # What users do

    def create(self, name, **fields):
        return self.user.create(self.jobs, manifests.job(name, **fields))

    def make(self, thing):
        return self.user.create(kinds.path(thing["kind"], self.namespace), thing)

    def edit(self, name, **spec):
        return self.user.patch(f"{self.jobs}/{name}", {"spec": spec})

    def delete(self, name, **options):
        self.user.delete(f"{self.jobs}/{name}", **options)

    def job(self, name):
        return self.admin.get(f"{self.jobs}/{name}")

    def pods(self, name):
        """Those that have not ended."""
        pods = self.admin.get(self.pods_path, labelSelector=f"batch.kubernetes.io/job-name={name}")["items"]
        return [pod for pod in pods if pod["status"]["phase"] not in ("Succeeded", "Failed")]

    def passed_pods(self):
        """Those of any job that have no gate, and have not ended."""
        pods = (pod for pod in self.admin.get(self.pods_path)["items"] if not pod["spec"].get("schedulingGates"))
        return [pod for pod in pods if pod["status"]["phase"] not in ("Succeeded", "Failed")]

    def await_status(self, name, start):
        def status():
            said = self.job(name)["metadata"].get("annotations", {}).get("fairlog.io/status", "").replace("\n", " ")
            assert said.startswith(start), said
            return said

        return eventually(status)

    # What kubelets and the node controller do

    def add_node(self, name, cpu, **labels):
        self._nodes.append(name)
        self.admin.create("/api/v1/nodes", manifests.node(name, cpu, {"kind": "spot"} | labels))
        self.admin.patch(f"/api/v1/nodes/{name}", {"spec": {"taints": [manifests.SPOT_TAINT]}})

    def report_node(self, name, ready, **condition):
        conditions = [{"type": "Ready", "status": ready, **condition}]
        self.admin.patch(f"/api/v1/nodes/{name}/status", {"status": {"conditions": conditions}})

    def run(self, name, count=1):
        """Wait until kube-scheduler has bound that many pods, and report them as running. Return their nodes."""

        def bound():
            pods = [pod for pod in self.pods(name) if "deletionTimestamp" not in pod["metadata"]]
            assert [bool(pod["spec"].get("nodeName")) for pod in pods] == [True] * count
            return pods

        pods = eventually(bound)
        for pod in pods:
            self.report(pod, "Running")
        return sorted(pod["spec"]["nodeName"] for pod in pods)

    def report(self, pod, phase, is_ready=True):
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(is_ready and phase == "Running")}]}
        self.admin.patch(f"{self.pods_path}/{pod['metadata']['name']}/status", {"status": status})

    def end(self, name, phase="Succeeded"):
        for pod in self.pods(name):
            self.report(pod, phase)

    def await_terminating(self, name):
        eventually(lambda: (pods := self.pods(name)) and all("deletionTimestamp" in pod["metadata"] for pod in pods))

    def let_go(self, name, but_on=None):
        """Confirm that its pods, which must be terminating, have stopped."""
        self.await_terminating(name)
        for pod in self.pods(name):
            if pod["spec"].get("nodeName") != but_on:
                with suppress(RefusedError):
                    self.admin.delete(f"{self.pods_path}/{pod['metadata']['name']}", gracePeriodSeconds=0)

    # What came of it

    def stories(self):
        """Each decision but `queued`, by the name of its workload."""
        stories = {}
        for one in (one for entry in self.ledger() for one in entry["decisions"]):
            namespace, _, name = one.get("workload", "").partition("/")
            words = [one["type"], one.get("adopted") and "adopted", one.get("outcome") or one.get("reason")]
            if namespace == self.namespace:
                told = stories.setdefault(name, [])
                told += [" ".join(filter(None, words))] if one["type"] not in ("queued", "unqueued") else []
        return stories

    def story(self, name):
        return self.stories().get(name, [])

    def await_story(self, name, *expected):
        def is_told():
            assert self.story(name) == list(expected)
            return True

        eventually(is_told, interval_s=0.25)

    def events(self, kind, name):
        return [
            entry["event"]
            for entry in self.ledger()
            if (entry["event"]["type"], entry["event"].get("name")) == (kind, name)
        ]

    def undecided(self):
        """The start of the events topic, which holds what no scheduler has read yet too."""

        async def read():
            async with connect(settings := Settings.from_environment(self.env)) as kafka:
                reader = Reader(kafka, kafka.names.events, {home_partition("default", settings.partitions): 0})
                return b"".join(record.value for fetched in await reader.read() for record in fetched.records)

        return asyncio.run(read())

    def rejections(self):
        return [one["reason"] for entry in self.ledger() for one in entry["decisions"] if one["type"] == "rejected"]

    def settle(self):
        """Return once the bridge has dealt with what came before: it takes a new Job all the way to its reason."""
        name = f"probe-{len(self._history)}"
        self.create(name, queue="nowhere")
        self.await_status(name, "waiting: LocalQueue")
        self.delete(name)
        self.await_story(name, "ended cancelled")

    def resumptions(self, name):
        """The attempt that each start of the Job was for, as the API server saw it."""
        attempts, was_suspended = [], True
        for job in (each for each in self._history if each["metadata"]["name"] == name):
            if was_suspended and not job["spec"]["suspend"]:
                attempts.append(json.loads(job["metadata"]["annotations"]["fairlog.io/admission"])["attempt"])
            was_suspended = job["spec"]["suspend"]
        return attempts

    def _record(self):
        with (
            suppress(httpx.HTTPError),
            self.admin.http.stream("GET", self.jobs, params={"watch": 1, "resourceVersion": 0}, timeout=None) as feed,
        ):
            for line in feed.iter_lines():
                self._history.append(json.loads(line)["object"])
