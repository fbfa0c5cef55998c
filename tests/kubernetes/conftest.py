import os

import pytest

from fairlog.stack.child import Child
from tests.kubernetes.control_plane import kubernetes_server
from tests.kubernetes.world import World

collect_ignore = [] if {"FAIRLOG_TEST_JOBSET", "FAIRLOG_TEST_KUBERAY"} <= os.environ.keys() else ["test_operators.py"]


@pytest.fixture
def namespace(control_plane):
    """A new namespace, in which alice, bob and carol may edit."""
    name = control_plane.namespace()
    yield name
    control_plane.admin.delete(f"/api/v1/namespaces/{name}")


@pytest.fixture(scope="module")
def kube_scheduler(control_plane, tmp_path_factory):
    options = [f"--kubeconfig={control_plane.admin.kubeconfig}", "--secure-port=0", "--leader-elect=false"]
    log = tmp_path_factory.mktemp("kube-scheduler") / "log"
    child = Child("kube-scheduler", [str(kubernetes_server("kube-scheduler")), *options], log, env={})
    child.launch()
    yield
    child.kill()


@pytest.fixture
def world(control_plane, kube_scheduler, namespace, stack_env, fairlog, spawn, tmp_path):
    world = World(control_plane, namespace, stack_env, fairlog, spawn, tmp_path)
    yield world
    world.close()
