"""When a gang starts and ends, and when a node is given up. No server is needed."""

from itertools import combinations

import pytest

from fairlog.client import Attempt, Eviction, Pods
from fairlog.dispatch.gangs import Gang
from fairlog.dispatch.orders import Order
from fairlog.dispatch.silence import Listener, choose_peers, vouchers_needed
from fairlog.heartbeats.roll import Mark, Record
from fairlog.heartbeats.wire import MOST_PEERS, Heartbeat, Meeting, NodeState, Peer, Share, Timing
from fairlog_schemas.events import type_of

TIMING = Timing(45)


def order(evicted=False):
    pods = Pods(name="main", count=2, requests={}, flavors={}, nodes={"a": 1, "b": 1})
    names = {"pool": "p", "namespace": "n", "name": "w", "user": None, "cluster_queue": "q", "submitted": ""}
    eviction = Eviction(reason="preempted", by=None, deadline_s=0) if evicted else None
    state = {"has_started": False, "adopted": False, "eviction": eviction}
    return Order(id="now", attempt=Attempt(**names, **state, uid=1, number=2, payload=b"", pod_sets=(pods,)))


def record(state=None, of="now", stamp="1", steady_s=1000, given_up=False):
    shares = (Share(order=of, uid=1, pods=1, state=state, reason=f"it {state}", port=7),) if state else ()
    contact = Peer(address="there", port=1, key="k")
    node = NodeState(machine="m", boot="b", uptime_ms=0, contact=contact, capacity={}, shares=shares, steady_s=steady_s)
    return Record(Heartbeat(name="n", host="h", node=node), stamp, 0, Mark(stamp, (of,)) if given_up else None)


def test_a_gang_starts_once_all_are_ready_and_nothing_is_left_of_its_last_attempt():
    ready = {"a": record("ready"), "b": record("ready")}
    assert Gang(order(), ready).meeting() == Meeting("there", 7)
    assert Gang(order(evicted=True), ready).meeting() is None
    for change in ({"b": record()}, {"b": record("failed")}, {"b": record("ready", given_up=True)}):
        assert Gang(order(), ready | change).meeting() is None
    for state in ("ready", "running"):
        assert Gang(order(), ready | {"c": record(state, of="before")}).meeting() is None
        assert Gang(order(), ready | {"c": record(state, of="before", given_up=True)}).meeting()
    assert Gang(order(), ready | {"c": record("stopped", of="before")}).meeting()


@pytest.mark.parametrize(
    ("a", "b", "evicted", "report"),
    [
        (record("succeeded"), record("running"), False, None),
        (record("failed"), record("running"), False, None),
        (record("stopped"), record(), True, None),
        (record("succeeded"), record("succeeded"), True, ("workload.finished", None)),
        (record("stopped"), record("failed"), False, ("workload.finished", "it failed")),
        (record("stopped"), record("failed"), True, ("workload.released", None)),
        (record("failed"), record("lost"), False, ("workload.lost", "it lost")),
        (record("failed"), record("running", given_up=True), False, ("workload.lost", "node b fell silent")),
        (record("running"), record("running", given_up=True), False, None),
        (record("succeeded"), record("succeeded", given_up=True), False, ("workload.finished", None)),
    ],
)
def test_a_gang_is_reported_only_when_all_of_it_has_stopped(a, b, evicted, report):
    found = Gang(order(evicted), {"a": a, "b": b}).last_report()
    assert (found and (type_of(found), getattr(found, "reason", None))) == report


def is_given_up(peers, after_s=45):
    """`peers` holds, for each, the record that is new at the end, or None if it has been silent too."""
    listener, board = Listener(), dict.fromkeys(("x", *peers), record())
    listener.listen(board, 0)
    listener.listen(board | {name: each for name, each in peers.items() if each}, after_s)
    return listener.has_stopped_its_pods("x", list(peers), TIMING)


def test_silence_counts_only_from_the_listeners_start_and_only_if_others_are_heard():
    heard = record(stamp="2")
    assert [is_given_up({"a": heard, "b": heard}, after_s) for after_s in (44, 45)] == [False, True]
    assert not is_given_up({"a": None, "b": None}, after_s=10_000)
    assert [is_given_up({}, after_s) for after_s in (44, 45)] == [False, True]


@pytest.mark.parametrize("size", range(1, 7))
def test_a_node_is_given_up_exactly_if_too_few_peers_can_have_vouched(size):
    names = [f"peer{number}" for number in range(size)]
    for count in range(size + 1):
        for vouchers in combinations(names, count):
            peers = {name: record(stamp="2", steady_s=44 if name in vouchers else 46) for name in names}
            assert is_given_up(peers) == (count < vouchers_needed(size))
    assert 2 * (vouchers_needed(size) + 1) > size + 1


def test_a_lease_and_its_grace_end_before_the_witnesses_word_does():
    for timing in map(Timing, (3, 45, 86_400)):
        assert timing.lease_s + timing.grace_s < timing.timeout_s * 4 / 5


def test_a_large_pool_gives_each_node_a_few_peers_that_seldom_change():
    names = [f"n{number}" for number in range(100)]
    peers = choose_peers("n0", names)
    assert (len(peers), "n0" in peers) == (MOST_PEERS, False)
    assert len(set(peers) - set(choose_peers("n0", [*names, "new"]))) <= 1
