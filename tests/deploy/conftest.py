import pytest

from tests.deploy.charts import Chart
from tests.deploy.jobs import Paths
from tests.deploy.webhook import running_webhook
from tests.kubernetes.control_plane import helm
from tests.support.servers import require


@pytest.fixture(scope="session")
def chart(tmp_path_factory):
    require(helm)
    return Chart(tmp_path_factory.mktemp("helm"))


@pytest.fixture(scope="module", params=["policies", "webhook"])
def mutated_by(request, control_plane, tmp_path_factory):
    """The bridge's identity. The two ways of changing a request must do the same."""
    values = {"policy": {"trustedUsers": ["carol"], "requireQueueIn": {"matchLabels": {"batch": "true"}}}}
    if request.param == "policies":
        yield control_plane.install_chart(values)
    else:
        with running_webhook(control_plane, values, tmp_path_factory.mktemp("webhook")) as bridge:
            yield bridge


@pytest.fixture
def at(control_plane):
    """The paths in a new namespace."""
    paths = Paths(control_plane.namespace())
    yield paths
    for path in (paths.cron_jobs, paths.jobs, f"/api/v1/namespaces/{paths.namespace}"):
        control_plane.admin.delete(path)


@pytest.fixture
def alice(control_plane):
    return control_plane.users["alice"]


@pytest.fixture
def bob(control_plane):
    return control_plane.users["bob"]
