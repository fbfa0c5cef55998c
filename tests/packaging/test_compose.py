"""No container is run here. Compose itself reads the file, and the commands in it are held against the CLI."""

import json
import re
import shutil
import subprocess

import click
import pytest

from fairlog.cli.main import main
from fairlog.settings import Settings
from fairlog.stack import programs
from fairlog.stack.members import SERVICES
from tests.support.commands import ROOT
from tests.support.servers import KAFKA_IMAGE, REDIS_IMAGE, require


def find_compose():
    if shutil.which("docker") and subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0:
        return ["docker", "compose"]
    return [programs.from_conda_forge("docker-compose", "bin/docker-compose", "Docker's Compose plugin")]


@pytest.fixture(scope="module")
def services():
    (compose,) = require(find_compose)
    result = subprocess.run([*compose, "config", "--format", "json"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


def test_compose_runs_the_same_stack_as_up(services):
    assert set(services) == {"kafka", "redis", *SERVICES}
    assert [services["kafka"]["image"], services["redis"]["image"]] == [KAFKA_IMAGE, REDIS_IMAGE]


def test_every_container_is_checked_data_is_in_volumes_and_ports_stay_on_loopback(services):
    assert all(service["healthcheck"]["test"] for service in services.values())
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert services["kafka"]["volumes"][0]["target"] == services["kafka"]["environment"]["KAFKA_LOG_DIRS"]
    assert services["redis"]["volumes"][0]["target"] == "/data"


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_is_given_options_and_settings_that_it_accepts(services, name):
    service = services[name]
    command, *arguments = service["command"]
    main.get_command(click.Context(main), command).make_context(command, list(arguments))
    checked_port = re.search(r":(\d+)/readyz", service["healthcheck"]["test"][-1])[1]
    assert checked_port in " ".join(arguments)
    settings = Settings.from_environment(service["environment"])
    assert f"//{settings.kafka}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert (ROOT / service["build"]["dockerfile"]).is_file()


def test_the_image_is_not_run_as_root_and_its_context_holds_what_it_copies():
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    assert re.search(r"^USER [1-9]\d*", dockerfile.rpartition("\nFROM ")[2], re.MULTILINE)
    copied = " ".join(re.findall(r"^COPY (?!--)(.*) \S+$", dockerfile, re.MULTILINE)).split()
    assert set(copied) == set(re.findall(r"^!(.*)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
