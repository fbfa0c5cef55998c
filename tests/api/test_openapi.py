import re
import subprocess
import sys

import jsonschema

from fairlog.api.app import ROUTES
from tests.api.system import token_of, work

CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"
REQUIRED = {
    "explanation": {"workload": "waits", "timeline": True},
    "output": {"workload": "runs"},
    "actions": {"name": "waits"},
    "orders": {"node": "n"},
}


def test_the_document_describes_every_route_and_real_answers_fit_it(anyone):
    document = anyone.read("/openapi.json")
    assert set(document["paths"]) == {route.path for route in ROUTES}
    anyone.send({"type": "pool.set", "nodes": True}, {"type": "node.set", "name": "n", "capacity": {"cpu": "1500m"}})
    anyone.send(work("runs", user="ana", payload=[1]), work("waits", cpu=2))
    for route in ROUTES:
        if (route.method, route.media_type) == ("GET", "application/json"):
            parameters = REQUIRED.get(route.handler.__name__, {})
            schema = document["paths"][route.path]["get"]["responses"]["200"]["content"][route.media_type]["schema"]
            answer = anyone.read(route.path.format(pool=anyone.pool), **parameters)
            jsonschema.Draft202012Validator(schema | {"components": document["components"]}).validate(answer)


def test_schemathesis_finds_no_server_error(system, anyone, tmp_path):
    anyone.send(work("job"))
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.pool" = "{anyone.pool}"\n')
    options = {
        "--checks": CHECKS,
        "--header": f"Authorization: Bearer {token_of('admin')}",
        "--phases": "fuzzing",
        "--max-examples": "10",
        "--seed": "1",
        "--generation-database": "none",
        "--suppress-health-check": "all",
        "--exclude-operation-id": "stream",  # it never ends
    }
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"]
    command += [f"{system.guarded.url}/openapi.json", *(word for pair in options.items() for word in pair)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=500)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(rf"Tested: {len(ROUTES) - 1}\b", result.stdout), result.stdout
