"""The examples of docs/api.md, which need an API with identity and Kafka's console producer."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from fairlog.api.identity import Identities
from fairlog.stack import programs
from tests.api.system import TREE, Visitor, team, token_of
from tests.docs.test_examples import Terminal
from tests.support import eventually
from tests.support.commands import ROOT
from tests.support.servers import require

PAGE = (ROOT / "docs/api.md").read_text()
EXAMPLES = dict(re.findall(r"<!-- (?:example: )?([a-z ]+) -->\n```\w+\n(.*?)```", PAGE, re.DOTALL))


@pytest.fixture
def default_pool(system):
    visitor = Visitor(system.unguarded, "default")
    visitor.send({"type": "placement.deleted"}, {"type": "pool.deleted"}, *TREE, team(64))
    return visitor


def kafka_tools():
    """The folder of the jar that holds the console producer. A broker does not need it."""

    def fetch(folder):
        goal = programs._COPY_JARS.removesuffix("-dependencies")
        options = [f"-Dartifact=org.apache.kafka:kafka-tools:{programs.KAFKA_VERSION}", f"-DoutputDirectory={folder}"]
        command = [str(programs._maven()), "--batch-mode", "--quiet", "--strict-checksums", goal, *options]
        java_home = programs._java_property(str(programs.java()), "java.home")
        programs._run_fetch(folder, command, "Maven could not fetch Kafka's tools.", JAVA_HOME=java_home)

    return programs._cached(f"kafka-tools-{programs.KAFKA_VERSION}", fetch)


def shell(terminal, text):
    result = terminal.run("bash", "-e", "-o", "pipefail", "-c", text)
    assert result.returncode == 0, result.stdout
    return result.stdout


def test_the_examples_for_curl_python_and_the_cli_work(system, default_pool, tmp_path):
    terminal = Terminal(tmp_path, {"FAIRLOG_URL": system.guarded.url, "FAIRLOG_TOKEN": token_of("owner")})
    assert json.loads(shell(terminal, EXAMPLES["curl"]))["event"]["id"] == "owner:run-17"
    assert terminal.run(sys.executable, "-c", EXAMPLES["not run"]).stdout == "['queued', 'admitted']\n"
    (evicted,) = json.loads(shell(terminal, EXAMPLES["cloudevent"]))["decisions"]
    assert (evicted["workload"], evicted["reason"]) == ("default/train", "cancelled")
    assert "default/sweep was admitted to" in shell(terminal, EXAMPLES["cli"])
    assert set(default_pool.states(user="owner")) == {"train", "tune", "sweep"}
    command = ["bash", "-c", f"exec {EXAMPLES['stream']}"]
    with subprocess.Popen(command, env=terminal.env, stdout=subprocess.PIPE) as curl:
        first = next((line for line in curl.stdout if line.startswith(b"id:")), None)
        os.kill(curl.pid, signal.SIGTERM)
    assert first == b"id: 1\n"


def test_the_example_for_the_console_producer_works(system, default_pool, tmp_path):
    java, jars, tools = require(programs.java, programs.kafka_jars, kafka_tools)
    script = f'kafka-console-producer.sh() {{ "{java}" -XX:TieredStopAtLevel=1 -cp "{jars}/*:{tools}/*" '
    script += 'org.apache.kafka.tools.ConsoleProducer "$@"; }\n'
    example = EXAMPLES["console producer"].replace("fairlog.", f"{system.env['FAIRLOG_TOPIC_PREFIX']}.")
    shell(Terminal(tmp_path, system.env), script + example)
    eventually(lambda: default_pool.states(name="eval") == {"eval": "admitted"})


async def test_the_example_of_an_identity_file_can_be_used(tmp_path):
    (tmp_path / "identity.yaml").write_text(EXAMPLES["identity"])
    caller = await Identities(tmp_path / "identity.yaml").caller("Bearer make-one-with-openssl-rand-hex-32")
    assert (caller.user, caller.groups) == ("ana", ("vision",))
