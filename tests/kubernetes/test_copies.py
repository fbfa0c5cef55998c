"""What the bridge keeps of a large cluster, and how much it does for it."""

import asyncio
from types import SimpleNamespace

from fairlog.kubernetes import managing, marks, reasons
from fairlog.kubernetes.cache import Cache
from fairlog.kubernetes.jobs import read_job
from fairlog.kubernetes.objects import read_pod
from tests.kubernetes import manifests
from tests.kubernetes.manifests import container
from tests.kubernetes.test_steps import job, pool, workload


def running_pod(name, version, **status):
    names = {"namespace": "ns", "name": name, "uid": name, "resourceVersion": version}
    spec = {"nodeName": "n1", "containers": [container(name, requests={"cpu": "1"})]}
    return read_pod({"metadata": names, "spec": spec, "status": {"phase": "Running"} | status})


def test_a_kubelets_report_is_no_change_and_pods_that_ask_the_same_share_their_requests():
    assert running_pod("a", "1") == running_pod("a", "2", podIP="10.0.0.1")
    assert running_pod("a", "1") != running_pod("a", "2", conditions=[{"type": "Ready", "status": "True"}])
    assert running_pod("a", "1").requests is running_pod("b", "1").requests


def test_a_job_is_kept_without_its_commands_and_once_it_has_ended_without_its_template():
    pod = {"containers": [container(requests={"cpu": "7"}) | {"args": ["bulk"]}], "volumes": [{"name": "bulk"}]}
    live = manifests.job("train", pod=pod)
    live["metadata"] |= {"namespace": "ns", "uid": "u", "resourceVersion": "1", "annotations": {"applied": "bulk"}}
    ended = live | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    kept = [repr(read_job(each)) for each in (live, ended)]
    assert [("bulk" in each, "cpu" in each) for each in kept] == [(False, True), (False, False)]


async def test_an_object_that_cannot_be_read_is_left_out_and_the_others_are_kept():
    async def pages(_path):
        items = [{"metadata": {"name": name, "creationTimestamp": ""}} for name in ("1", "odd", "2")]
        yield {"metadata": {"resourceVersion": "1"}, "items": items}

    cache = Cache("/things", lambda thing: int(thing["metadata"]["name"]), lambda old, new: None)
    await cache._list(SimpleNamespace(pages=pages))
    assert cache.items == {"1": 1, "2": 2}


async def test_costly_reasons_take_a_share_of_the_time_and_a_job_that_had_none_gets_it_later(monkeypatch):
    clock, pauses = SimpleNamespace(cpu_s=0.0), []

    def why_waiting(_key):
        clock.cpu_s += 0.25
        return "nodes", "no node has room"

    async def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) == 2:
            raise asyncio.CancelledError

    monkeypatch.setattr(reasons, "time", SimpleNamespace(thread_time=lambda: clock.cpu_s, monotonic=lambda: 100))
    monkeypatch.setattr(reasons, "asyncio", SimpleNamespace(sleep=sleep))
    copy, jobs = pool(workloads=(workload(),)), {}
    copy.why_waiting = why_waiting
    rationed = reasons.Reasons(copy, jobs.get, lambda keys: None)
    told = [rationed.news_for(job()) for _ in range(7)]
    assert told == ["no node has room"] * 5 + ["see `fairlog explain ns/train --pool default`"] * 2

    jobs["ns/train"] = job(annotations={marks.STATUS: managing.WAITING + told[-1]})
    await asyncio.gather(rationed.keep_up(), return_exceptions=True)
    assert (rationed.news_for(jobs["ns/train"]), pauses[1]) == ("no node has room", 2.5)
