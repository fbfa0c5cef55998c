"""`fairlog get` on the example cluster, in a real Redis."""

import asyncio
import json

import pytest
import redis
from click.testing import CliRunner

from fairlog.cli.backends import kafka as direct
from fairlog.cli.main import main
from fairlog.cli.output import amount, printable
from fairlog.readmodel.keys import Keys
from fairlog.stack.ports import free_port
from fairlog_schemas.quantity import Quantity
from tests.readmodel.example import CONFIG, EVENTS, HOSTILE, submitted
from tests.readmodel.projecting import decided, projected, settings_for


def project(redis_url, events, behind=0):
    async def write():
        async with projected(settings_for(redis_url)) as stored:
            await stored.show(decided(events), behind)

    asyncio.run(write())


@pytest.fixture
def get(redis_url):
    project(redis_url, EVENTS)
    env = {"FAIRLOG_REDIS": redis_url, "FAIRLOG_TOPIC_PREFIX": None}
    return lambda *words: CliRunner().invoke(main, ["get", *words], env=env, catch_exceptions=False, color=True)


def rows(result):
    assert result.exit_code == 0, result.stderr
    return [" ".join(line.split()) for line in result.stdout.splitlines() if line]


def names(result):
    return [item["name"] for item in json.loads(result.stdout)["items"]]


def test_workloads_show_their_state_and_their_place_or_what_they_wait_for(get):
    table = rows(get("workloads"))
    assert [row.split()[:5] for row in table] == [
        ["NAMESPACE", "NAME", "STATE", "PLACE", "CLUSTERQUEUE"],
        ["default", "train", "running", "-", "research"],
        ["default", "tune", "admitted", "-", "research"],
        ["default", "paused", "evicting", "-", "research"],
        ["ml", "urgent", "waiting", "1", "research"],
        ["default", "big", "waiting", "2", "research"],
        ["default", "astray", "waiting", "-", "-"],
        ["default", "done", "succeeded", "-", "research"],
    ]
    assert " bob dev,ops 0 cpu=2 " in table[2]
    assert table[6].endswith("waits for LocalQueue default/nowhere to be created")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["wl", "-u", "ann", "--state", "live"], ["train", "urgent"]),
        (["workload", "-n", "ml"], ["urgent"]),
        (["wl", "-q", "nowhere"], ["astray"]),
        (["wl", "--queue", "research", "--state", "Waiting, ended", "-A"], ["big", "urgent", "done"]),
        (["wl", "--group", "dev"], ["train", "tune"]),
        (["wl", "--prefix", "t"], ["train", "tune"]),
        (["wl", "--line", "research"], ["urgent", "big"]),
        (["wl", "--user", HOSTILE], ["big"]),
        (["cq"], ["research", "teaching"]),
        (["lq", "-n", "ml"], ["main"]),
        (["no"], ["n1", "n2"]),
        (["pool"], ["default"]),
    ],
)
def test_filters_and_short_names_select_what_they_say(get, words, expected):
    assert names(get(*words, "-o", "json")) == expected


def test_a_page_names_the_next(get):
    first = get("workloads", "--limit", "4")
    assert first.stderr == "4 of 7. For the next page, add --after waiting:default/astray\n"
    assert names(get("workloads", "--after", "waiting:default/astray", "-o", "json")) == ["big", "urgent", "done"]


def test_nodes_and_users_come_a_page_at_a_time(get, redis_url):
    nodes = [{"type": "node.set", "name": f"x{number:03}", "capacity": {"cpu": 1}} for number in range(100)]
    nameless = submitted("nameless", 1)
    project(redis_url, [*CONFIG, *nodes, nameless, submitted("train", 1, user="ann")])
    assert get("nodes").stderr == "100 of 102. For the next page, add --after name:x097\n"
    last = get("nodes", "--after", "name:x097")
    assert ([row.split()[0] for row in rows(last)], last.stderr) == (["NAME", "x098", "x099"], "")
    first = get("users", "--limit", "1", "-o", "json")
    assert names(first) == [""]
    assert names(get("users", "--after", json.loads(first.stdout)["next"], "-o", "json")) == ["ann"]


def test_queues_show_the_tree_with_what_is_borrowed_and_lent(get):
    assert rows(get("queues")) == [
        "NAME KIND WAITING INADMISSIBLE ADMITTED EVICTING SHARE RESOURCE NOMINAL USED BORROWED LENT NOTE",
        "lab Cohort 2 2 2 1 - cpu (std) 10 7 0 0",
        "research ClusterQueue 2 2 2 1 0.250 cpu (std) 4 7 3 0",
        "teaching ClusterQueue 0 0 0 0 0.000 cpu (std) 6 0 0 3",
        "NAMESPACE LOCALQUEUE CLUSTERQUEUE WAITING INADMISSIBLE ADMITTED EVICTING NOTE",
        "default main research 1 1 2 1",
        "ml main research 1 1 0 0",
    ]
    assert "cpu (std) 6 0 0 3 - 4" in rows(get("queue", "teaching"))
    assert "Namespace: ml" in rows(get("queue/ml/main"))


def test_nodes_show_where_their_capacity_goes(get):
    assert rows(get("nodes")) == [
        "NAME STATUS WORKLOADS RESOURCE CAPACITY OCCUPIED ALLOCATING ALLOCATED PREEMPTING FREE",
        "n1 ready 3 cpu 16 0.5 2 4 1 8.5",
        "memory 64Gi 0 0 0 0 64Gi",
        "n2 cordoned 0 cpu 8 0 0 0 0 8",
    ]
    assert json.loads(get("node", "n1", "-o", "json").stdout)["free"] == {"cpu": "8500m", "memory": 64 * 2**30}


def test_a_group_shows_its_usage_its_headroom_and_whose_work_it_is(get):
    shown = rows(get("group", "dev"))
    assert shown[:6] == [
        "GROUP QUEUE RUNNING USED LIMIT HEADROOM",
        "dev lab 2 cpu=6 workloads=5 workloads=3",
        "research 2 cpu=6 - workloads=3",
        "USER RUNNING",
        "ann 1",
        "bob 1",
    ]
    assert [row.split()[1] for row in shown[7:]] == ["train", "tune"]
    assert "ann lab 1 cpu=4 cpu=20 cpu=16" in rows(get("users"))


async def test_a_tracker_that_holds_nothing_leaves_redis(redis_url):
    run = [submitted("train", 1, user="ann", groups=["dev"]), {"type": "workload.finished", "name": "train"}]
    *started, finished = decided([*CONFIG, *run])
    tables = [Keys("fairlog").table("default", table) for table in ("users", "groups")]
    with redis.Redis.from_url(redis_url) as client:
        async with projected(settings_for(redis_url)) as stored:
            await stored.show(started)
            assert client.exists(*tables) == 2
            await stored.show([finished])
            assert client.exists(*tables) == 0


def test_a_reservation_shows_its_nodes(get, redis_url):
    config = [
        {"type": "pool.set", "nodes": True, "reservation_delay_s": 1},
        {"type": "cluster_queue.set", "name": "all"},
        {"type": "local_queue.set", "name": "main", "cluster_queue": "all"},
        {"type": "node.set", "name": "n1", "capacity": {"cpu": 4}},
    ]
    project(redis_url, [*config, submitted("small", 1), submitted("large", 4, user="ann"), {"type": "clock.ticked"}])
    assert rows(get("reservations"))[1:] == ["default/large reserved all ann cpu=4 n1"]
    assert "Nodes: n1" in rows(get("rsv", "large"))
    assert "Reserved for: default/large" in rows(get("node", "n1"))


def test_the_configuration_reads_back_as_the_events_that_made_it(get, offline, tmp_path):
    (path := tmp_path / "config.yaml").write_text(get("config").stdout)
    events = [json.loads(line)["event"] for line in offline("replay", path, check=True).stdout.splitlines()]
    events = [inner for event in events for inner in event.get("events", [event])]
    expected = json.loads(get("config", "-o", "json").stdout)["items"]
    assert [event | {"pool": "default"} for event in events] == expected
    assert [event["type"] for event in events] == [event["type"] for event in CONFIG]
    assert events[2]["labels"] == CONFIG[2]["labels"]


def test_users_text_cannot_drive_the_terminal(get):
    asked = [["wl"], ["wl", "big"], ["wl", "-o", "json"], ["config"], ["user", HOSTILE], ["wl", "--pool", HOSTILE]]
    for words in [*asked, [HOSTILE], ["wl", "--state", HOSTILE]]:
        output = get(*words).output
        assert "eve" in output
        assert all(line.isprintable() for line in output.split("\n")), words
    assert json.loads(get("wl", "big", "-o", "json").stdout)["user"] == HOSTILE
    assert printable("Zoë\t\x1b") == "Zoë\\t\\x1b"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["reservations"], 0, 'No reservations found in pool "default".'),
        (["wl", "-u", "nobody"], 0, "No matching workloads found"),
        (["wl", "nope", "-n", "ml"], 1, 'workload "nope" not found in namespace "ml" of pool "default"'),
        (["user", "cy"], 1, "listed only while it holds something"),
        (["nodes", "--pool", "typo"], 1, 'pool "typo" not found'),
        (["workloadz"], 2, "did you mean workloads?"),
        (["nodes", "--user", "ann"], 2, "--user does not apply to nodes"),
        (["wl", "--state", "asleep"], 2, 'there is no state "asleep"'),
        (["wl", "--after", "junk"], 2, "that is no page of this listing"),
        (["nodes", "--after", "n1"], 2, "that is no page of this listing"),
        (["wl", "--limit", "10001"], 2, "a page holds 1 to 10,000"),
        (["wl", "--user", "\udcff"], 2, "is not UTF-8"),
    ],
)
def test_nothing_found_and_bad_questions_are_put_in_words(get, words, status, message):
    result = get(*words)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr


def test_readers_are_told_when_the_view_is_behind_stale_or_absent(get, redis_url, monkeypatch):
    project(redis_url, EVENTS, behind=1200)
    assert get("nodes").stderr == "warning: this view is about 1,200 entries behind the ledger\n"
    with redis.Redis.from_url(redis_url) as client:
        client.hincrby(Keys("fairlog").pulses, "0", -300)
        assert "no projector has updated this view for 5m" in get("nodes").stderr
        client.flushall()
    monkeypatch.setattr(direct, "_REBUILD_PATIENCE_S", 0)
    result = get("nodes")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "run `fairlog projector`" in result.stderr


def test_a_redis_that_is_down_is_one_line(offline):
    result = offline("get", "pools", env={"FAIRLOG_REDIS": f"redis://:secret@127.0.0.1:{free_port()}"})
    assert result.returncode == 1
    assert result.stderr.startswith("fairlog: cannot reach Redis at redis://127.0.0.1:")
    assert result.stderr.count("\n") == 1
    assert "secret" not in result.stderr


@pytest.mark.parametrize(("written", "shown"), [("1500m", "1.5"), ("64Gi", "64Gi"), (123_456_789_012, "~115Gi")])
def test_long_amounts_are_rounded_and_marked(written, shown):
    assert amount(Quantity(written)) == shown
