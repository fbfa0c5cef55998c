"""Finds Java, Kafka's jars and redis-server, and fetches what is missing into the user's cache."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from filelock import FileLock

from fairlog.errors import UnavailableError

KAFKA_VERSION = "4.3.1"
_OLDEST_JAVA = 17
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_CONDA_CLIENTS = ("micromamba", "mamba", "conda")


class MissingProgramError(UnavailableError):
    """A program is not installed and could not be fetched."""


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fairlog"


def fetch_all() -> None:
    """Name everything that is missing at once, so that one install is enough."""
    missing = []
    for find in (java, kafka_jars, redis_server):
        try:
            find()
        except MissingProgramError as error:
            missing.append(str(error))
    if missing:
        raise MissingProgramError("\n".join(dict.fromkeys(missing)))


def redis_server() -> Path:
    found = shutil.which("redis-server")
    cure = "`apt install redis-server` or `brew install redis`"
    return Path(found) if found else from_conda_forge("redis-server", "bin/redis-server", cure)


@cache
def java() -> Path:
    java_home = os.environ.get("JAVA_HOME")
    for found in (java_home and shutil.which(f"{java_home}/bin/java"), shutil.which("java")):
        if found and _java_version(found) >= _OLDEST_JAVA:
            return Path(found)
    cure = f"`apt install default-jre-headless` or `brew install openjdk` (Kafka needs Java {_OLDEST_JAVA} or later)"
    return from_conda_forge("openjdk", "lib/jvm/bin/java", cure)


def kafka_jars() -> Path:
    """The folder that holds the broker's jars."""

    def fetch(folder: Path) -> None:
        pom = shutil.copy(Path(__file__).with_name("pom.xml"), folder)
        options = [f"-Dkafka.version={KAFKA_VERSION}", f"-DoutputDirectory={folder}", "-DincludeScope=runtime"]
        _run_fetch(
            folder,
            [str(_maven()), "--batch-mode", "--quiet", "--strict-checksums", "--file", str(pom), _COPY_JARS, *options],
            f"Maven could not fetch Kafka {KAFKA_VERSION}. Check the network, or name a mirror in ~/.m2/settings.xml.",
            JAVA_HOME=_java_property(str(java()), "java.home"),
        )

    return _cached(f"kafka-{KAFKA_VERSION}", fetch)


def from_conda_forge(package: str, program: str, cure: str) -> Path:
    """The path of `program` within `package`."""

    def fetch(folder: Path) -> None:
        client = next(filter(None, map(shutil.which, _CONDA_CLIENTS)), None)
        if client is None:
            raise MissingProgramError(
                f"{package} is missing. Install it with {cure}, or install micromamba and fairlog will fetch it."
            )
        folder.rmdir()  # conda refuses a folder that it did not make
        _run_fetch(
            folder,
            [client, "create", "-qy", "--prefix", str(folder), "--override-channels", "-c", "conda-forge", package],
            f"{package} could not be fetched from conda-forge. Install it with {cure}.",
        )

    return _cached(package, fetch) / program


def _maven() -> Path:
    found = shutil.which("mvn")
    cure = "`apt install maven` or `brew install maven` (it fetches Kafka)"
    return Path(found) if found else from_conda_forge("maven", "bin/mvn", cure)


def _java_property(program: str, name: str) -> str:
    shown = subprocess.run([program, "-XshowSettings:properties", "-version"], capture_output=True, text=True).stderr
    match = re.search(rf"^\s*{re.escape(name)} = (.*)$", shown, re.MULTILINE)
    return match[1] if match else ""


def _java_version(program: str) -> int:
    return int(_java_property(program, "java.specification.version").partition(".")[0] or 0)


def _cached(name: str, fetch: Callable[[Path], None]) -> Path:
    """A folder that `fetch` has filled. One that was left half full is filled again."""
    folder = cache_folder() / name
    done = folder / ".complete"
    if done.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / f"{name}.lock"):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fetch(folder)
            done.touch()
    return folder


def _run_fetch(folder: Path, command: list[str], failure: str, **env: str) -> None:
    print(f"Fetching {folder.name} into {folder.parent}, once...", file=sys.stderr)
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=os.environ | env)
    if result.returncode != 0:
        said = (result.stdout + result.stderr).strip().splitlines()[:5]
        raise MissingProgramError("\n  ".join([failure, *said]))
