"""The steps of the checks that provision, with the autoscaler's answers given by hand."""

import pytest

from fairlog.kubernetes.provisioning.requests import manifests, read_request
from fairlog.kubernetes.provisioning.steps import next_steps
from fairlog_schemas.times import parse_time
from tests.kubernetes.kueue.copies import Copies
from tests.kubernetes.kueue.resources import checked_by, cluster_queue, flavor, local_queue, provisioning, resource

JOB = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "x", "uid": "1"}}
ONE_POD = [{"requests": {"cpu": 1}}]


class Provisioned(Copies):
    def __init__(self, pod_sets=ONE_POD, other_checks=(), executor="kubernetes", **config):
        super().__init__()
        self.requests, self.decisions = {}, []
        uses = {"admissionChecksStrategy": {"admissionChecks": [{"name": name} for name in ("stock", *other_checks)]}}
        others = [resource("AdmissionCheck", name, controllerName="a-person") for name in other_checks]
        queue = cluster_queue("team", 9, **uses if other_checks else checked_by())
        self.follow(flavor("spot"), queue, local_queue("default"), *provisioning(**config), *others)
        work = {"name": "x", "queue": "main", "executor": executor, "pod_sets": pod_sets}
        self.do("workload.submitted", **work)

    def do(self, kind, after_s=0, **fields):
        self.send({"type": kind, **fields}, after_s)
        self._settle()

    def autoscale(self, *conditions):
        (request,) = self.requests.values()
        request["status"] = {"conditions": [{"type": each, "status": "True", "message": "why"} for each in conditions]}
        self.decisions.clear()
        self._settle()
        return self.decisions[-1] if self.decisions else None

    @property
    def is_admitted(self):
        return self.pool.state.workloads["default/x"].attempt is not None

    def _settle(self):
        while True:
            steps = next_steps(self.pool.state, self.checks, map(read_request, self.requests.values()), "owner")
            if not (steps.orders or steps.reports or steps.needless):
                return
            for order in steps.orders:
                _, request = manifests(order, "owner", JOB)
                request["metadata"] |= {"namespace": order.namespace, "uid": order.name}
                self.requests[order.name] = request
            for needless in steps.needless:
                del self.requests[needless.name]
            for report in steps.reports:
                self.decisions += self.send(report).decisions


def back_offs_until_it_ends(copies, failure):
    waits_s, names = [], set()
    while True:
        names |= copies.requests.keys()
        last = copies.autoscale(*failure)
        if "default/x" not in copies.pool.state.workloads:
            assert (last.outcome, copies.requests, len(names)) == ("failed", {}, len(waits_s) + 1)
            return waits_s
        waits_s.append((parse_time(last.not_before) - copies.pool.time_ms) // 1000)
        copies.do("clock.ticked", waits_s[-1])


@pytest.mark.parametrize(
    ("strategy", "failure", "waits_s"),
    [
        ({}, ["Failed"], [60, 120, 240]),
        ({"backoffLimitCount": 7}, ["Provisioned", "BookingExpired"], [60, 120, 240, 480, 960, 1800, 1800]),
        ({"backoffLimitCount": 0}, ["Failed"], []),
        ({"backoffLimitCount": 1, "backoffBaseSeconds": 0}, ["Failed"], [1]),
    ],
)
def test_each_try_has_its_own_request_and_backs_off_twice_as_long(strategy, failure, waits_s):
    assert back_offs_until_it_ends(Provisioned(retryStrategy=strategy), failure) == waits_s


def test_tries_count_anew_after_an_admission_whose_booking_may_expire():
    copies = Provisioned()
    copies.autoscale("Failed")
    copies.do("clock.ticked", 60)
    copies.autoscale("Provisioned")
    assert (copies.autoscale("Provisioned", "BookingExpired"), copies.is_admitted) == (None, True)
    copies.do("workload.lost", name="x")
    assert copies.requests == {}
    copies.do("clock.ticked", 3600)
    assert back_offs_until_it_ends(copies, ["Failed"]) == [60, 120, 240]


def test_a_booking_that_expires_while_another_check_is_awaited_is_a_retry():
    copies = Provisioned(other_checks=["approval"])
    copies.autoscale("Provisioned")
    assert (copies.is_admitted, len(copies.requests)) == (False, 1)
    assert copies.autoscale("Provisioned", "BookingExpired").reason == "retry"


@pytest.mark.parametrize(("condition", "reason"), [("CapacityRevoked", "suspended"), ("Failed", "lost")])
def test_an_attempt_does_not_outlast_its_nodes(condition, reason):
    copies = Provisioned()
    copies.autoscale("Provisioned")
    assert copies.autoscale("Provisioned", condition).reason == reason


def test_a_request_goes_when_its_workload_gives_up_its_room():
    copies = Provisioned()
    assert len(copies.requests) == 1
    copies.do("workload.updated", name="x", active=False)
    assert copies.requests == {}


def test_work_that_needs_no_managed_resource_passes_and_another_executors_is_left_alone():
    assert Provisioned(managedResources=["nvidia.com/gpu"]).is_admitted
    copies = Provisioned(executor="local")
    assert (copies.is_admitted, copies.requests) == (False, {})


@pytest.mark.parametrize(
    ("policy", "counts"), [({}, [1, 3, 1]), ({"podSetMergePolicy": "IdenticalPodTemplates"}, [4, 1])]
)
def test_pod_sets_that_are_alike_can_be_merged(policy, counts):
    sizes = [("a", 1, 1), ("b", 3, 1), ("c", 1, 2)]
    pod_sets = [{"name": name, "count": count, "requests": {"cpu": cpu}} for name, count, cpu in sizes]
    (request,) = Provisioned(pod_sets, **policy).requests.values()
    assert [each["count"] for each in request["spec"]["podSets"]] == counts
