import pytest
import redis
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from fairlog.stack.kafka import KafkaCluster
from fairlog.stack.ports import LOOPBACK
from fairlog.stack.redis import RedisServer
from tests.support import eventually
from tests.support.certificates import make_security

pytestmark = pytest.mark.usefixtures("local_programs")


def send(config, value):
    errors = []
    producer = Producer(config | {"acks": "all"})
    producer.produce("kept", value, partition=0, on_delivery=lambda error, _: errors.append(error))
    producer.flush(90)
    assert errors == [None]


def test_three_secured_brokers_keep_a_record_through_the_loss_of_one(tmp_path):
    security = make_security(tmp_path / "tls")
    with KafkaCluster(tmp_path, 3, security=security) as cluster:
        plain = {"bootstrap.servers": cluster.bootstrap_servers, "log_level": 0}
        admin = AdminClient(plain)
        admin.create_topics([NewTopic("kept", 1, replica_assignment=[[0, 1, 2]])])["kept"].result()
        mechanisms = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
        for mechanism in mechanisms:
            secured = {
                "bootstrap.servers": cluster.secure_bootstrap_servers,
                "security.protocol": "SASL_SSL",
                "ssl.ca.location": str(security.ca_file),
                "sasl.mechanism": mechanism,
                "sasl.username": security.username,
                "sasl.password": security.password,
            }
            send(secured, mechanism)

        cluster.brokers[0].kill()
        send(plain, "without the leader")
        cluster.start()
        eventually(lambda: len(admin.list_topics("kept", timeout=30).topics["kept"].partitions[0].isrs) == 3)

        consumer = Consumer(plain | {"group.id": "reader", "enable.auto.commit": False})
        consumer.assign([TopicPartition("kept", 0, 0)])
        assert [record.value().decode() for record in consumer.consume(4, 60)] == [*mechanisms, "without the leader"]
        consumer.close()


def test_a_secured_redis_demands_its_password_and_comes_back_with_what_it_saved(tmp_path):
    security = make_security(tmp_path / "tls", password="with / and @")
    with RedisServer(tmp_path / "redis", security=security) as server, redis.Redis.from_url(server.url) as client:
        client.set("saved", 1)
        client.save()
        client.set("lost", 1)
        server.kill()
        server.start()
        client.connection_pool.disconnect()
        assert client.keys() == [b"saved"]
        stranger = redis.Redis(LOOPBACK, server.port, ssl=True, ssl_ca_certs=str(security.ca_file), retry=None)
        with stranger, pytest.raises(redis.AuthenticationError):
            stranger.get("saved")
