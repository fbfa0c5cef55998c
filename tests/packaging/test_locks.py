import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.commands import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
WANTED = {
    "runtime": PROJECT["project"]["dependencies"],
    "build": PROJECT["build-system"]["requires"],
    "dev": PROJECT["project"]["dependencies"] + PROJECT["project"]["optional-dependencies"]["dev"],
}


def lock_text(name):
    return (ROOT / "requirements" / f"{name}.txt").read_text()


def pins(name):
    return set(re.findall(r"^([\w.-]+)==(\S+)", lock_text(name), re.MULTILINE))


@pytest.mark.parametrize("name", WANTED)
def test_a_lock_file_meets_what_pyproject_asks_for(name):
    versions = dict(pins(name))
    for wanted in map(Requirement, WANTED[name]):
        version = versions.get(canonicalize_name(wanted.name))
        assert version, f"{wanted} is not locked; run `make lock`"
        assert version in wanted.specifier, f"{wanted} is locked at {version}; run `make lock`"
    assert pins(name) <= pins("dev")


@pytest.mark.parametrize("name", WANTED)
def test_a_lock_file_holds_versions_and_hashes_and_nothing_else(name):
    for line in lock_text(name).replace("\\\n", "").splitlines():
        assert re.fullmatch(r"[\w.-]+==\S+( ;[^:/]+?)?( +--hash=sha256:[0-9a-f]{64})+", line), line[:200]
