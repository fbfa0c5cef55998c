"""Client certificates, ACLs and OAuth tokens, on a broker that demands them."""

import asyncio
import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType, ResourceType

from fairlog.log.tokens import Tokens
from fairlog.settings import Settings
from fairlog.stack.kafka import BrokerPorts, KafkaCluster
from fairlog.stack.ports import LOOPBACK, free_port
from tests.log.helpers import admin, finish
from tests.scheduler.helpers import churn, jsonl, setup
from tests.scheduler.live import logs, start, verdicts
from tests.support.certificates import make_security
from tests.support.commands import Cli, Spawner
from tests.support.waiting import eventually

SESSION_S = 3
# As docs/kafka.md lists them.
RIGHTS = {
    ResourceType.TOPIC: ("CREATE", "DESCRIBE", "DESCRIBE_CONFIGS", "READ", "WRITE"),
    ResourceType.GROUP: ("DESCRIBE", "READ"),
    ResourceType.TRANSACTIONAL_ID: ("DESCRIBE", "WRITE"),
}


class Broker:
    """Anyone may do anything on its plain listener. By certificate one is `certified`, and by token its subject."""

    def __init__(self, folder):
        self.security, ports = make_security(folder / "tls"), BrokerPorts()
        self.by_certificate, self.by_token = f"{LOOPBACK}:{ports.secure}", f"{LOOPBACK}:{free_port()}"
        listeners = f"PLAINTEXT://{LOOPBACK}:{ports.plain},SSL://{self.by_certificate},OAUTH://{self.by_token}"
        module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
        properties = {
            "listeners": f"{listeners},CONTROLLER://{LOOPBACK}:{ports.controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,OAUTH:SASL_SSL",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:trusted",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(self.security.server_pem_file),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(self.security.ca_file),
            "ssl.principal.mapping.rules": "RULE:^.*$/certified/",
            "listener.name.ssl.ssl.client.auth": "required",
            "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.oauth.oauthbearer.sasl.jaas.config": f'{module} required unsecuredLoginStringClaim_sub="b";',
            "listener.name.oauth.oauthbearer.connections.max.reauth.ms": "3600000",  # so a session ends with its token
        }
        self.cluster = KafkaCluster(folder / "kafka", ports=[ports], node_properties=[properties])

    def env(self, server, prefix, **more):
        variables = {"KAFKA": server, "TOPIC_PREFIX": prefix, "PARTITIONS": 1, "KAFKA_CA_FILE": self.security.ca_file}
        return {f"FAIRLOG_{name}": str(value) for name, value in (variables | more).items()}

    def token_env(self, prefix, **more):
        return self.env(self.by_token, prefix, KAFKA_SASL_MECHANISM="OAUTHBEARER", **more)


@pytest.fixture(scope="module")
def broker(local_programs, tmp_path_factory):
    broker = Broker(tmp_path_factory.mktemp("broker"))
    with broker.cluster:
        yield broker


def token(lifetime_s):
    """Unsigned, which is what Kafka's own validator for tests takes."""
    parts = ({"alg": "none"}, {"sub": "trusted", "exp": time.time() + lifetime_s})
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


@pytest.fixture
def token_server():
    grants = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            is_known = self.headers["Authorization"] == "Basic " + base64.b64encode(b"client:s3cret").decode()
            self.send_response(200 if is_known else 401)
            self.end_headers()
            if is_known:
                grants.append(form)
                self.wfile.write(json.dumps({"access_token": token(SESSION_S), "expires_in": SESSION_S}).encode())

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{LOOPBACK}:{server.server_port}/token", grants
        server.shutdown()


def refusal(env):
    result = Cli(env)("publish", "-", input=jsonl(setup("default")))
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    return result.stderr


def test_a_client_certificate_and_the_documented_rights_are_needed_and_enough(broker, redis_url, tmp_path):
    anonymous = broker.env(broker.by_certificate, "acl", REDIS=redis_url)
    assert "FAIRLOG_KAFKA" in refusal(anonymous)
    key, _, certificate = broker.security.server_pem_file.read_text().partition("-----BEGIN CERTIFICATE")
    (tmp_path / "key.pem").write_text(key)
    (tmp_path / "cert.pem").write_text("-----BEGIN CERTIFICATE" + certificate)
    files = {"FAIRLOG_KAFKA_CERT_FILE": str(tmp_path / "cert.pem"), "FAIRLOG_KAFKA_KEY_FILE": str(tmp_path / "key.pem")}
    env = anonymous | files
    assert "give this user the topics, groups and transactional ids that begin with acl." in refusal(env)

    client = admin(Settings(kafka_servers=broker.cluster.bootstrap_servers))
    prefixed, allow = ResourcePatternType.PREFIXED, AclPermissionType.ALLOW
    rights = [(kind, AclOperation[name]) for kind, names in RIGHTS.items() for name in names]
    finish(client.create_acls([AclBinding(k, "acl.", prefixed, "User:certified", "*", o, allow) for k, o in rights]))
    fairlog, spawn = Cli(env), Spawner(env, tmp_path / "logs")
    try:
        eventually(lambda: fairlog("publish", "-", input=jsonl(setup("default"))).returncode == 0)
        services = [start(spawn), spawn("projector")]
        assert verdicts(Settings.from_environment(env), churn("default", 0, 1))[-1].seq == 6
        eventually(lambda: fairlog("status").returncode == 0)
        fairlog("verify", check=True)
        assert [line for service in services for line in logs(service) if line["level"] != "info"] == []
    finally:
        spawn.stop_all()


def test_a_scheduler_outlives_its_tokens(broker, token_server, tmp_path):
    url, grants = token_server
    login = {"KAFKA_TOKEN_URL": url, "KAFKA_TOKEN_SCOPE": "kafka", "KAFKA_USERNAME": "client"}
    assert "TOKEN_URL answered 401" in refusal(broker.token_env("url", KAFKA_PASSWORD="wrong", **login))
    env = broker.token_env("url", KAFKA_PASSWORD="s3cret", **login)
    settings, spawn = Settings.from_environment(env), Spawner(env, tmp_path / "logs")
    try:
        scheduler = start(spawn)
        verdicts(settings, setup("default"))
        time.sleep(SESSION_S + 1)
        assert [entry.refusal for entry in verdicts(settings, churn("default", 0, 1))] == [None, None]
        assert "s3cret" not in scheduler.output()
    finally:
        spawn.stop_all()
    assert grants[0] == {"grant_type": ["client_credentials"], "scope": ["kafka"]}


def test_a_token_file_is_read_at_each_login_and_a_refused_token_is_named(broker, tmp_path):
    env = broker.token_env("file", KAFKA_TOKEN_FILE=(file := tmp_path / "token"))
    file.write_text(token(-60))
    assert "may have refused the token" in refusal(env)
    tokens = Tokens(Settings.from_environment(env))
    stale = asyncio.run(tokens.token())
    file.write_text(token(600) + "\r\n")
    assert asyncio.run(tokens.token()) == file.read_text().strip() != stale
    Cli(env)("publish", "-", input=jsonl(setup("default")), check=True)


def test_a_token_for_msk_is_a_signed_request_to_connect(monkeypatch):
    for name, value in {"ACCESS_KEY_ID": "TESTKEY", "SECRET_ACCESS_KEY": "x", "EC2_METADATA_DISABLED": "true"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    signed = asyncio.run(Tokens(Settings(kafka_aws_region="eu-west-1")).token())
    query = parse_qs(urlsplit(base64.urlsafe_b64decode(signed + "==").decode()).query)
    assert query["Action"] == ["kafka-cluster:Connect"]
    assert query["X-Amz-Credential"][0].split("/")[::2] == ["TESTKEY", "eu-west-1", "aws4_request"]
