"""Every client trusts an authority from plain `openssl req -x509`, with Python 3.13's defaults, and no other."""

import socket
import ssl
import subprocess

import pytest
import yaml

from fairlog.api.identity import Identities
from fairlog.errors import FairlogError
from fairlog.kubernetes.api import open_api
from fairlog.log.connection import connect
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.remote.session import open_session
from fairlog.settings import Settings
from fairlog.stack.kafka import KafkaCluster
from fairlog.stack.ports import LOOPBACK
from fairlog.stack.redis import RedisServer
from fairlog.stack.security import Security
from tests.api.issuer import running_issuer
from tests.api.system import write_identity
from tests.support.certificates import make_security


@pytest.fixture(autouse=True)
def strict_defaults(monkeypatch, create=ssl.create_default_context):
    """As they are from Python 3.13 on."""

    def strict(*given, **named):
        context = create(*given, **named)
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)


@pytest.fixture
def plain(tmp_path):
    (tmp_path / "names").write_text(f"subjectAltName=IP:{LOOPBACK}\n")
    for command in (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=authority -keyout ca.key -out ca.pem",
        "req -newkey rsa:2048 -nodes -subj /CN=server -keyout server.key -out request",
        "x509 -req -in request -CA ca.pem -CAkey ca.key -CAcreateserial -extfile names -out server.crt",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "server.pem").write_text((tmp_path / "server.key").read_text() + (tmp_path / "server.crt").read_text())
    return Security(tmp_path / "ca.pem", tmp_path / "server.pem", "fairlog", "test-only-password")


@pytest.fixture
def check(plain, tmp_path):
    """`call(host, ca_file)` must work with the right ones, and fail with another authority or another name."""
    stranger = make_security(tmp_path / "stranger").ca_file

    async def check(call):
        await call(LOOPBACK, plain.ca_file)
        for host, ca_file in [(LOOPBACK, stranger), ("localhost", plain.ca_file)]:
            with pytest.raises(FairlogError, match=r"certificate verify failed|not trusted"):
                await call(host, ca_file)

    return check


@pytest.fixture
def https(plain):
    """It answers any path with JSON."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(plain.server_pem_file)
    with running_issuer(context) as issuer:
        yield issuer


def test_the_defaults_alone_would_refuse_it(plain, https):
    with pytest.raises(ssl.SSLCertVerificationError), socket.create_connection(https.server_address) as raw:
        ssl.create_default_context(cafile=plain.ca_file).wrap_socket(raw, server_hostname=LOOPBACK)


async def test_kafka(local_programs, plain, check, tmp_path):
    async def call(host, ca_file):
        servers = cluster.secure_bootstrap_servers.replace(LOOPBACK, host)
        login = {"kafka_username": plain.username, "kafka_password": plain.password}
        async with connect(Settings(kafka_servers=servers, kafka_tls=True, kafka_ca_file=ca_file, **login)) as kafka:
            assert await kafka.describe(["absent"]) == {}

    with KafkaCluster(tmp_path / "kafka", security=plain) as cluster:
        await check(call)


async def test_redis(local_programs, plain, check, tmp_path):
    async def call(host, ca_file):
        url = f"rediss://{host}:{server.port}"
        async with RedisReader.open(
            Settings(redis_url=url, redis_ca_file=ca_file, redis_password=plain.password)
        ) as view:
            assert (await view.progress()).log is None

    with RedisServer(tmp_path / "redis", security=plain) as server:
        await check(call)


async def test_kubernetes(https, check, tmp_path):
    async def call(host, ca_file):
        cluster = {"server": https.url.replace(LOOPBACK, host), "certificate-authority": str(ca_file)}
        kubeconfig = {
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": {"token": "test-only"}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "current-context": "it",
        }
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
        async with open_api(tmp_path / "kubeconfig") as api:
            assert await api.get("/version")

    await check(call)


async def test_the_oidc_issuer(https, check, tmp_path):
    async def call(host, ca_file):
        write_identity(tmp_path / "identity.yaml", https.url.replace(LOOPBACK, host))
        assert (await Identities(tmp_path / "identity.yaml", ca_file).caller(f"Bearer {https.token()}")).user == "ana"

    await check(call)


async def test_the_cli_through_the_api(https, check, monkeypatch):
    async def call(host, ca_file):
        monkeypatch.setenv("FAIRLOG_URL", https.url.replace(LOOPBACK, host))
        monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
        async with open_session() as session:
            assert await session.get(dict, "me")

    await check(call)
