"""Where the stack is and how to reach it, from the environment."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import SplitResult, urlsplit

from fairlog.errors import InputError, UnavailableError

DEFAULT_PARTITIONS = 16
SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
CODECS = ("gzip", "snappy", "lz4", "zstd", "none")
_SERVER = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?", re.ASCII)
_SENTINELS = re.compile(r"(rediss?\+sentinel://(?:[^/?#]*@)?)([^/?#]*)(.*)", re.IGNORECASE)
_PREFIX = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}")
_BUCKET = re.compile(r"s3://[a-z0-9][a-z0-9.-]{1,62}(/[A-Za-z0-9_=-][A-Za-z0-9_.=-]*)*/?")
_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def home_folder(environment: Mapping[str, str] = os.environ) -> Path:
    """Where `fairlog up` keeps its data."""
    return Path(environment.get("FAIRLOG_HOME") or "~/.local/share/fairlog").expanduser()


def split_redis_url(text: str) -> tuple[list[str], SplitResult]:
    """The Sentinels that it names, if any, and the rest: a list of hosts is more than `urlsplit` takes."""
    if match := _SENTINELS.fullmatch(text):
        return [server.strip() for server in match[2].split(",")], urlsplit(match[1] + match[3])
    return [], urlsplit(text)


@dataclass(frozen=True)
class ArchiveSettings:
    """`location` is a folder, or s3://BUCKET/PREFIX. The rest is for S3."""

    location: str
    endpoint: str | None = None
    region: str | None = None
    access_key_id: str | None = None
    secret_access_key: str | None = field(default=None, repr=False)
    ca_file: Path | None = None

    @classmethod
    def at(cls, location: str, environment: Mapping[str, str] = os.environ) -> Self:
        if "://" not in location:
            return cls(os.path.abspath(os.path.expanduser(location)))  # noqa: PTH100, PTH111 - see `_Variables.file`
        if not _BUCKET.fullmatch(location):
            raise InputError("the archive is neither a folder nor a bucket; write a path, or s3://BUCKET/PREFIX")
        given = _Variables(environment)
        endpoint, key_id = given.text("ARCHIVE_ENDPOINT"), given.text("ARCHIVE_ACCESS_KEY_ID")
        secret = given.text("ARCHIVE_SECRET_ACCESS_KEY")
        if endpoint and not re.fullmatch(r"https?://[^@\s]+", endpoint):
            raise InputError("FAIRLOG_ARCHIVE_ENDPOINT is no plain address; write https://HOST:PORT")
        if bool(key_id) != bool(secret) or (endpoint and not key_id):  # or the client would look for AWS's own
            raise InputError("set both FAIRLOG_ARCHIVE_ACCESS_KEY_ID and FAIRLOG_ARCHIVE_SECRET_ACCESS_KEY")
        region, ca_file = given.text("ARCHIVE_REGION"), given.file("ARCHIVE_CA_FILE")
        return cls(location.rstrip("/"), endpoint, region, key_id, secret, ca_file)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """An address may be absent, as few commands need both. `kafka` and `redis` raise if theirs is."""

    kafka_servers: str | None = None
    redis_url: str | None = field(default=None, repr=False)  # it may hold a password
    home: Path = field(default_factory=home_folder)
    topic_prefix: str = "fairlog"
    partitions: int = DEFAULT_PARTITIONS
    replication: int | None = None
    min_isr: int | None = None
    session_timeout_ms: int = 10_000
    kafka_compression: str = "gzip"  # the only codec that every common client reads as it comes
    kafka_tls: bool = False
    kafka_ca_file: Path | None = None
    kafka_cert_file: Path | None = None
    kafka_key_file: Path | None = None
    kafka_sasl_mechanism: str = "PLAIN"
    kafka_username: str | None = None
    kafka_password: str | None = field(default=None, repr=False)
    kafka_token_file: Path | None = None
    kafka_token_url: str | None = None
    kafka_token_scope: str | None = None
    kafka_aws_region: str | None = None
    redis_ca_file: Path | None = None
    redis_username: str | None = None
    redis_password: str | None = field(default=None, repr=False)
    redis_sentinel_username: str | None = None
    redis_sentinel_password: str | None = field(default=None, repr=False)
    archive: ArchiveSettings | None = None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self:
        """Raise InputError for a value that cannot be used. An empty variable is an unset one."""
        given = _Variables(environment)
        home = home_folder(environment)
        kafka, redis = given.text("KAFKA"), given.text("REDIS")
        archive = None
        if kafka is None and redis is None:  # never mix the local stack with another
            kafka, redis, archive = _local_stack(home)
        archive = given.text("ARCHIVE") or archive
        ca_file, cert_file = given.file("KAFKA_CA_FILE"), given.file("KAFKA_CERT_FILE")
        settings = cls(
            kafka_servers=kafka and _servers(kafka),
            redis_url=redis,
            home=home,
            topic_prefix=given.text("TOPIC_PREFIX") or cls.topic_prefix,
            partitions=given.number("PARTITIONS", 1, 1024) or cls.partitions,
            replication=given.number("REPLICATION", 1, 100),
            min_isr=given.number("MIN_ISR", 1, 100),
            session_timeout_ms=given.number("SESSION_TIMEOUT_MS", 1000, 1_800_000) or cls.session_timeout_ms,
            kafka_compression=(given.text("KAFKA_COMPRESSION") or cls.kafka_compression).lower(),
            kafka_tls=given.flag("KAFKA_TLS") or bool(ca_file or cert_file),
            kafka_ca_file=ca_file,
            kafka_cert_file=cert_file,
            kafka_key_file=given.file("KAFKA_KEY_FILE"),
            kafka_sasl_mechanism=(given.text("KAFKA_SASL_MECHANISM") or cls.kafka_sasl_mechanism).upper(),
            kafka_username=given.text("KAFKA_USERNAME"),
            kafka_password=environment.get("FAIRLOG_KAFKA_PASSWORD") or None,
            kafka_token_file=given.file("KAFKA_TOKEN_FILE", "a file that holds the token"),
            kafka_token_url=given.text("KAFKA_TOKEN_URL"),
            kafka_token_scope=given.text("KAFKA_TOKEN_SCOPE"),
            kafka_aws_region=given.text("KAFKA_AWS_REGION"),
            redis_ca_file=given.file("REDIS_CA_FILE"),
            redis_username=given.text("REDIS_USERNAME"),
            redis_password=environment.get("FAIRLOG_REDIS_PASSWORD") or None,
            redis_sentinel_username=given.text("REDIS_SENTINEL_USERNAME"),
            redis_sentinel_password=environment.get("FAIRLOG_REDIS_SENTINEL_PASSWORD") or None,
            archive=ArchiveSettings.at(archive, environment) if archive else None,
        )
        settings._check()
        settings._check_tokens()
        return settings

    @property
    def kafka(self) -> str:
        """The bootstrap servers."""
        return self.kafka_servers or self._absent("Kafka", "FAIRLOG_KAFKA")

    @property
    def redis(self) -> str:
        """The URL, for connecting. Show `redis_address` instead."""
        return self.redis_url or self._absent("Redis", "FAIRLOG_REDIS")

    @property
    def redis_address(self) -> str:
        """The URL without its credentials and its query."""
        sentinels, url = split_redis_url(self.redis)
        return f"{url.scheme}://{','.join(sentinels) or url.netloc.rpartition('@')[2]}{url.path}"

    def _absent(self, service: str, variable: str) -> str:
        if self.kafka_servers or self.redis_url:
            raise UnavailableError(f"nothing says where {service} is; set {variable}")
        raise UnavailableError("no stack is running; run `fairlog up`, or set FAIRLOG_KAFKA and FAIRLOG_REDIS")

    def _check(self) -> None:
        if not _PREFIX.fullmatch(self.topic_prefix):
            raise InputError(f"FAIRLOG_TOPIC_PREFIX is {self.topic_prefix!r}; it must match {_PREFIX.pattern}")
        if self.kafka_compression not in CODECS:
            raise InputError(f"FAIRLOG_KAFKA_COMPRESSION is unknown; choose one of {', '.join(CODECS)}")
        if self.kafka_sasl_mechanism not in SASL_MECHANISMS:
            raise InputError(f"FAIRLOG_KAFKA_SASL_MECHANISM is unknown; choose one of {', '.join(SASL_MECHANISMS)}")
        if (self.kafka_username is None) != (self.kafka_password is None):
            raise InputError("SASL needs both FAIRLOG_KAFKA_USERNAME and FAIRLOG_KAFKA_PASSWORD; set both or neither")
        if self.kafka_key_file and not self.kafka_cert_file:
            raise InputError("FAIRLOG_KAFKA_KEY_FILE is set without its certificate; set FAIRLOG_KAFKA_CERT_FILE")
        if self.replication and self.min_isr and self.min_isr > self.replication:
            raise InputError("FAIRLOG_MIN_ISR is above FAIRLOG_REPLICATION, so no write could succeed; lower it")
        if self.redis_url and not _is_redis_url(self.redis_url):
            raise InputError(
                "FAIRLOG_REDIS is no Redis URL; write redis://HOST:PORT or redis+sentinel://HOST:PORT,HOST:PORT/NAME, "
                "with rediss for TLS, and put a password in FAIRLOG_REDIS_PASSWORD"
            )
        if self.redis_ca_file and self.redis_url and not self.redis_url.startswith("rediss"):
            raise InputError("FAIRLOG_REDIS_CA_FILE is set, but FAIRLOG_REDIS does not use TLS; write rediss://")

    def _check_tokens(self) -> None:
        sources = sum(map(bool, (self.kafka_token_file, self.kafka_token_url, self.kafka_aws_region)))
        if sources != (self.kafka_sasl_mechanism == "OAUTHBEARER"):
            raise InputError(
                "a login by token needs FAIRLOG_KAFKA_SASL_MECHANISM=OAUTHBEARER and exactly one of "
                "FAIRLOG_KAFKA_TOKEN_FILE, FAIRLOG_KAFKA_TOKEN_URL and FAIRLOG_KAFKA_AWS_REGION"
            )
        if self.kafka_token_url and not self.kafka_username:
            raise InputError(
                "FAIRLOG_KAFKA_TOKEN_URL needs the client's id and secret; "
                "set FAIRLOG_KAFKA_USERNAME and FAIRLOG_KAFKA_PASSWORD"
            )


class _Variables:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.environment = environment

    def text(self, name: str) -> str | None:
        return self.environment.get(f"FAIRLOG_{name}", "").strip() or None

    def number(self, name: str, least: int, most: int) -> int | None:
        if (text := self.text(name)) is None:
            return None
        if not re.fullmatch(r"[0-9]{1,9}", text) or not least <= int(text) <= most:
            raise InputError(f"FAIRLOG_{name} is {text!r}; write a whole number from {least} to {most}")
        return int(text)

    def flag(self, name: str) -> bool:
        text = (self.text(name) or "false").lower()
        if text not in _FLAGS:
            raise InputError(f"FAIRLOG_{name} is {text!r}; write true or false")
        return _FLAGS[text]

    def file(self, name: str, what: str = "a PEM file") -> Path | None:
        if (text := self.text(name)) is None:
            return None
        path = os.path.expanduser(text)  # noqa: PTH111 - pathlib raises for some text that is no path
        if not os.path.isfile(path):  # noqa: PTH113
            # The value is not shown, as it may be a pasted key.
            raise InputError(f"FAIRLOG_{name} names no file; give the path of {what}")
        return Path(path)


def _servers(text: str) -> str:
    servers = [server.strip() for server in text.split(",") if server.strip()]
    if not servers or not all(map(_is_server, servers)):
        raise InputError("FAIRLOG_KAFKA is no list of servers; write HOST:PORT, or several with commas between")
    return ",".join(servers)


def _is_server(text: str) -> bool:
    match = _SERVER.fullmatch(text)
    return match is not None and int(match[1] or 0) < 65536


def _is_redis_url(text: str) -> bool:
    """A password with an unescaped / ? or # would spill into the parts that are shown."""
    try:
        sentinels, url = split_redis_url(text)
        _ = url.port
    except ValueError:
        return False
    if "@" in url.path + url.query + url.fragment:
        return False
    if url.scheme in ("redis+sentinel", "rediss+sentinel"):
        return all(map(_is_server, sentinels)) and bool(re.fullmatch(r"/[^/]+(/[0-9]*)?", url.path))
    return url.scheme in ("redis", "rediss", "unix")


def _local_stack(home: Path) -> tuple[str | None, str | None, str | None]:
    path = home / "stack.json"
    try:
        stack = json.loads(path.read_bytes())
        return str(stack["kafka"]), str(stack["redis"]), stack.get("archive")
    except FileNotFoundError:
        return None, None, None
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} cannot be read; delete it and run `fairlog up`") from None
