import pytest


@pytest.fixture
def namespace(control_plane):
    """A new namespace, in which alice, bob and carol may edit."""
    name = control_plane.namespace()
    yield name
    control_plane.admin.delete(f"/api/v1/namespaces/{name}")
