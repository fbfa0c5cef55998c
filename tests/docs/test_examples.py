import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from fairlog.stack.child import Child
from fairlog.stack.home import Home
from fairlog.stack.members import SERVICES, Service
from fairlog.stack.ports import free_port
from tests.docs.pages import Command, File, Script, matches, read_steps
from tests.support import eventually
from tests.support.commands import ROOT, environment

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
STARTS_A_STACK = re.compile(r"\bfairlog up (--detach|-d)")
NEEDS_A_STACK = re.compile(r"\bfairlog (get|status|ledger|apply|publish|submit|restore)\b(?!.*(--help|--from))")
NAMES_A_TOPIC = re.compile(r"""[ "']fairlog\.(events|ledger|dead)["'\n]""")
ONLY_LOOKS = re.compile(r"fairlog (get|status|ledger)\b")


def needs(page):
    text = page.read_text()
    commands = "".join(step.text for step in read_steps(text) if not isinstance(step, File))
    notes = re.findall(r"^<!-- (live|offline) -->$", text, re.MULTILINE)
    if STARTS_A_STACK.search(commands):
        return "own_stack"
    if NAMES_A_TOPIC.search(commands) and "offline" not in notes:
        return "stack_with_usual_topics"
    if "live" in notes or (NEEDS_A_STACK.search(commands) and "offline" not in notes):
        return "running_stack"
    return "no_stack"


@pytest.fixture
def no_stack(offline):
    return offline.settings


@pytest.fixture
def own_stack(local_programs, offline):
    yield offline.settings
    offline("down", check=True)


@pytest.fixture
def stack_with_usual_topics(own_stack, offline):
    offline("up", "--detach", check=True)
    addresses = Home(Path(own_stack["FAIRLOG_HOME"])).addresses()
    return own_stack | {"FAIRLOG_KAFKA": addresses.kafka, "FAIRLOG_REDIS": addresses.redis}


@pytest.fixture
def running_stack(stack_env, tmp_path):
    names = [name for name in SERVICES if name != "archiver"]  # a page that wants one starts it
    services = [Service(name, free_port(), Home(tmp_path), environment(stack_env)) for name in names]
    with ExitStack() as stack:
        for service in services:
            service.launch()
            stack.callback(service.stop)
        for service in services:
            service.wait_until(service.is_ready)
        yield stack_env


class Terminal:
    def __init__(self, folder, settings):
        self.folder = folder
        self.env = environment(settings)
        self.env["PATH"] = f"{Path(sys.executable).parent}:{self.env['PATH']}"
        self.exports = ""
        self.left_running = []

    def follow(self, step):
        match step:
            case File():
                (self.folder / step.name).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / step.name).write_text(step.text)
            case Script():
                result = self.run(sys.executable, "-c", step.text)
                assert result.returncode == 0, f"{step.text}\n{result.stdout}"
            case Command() if step.text.startswith("export "):
                self.exports += step.text
            case Command() if step.keeps_running:
                self.launch(step)
            case Command() if ONLY_LOOKS.match(step.text):
                eventually(lambda: self.check(step), timeout_s=20, interval_s=0.5)  # the view may lag
            case Command():
                self.check(step)

    def check(self, command):
        result = self.run("bash", "-o", "pipefail", "-c", self.exports + command.text)
        report = f"$ {command.text}exited {result.returncode}, printing:\n{result.stdout}\nshown:\n{command.shown}"
        assert result.returncode == command.exit_status, report
        assert matches(command.shown, result.stdout), report
        return True

    def launch(self, command):
        script = f"cd {shlex.quote(str(self.folder))}\n{self.exports}exec {command.text}"
        log_path = self.folder.parent / f"terminal-{len(self.left_running)}.log"
        self.left_running.append(Child(command.text, ["bash", "-c", script], log_path, self.env))
        self.left_running[-1].launch()

    def close(self):
        for child in self.left_running:
            child.stop()

    def run(self, *command):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, cwd=self.folder, env=self.env, text=True, timeout=240, **streams)


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=name_of(page), marks=() if needs(page) == "no_stack" else pytest.mark.live)
        for page in PAGES
        if read_steps(page.read_text())
    ],
)
def test_the_examples_do_what_the_page_shows(page, request, tmp_path):
    folder = tmp_path / "work"
    folder.mkdir()
    if (ROOT / "examples").exists():
        shutil.copytree(ROOT / "examples", folder / "examples")
    with closing(Terminal(folder, request.getfixturevalue(needs(page)))) as terminal:
        for step in read_steps(page.read_text()):
            terminal.follow(step)


@pytest.mark.parametrize("command", [Command("echo yes\n", "no\n"), Command("false | cat\n")])
def test_a_wrong_example_fails(command, tmp_path):
    with pytest.raises(AssertionError, match="exited"):
        Terminal(tmp_path, {}).follow(command)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "tests/cases/README.md"], ids=name_of)
def test_links_lead_to_files_and_headings_that_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
