import os

import pytest

from tests.kubernetes.kueue.real import PROGRAM
from tests.kubernetes.kueue.resources import Resources

collect_ignore = [] if PROGRAM in os.environ else ["test_takeover.py"]


@pytest.fixture
def resources(world):
    """The cluster's, which are deleted afterwards."""
    resources = Resources(world.admin)
    yield resources
    if world.bridge:
        world.bridge.kill()
    resources.delete_all()


@pytest.fixture
def follow(world):
    """Starts the bridge with --kueue-resources, under the role that the chart gives it."""
    accounts = {}

    def install(shadow=False):
        if shadow not in accounts:
            accounts.clear()
            values = {"bridge": {"shadow": shadow}, "kueue": {"resources": True, "definitions": True}}
            accounts[shadow] = world.plane.install_chart(values)
        return accounts[shadow]

    def start(shadow=False):
        options = ["--kueue-resources", *["--shadow"] * shadow]
        world.launch_bridge(*options, kubeconfig=install(shadow).kubeconfig)
        world.bridge.wait_until(lambda: '"ready"' in world.bridge.output())

    start.install = install
    return start
