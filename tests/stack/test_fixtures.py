import pytest
import redis


@pytest.mark.parametrize("turn", [1, 2])
def test_each_test_gets_an_empty_redis_and_the_live_mark(stack_env, request, turn):
    with redis.Redis.from_url(stack_env["FAIRLOG_REDIS"]) as client:
        assert client.dbsize() == 0
        client.set("left behind", turn)
    assert request.node.get_closest_marker("live")
