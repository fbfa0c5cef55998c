import json
import subprocess
import sys

import pytest

from fairlog.errors import InputError, UnavailableError
from fairlog.settings import Settings


@pytest.fixture
def read(tmp_path):
    return lambda **given: Settings.from_environment(
        {"FAIRLOG_HOME": str(tmp_path)} | {f"FAIRLOG_{name}": value for name, value in given.items()}
    )


def test_without_addresses_or_a_local_stack_it_says_what_to_do(read):
    with pytest.raises(UnavailableError, match="run `fairlog up`, or set FAIRLOG_KAFKA and FAIRLOG_REDIS"):
        _ = read().kafka


def test_the_local_stack_is_used_only_if_neither_address_is_set(read, tmp_path):
    (tmp_path / "stack.json").write_text(json.dumps({"kafka": "127.0.0.1:1", "redis": "redis://127.0.0.1:2"}))
    assert (read(KAFKA="").kafka, read().redis) == ("127.0.0.1:1", "redis://127.0.0.1:2")
    assert read(KAFKA=" a:1, [::1]:2, ").kafka == "a:1,[::1]:2"
    with pytest.raises(UnavailableError, match="set FAIRLOG_REDIS"):
        _ = read(KAFKA="a:1").redis


def test_a_damaged_stack_file_is_named(read, tmp_path):
    (tmp_path / "stack.json").write_text("[")
    with pytest.raises(InputError, match=r"stack\.json"):
        read()


def test_no_secret_is_shown(read):
    settings = read(
        REDIS="rediss://u:s3cret@host:1/2?password=s3cret",
        REDIS_PASSWORD="s3cret",
        KAFKA_USERNAME="u",
        KAFKA_PASSWORD="s3cret",
    )
    assert "s3cret" not in repr(settings)
    assert settings.redis_address == "rediss://host:1/2"
    through_sentinels = read(
        REDIS="redis+sentinel://u:s3cret@[::1]:1,[::2],b:3/Main/2", REDIS_SENTINEL_PASSWORD="s3cret"
    )
    assert "s3cret" not in repr(through_sentinels)
    assert through_sentinels.redis_address == "redis+sentinel://[::1]:1,[::2],b:3/Main/2"


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"KAFKA": "u:s3cret@host:9092"}, "FAIRLOG_KAFKA"),
        ({"KAFKA": "host:99999"}, "FAIRLOG_KAFKA"),
        ({"REDIS": "redis://u:s3cret/x@host"}, "FAIRLOG_REDIS"),
        ({"REDIS": "redis://u:12/s3cret@host"}, "FAIRLOG_REDIS"),
        ({"REDIS": "host:6379"}, "FAIRLOG_REDIS"),
        ({"REDIS": "redis+sentinel://a:1,b:2"}, "/NAME"),
        ({"REDIS": "redis+sentinel://a:1,,b:2/main"}, "FAIRLOG_REDIS"),
        ({"REDIS": "redis+sentinel://u:12/s3cret@a:1/main"}, "FAIRLOG_REDIS"),
        ({"KAFKA_PASSWORD": "s3cret"}, "FAIRLOG_KAFKA_USERNAME"),
        ({"KAFKA_KEY_FILE": "-----BEGIN s3cret"}, "FAIRLOG_KAFKA_KEY_FILE"),
        ({"KAFKA_SASL_MECHANISM": "GSSAPI"}, "SCRAM-SHA-512"),
        ({"KAFKA_SASL_MECHANISM": "OAUTHBEARER"}, "exactly one of FAIRLOG_KAFKA_TOKEN_FILE"),
        ({"KAFKA_AWS_REGION": "eu-west-1"}, "MECHANISM=OAUTHBEARER"),
        ({"KAFKA_SASL_MECHANISM": "OAUTHBEARER", "KAFKA_TOKEN_URL": "https://a"}, "FAIRLOG_KAFKA_USERNAME"),
        ({"KAFKA_TOKEN_FILE": "s3cret"}, "a file that holds the token"),
        ({"KAFKA_COMPRESSION": "zip"}, "gzip, snappy"),
        ({"KAFKA_TLS": "maybe"}, "true or false"),
        ({"PARTITIONS": "0"}, "FAIRLOG_PARTITIONS"),
        ({"TOPIC_PREFIX": "a b"}, "FAIRLOG_TOPIC_PREFIX"),
        ({"REPLICATION": "1", "MIN_ISR": "2"}, "FAIRLOG_MIN_ISR"),
        ({"REDIS": "redis://host", "REDIS_CA_FILE": __file__}, "rediss://"),
    ],
)
def test_a_bad_value_is_refused_by_name_without_its_secret(read, given, named):
    with pytest.raises(InputError, match=named) as refusal:
        read(**given)
    assert "s3cret" not in str(refusal.value)


def test_importing_settings_loads_no_client_library():
    code = "import sys, fairlog.settings; print(sorted({'aiokafka', 'redis', 'msgspec'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
