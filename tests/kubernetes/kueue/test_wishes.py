"""From a cluster's resources to a pool's configuration."""

import pytest
from msgspec.structs import replace

from fairlog.formats.manifests import ManifestReader
from fairlog_schemas.parts import Acl
from fairlog_schemas.quantity import Quantity
from tests.kubernetes.kueue.copies import Copies
from tests.kubernetes.kueue.resources import checked_by, cluster_queue, flavor, local_queue, provisioning, resource

BASE = (flavor("spot"), cluster_queue("team", cohortName="lab"), local_queue("vision"))


def test_what_the_pool_refuses_holds_up_nothing_else_and_is_taken_once_it_can_be():
    copies = Copies()
    one, other = resource("Cohort", "a", parentName="b"), resource("Cohort", "b", parentName="a")
    refusals = copies.follow(*BASE, one, other)
    assert [(name, "lies below it" in why, "events[" in why) for name, why in refusals.items()] == [
        ("cohort b", True, False)
    ]
    assert ([*copies.objects], copies.batches) == (
        ["flavor spot", "cluster_queue team", "cohort a", "local_queue vision/main"],
        1,
    )
    assert copies.follow(*BASE, resource("Cohort", "a"), other) == {}
    assert copies.objects["cohort b"].parent == "a"


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"queingStrategy": "StrictFIFO"}, "spec.queingStrategy: no such field"),
        ({"concurrentAdmissionPolicy": {"a": "b"}}, "spec.concurrentAdmissionPolicy: fairlog does not support"),
        ({"cohort": "a", "cohortName": "b"}, "spec.cohort: cohortName names another"),
        ({"preemption": ["Never"]}, "spec.preemption: a list is not allowed"),
    ],
)
def test_an_edit_that_cannot_be_read_leaves_the_queue_as_it_was(spec, problem):
    copies = Copies()
    copies.follow(*BASE)
    before = copies.objects
    refusals = copies.follow(BASE[0], cluster_queue("team", 99, **spec), BASE[2])
    assert refusals["cluster_queue team"].startswith(problem)
    assert copies.objects == before


def test_a_bug_in_a_reader_deletes_nothing(monkeypatch):
    copies = Copies()
    copies.follow(*BASE)
    before = copies.objects
    monkeypatch.setattr(ManifestReader, "read", lambda *_: 1 / 0)
    refusals = copies.follow(BASE[0], cluster_queue("team", 1234), BASE[2])
    assert ("a bug" in refusals["cluster_queue team"], copies.objects) == (True, before)


def test_the_cohort_may_be_named_as_in_either_version():
    copies = Copies()
    copies.follow(cluster_queue("old", cohort="lab"), cluster_queue("new", cohortName="lab", version="v1beta1"))
    assert [each.cohort for each in copies.objects.values()] == ["lab", "lab"]


def test_what_a_manifest_cannot_say_outlasts_its_edits():
    copies = Copies()
    copies.follow(*BASE)
    amended = {"max": {"cpu": Quantity(1)}, "strategy": "Backfill", "max_waiting": 0, "submit_acl": Acl()}
    copies.send(replace(copies.objects["cluster_queue team"], stop_policy="Hold", **amended))
    copies.send({"type": "cohort.set", "name": "lab", "max_runtime_s": 60})
    copies.send({"type": "limits.set", "cohort": "lab", "limits": [{"users": ["*"], "max_workloads": 1}]})
    copies.follow(BASE[0], cluster_queue("team", 8, cohortName="lab"), BASE[2])
    team = copies.objects["cluster_queue team"]
    assert {name: getattr(team, name) for name in amended} == amended
    assert (team.stop_policy, team.quotas[0].resources["cpu"].nominal) == ("None", Quantity(8))
    assert (copies.objects["cohort lab"].max_runtime_s, "limits lab" in copies.objects) == (60, True)


def test_only_the_kinds_that_kueue_has_are_deleted():
    copies = Copies()
    copies.send({"type": "pool.set", "fair_sharing": True})
    copies.send({"type": "budget.set", "name": "b", "user": "ana", "hours": {"cpu": 1}})
    copies.follow(*BASE, resource("Cohort", "lab"))
    copies.follow(BASE[0])
    assert [*copies.objects] == ["pool settings", "flavor spot", "budget b"]


def test_a_pool_under_rules_1_refuses_only_what_needs_an_upgrade():
    copies = Copies(rules=1)
    refusals = copies.follow(*BASE, resource("Topology", "net", levels=[{"nodeLabel": "rack"}]))
    assert "fairlog upgrade" in refusals.pop("topology net")
    assert (refusals, len(copies.objects)) == ({}, 3)


def test_more_than_a_record_holds_goes_in_several_batches():
    copies, labels = Copies(), {f"label-{number}": "x" * 60 for number in range(400)}
    assert copies.follow(*(flavor(f"f{number}", nodeLabels=labels) for number in range(50))) == {}
    assert (len(copies.objects), copies.batches) == (50, 2)


def test_a_flavor_that_is_provisioned_needs_no_nodes_and_its_check_has_days():
    copies, queue = Copies(), cluster_queue("team", flavors=("own", "cloud"), **checked_by("stock", "cloud"))
    copies.follow(flavor("own"), flavor("cloud"), queue, *provisioning())
    assert [copies.objects[f"flavor {name}"].autoscaled for name in ("own", "cloud")] == [False, True]
    assert copies.objects["admission_check stock"].timeout_s == 7 * 86_400


@pytest.mark.parametrize(
    ("manifests", "has_autoscaler", "problem"),
    [
        (provisioning()[:1], True, "ProvisioningRequestConfig stock does not exist"),
        (provisioning(retryStrategy={"backoffMaxSeconds": 2**31}), True, "backoffMaxSeconds: it is too large"),
        (provisioning(), False, "does not serve ProvisioningRequests"),
    ],
)
def test_a_check_that_cannot_be_answered_stops_its_queues(manifests, has_autoscaler, problem):
    copies = Copies()
    copies.follow(BASE[0], cluster_queue("team", **checked_by()), *manifests, has_autoscaler=has_autoscaler)
    assert problem in copies.checks["stock"]
    assert not copies.pool.state.queues["cluster_queue", "team"].active
