"""The policies for batch Jobs, with the mutating ones and with the webhook in their place."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.deploy.jobs import (
    ALICE,
    BOB,
    GATE,
    KUEUE_QUEUE,
    POD,
    QUEUE,
    admission,
    cron_manifest,
    manifest,
    marks,
    refused,
)
from tests.support import eventually


@pytest.fixture(scope="module", autouse=True)
def bridge(mutated_by):
    return mutated_by


def labels(changes):
    return {"metadata": {"labels": changes}}


def annotations(changes):
    return {"metadata": {"annotations": changes}}


def apply(user, at, thing, *options, check=True):
    return user.kubectl("apply", "-n", at.namespace, "-f", "-", *options, stdin=json.dumps(thing), check=check)


@pytest.mark.parametrize("label", [QUEUE, KUEUE_QUEUE])
@pytest.mark.parametrize("given", [{}, {"suspend": False}, {"annotations": BOB | {"note": "kept"}}])
def test_a_new_job_is_suspended_and_belongs_to_who_made_it(at, alice, label, given):
    job = alice.create(at.jobs, manifest(label=label, **given))
    assert job["spec"]["suspend"] is True
    assert job["metadata"]["annotations"] == given.get("annotations", {}) | ALICE


def test_a_job_without_a_queue_is_left_alone(at, alice):
    job = alice.create(at.jobs, manifest(label=None))
    assert (job["spec"]["suspend"], marks(job)) == (False, {})
    for spec in ({"parallelism": 3}, {"suspend": True}, {"suspend": False}):
        assert alice.patch(at.job, {"spec": spec})["spec"].items() >= spec.items()
    with refused("only fairlog writes"):
        alice.patch(at.job, annotations({"fairlog.io/admission": "1"}))


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (labels({QUEUE: None}), "cannot leave its queue"),
        (labels({QUEUE: None}) | {"spec": {"suspend": False}}, "cannot leave its queue|only fairlog starts"),
        ({"metadata": {"labels": None}}, "cannot leave its queue"),
        (annotations({"fairlog.io/user": "bob"}), "cannot change"),
        (annotations({"fairlog.io/groups": None}), "cannot change"),
        (annotations({"fairlog.io/admission": "1"}), "only fairlog writes"),
        ({"metadata": {"finalizers": ["fairlog.io/hold"]}}, "only fairlog writes"),
        ({"spec": {"template": {"spec": {"schedulingGates": [GATE]}}}}, "only fairlog sets"),
    ],
)
def test_nobody_takes_a_waiting_job_round_the_queue(control_plane, at, alice, patch, message):
    alice.create(at.jobs, manifest())
    for user in (alice, control_plane.admin, control_plane.users["carol"]):
        with refused(message):
            user.patch(at.job, patch)


def test_a_waiting_job_may_change_its_queue_size_and_template(at, alice, bob):
    alice.create(at.jobs, manifest())
    spec = {"parallelism": 5, "template": {"spec": {"nodeSelector": {"zone": "a"}}}}
    job = bob.patch(at.job, labels({QUEUE: None, KUEUE_QUEUE: "other"}) | {"spec": spec})
    assert (job["spec"]["parallelism"], job["spec"]["suspend"], marks(job)) == (5, True, ALICE)


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"spec": {"parallelism": 3}}, "cannot grow"),
        ({"spec": {"parallelism": 3, "suspend": True}}, "cannot grow"),
        (labels({KUEUE_QUEUE: "other"}), "cannot change its queue"),
        (labels({QUEUE: "other"}), "cannot change its queue"),
        (labels({KUEUE_QUEUE: None}), "cannot leave its queue"),
        (annotations({"fairlog.io/admission": None}), "only fairlog writes"),
        (annotations({"fairlog.io/admission": "2"}), "only fairlog writes"),
        ({"metadata": {"annotations": None}}, "cannot change"),
    ],
)
def test_what_was_admitted_cannot_be_changed(at, alice, bridge, patch, message):
    alice.create(at.jobs, manifest(label=KUEUE_QUEUE, parallelism=2))
    bridge.patch(at.job, admission())
    with refused(message):
        alice.patch(at.job, patch)


def test_a_job_cannot_grow_by_its_completions_while_its_parallelism_falls(at, alice, bridge):
    alice.create(at.jobs, manifest(parallelism=10, completions=2, completionMode="Indexed"))
    bridge.patch(at.job, admission())
    with refused("cannot grow"):
        alice.patch(at.job, {"spec": {"parallelism": 5, "completions": 5}})


def test_a_user_may_shrink_and_suspend_a_running_job_and_ask_for_it_to_start_again(at, alice, bridge):
    alice.create(at.jobs, manifest(parallelism=2))
    bridge.patch(at.job, admission())
    alice.patch(at.job, {"spec": {"parallelism": 1}} | labels({"team": "vision"}))
    alice.patch(at.job, {"spec": {"suspend": True}})
    assert alice.patch(at.job, {"spec": {"parallelism": 4}})["spec"]["parallelism"] == 4
    for resumed in (False, None):
        job = alice.patch(at.job, {"spec": {"suspend": resumed}})
        assert (job["spec"]["suspend"], marks(job)["fairlog.io/resume"]) == (True, "true")


def test_the_template_stays_as_admitted_until_the_bridge_lets_go(at, alice, bridge):
    alice.create(at.jobs, manifest())
    bridge.patch(at.job, annotations({"fairlog.io/admission": "1"}))  # never started, so Kubernetes would allow it
    elsewhere = {"spec": {"template": {"spec": {"nodeSelector": {"flavor": "reserved"}}}}}
    with refused("cannot change its template"):
        alice.patch(at.job, elsewhere)
    bridge.patch(at.job, annotations({"fairlog.io/admission": None}))
    alice.patch(at.job, elsewhere)


def test_only_a_suspended_job_joins_a_queue_and_then_in_the_name_of_who_queued_it(at, alice):
    alice.create(at.jobs, manifest(label=None, annotations=BOB))
    with refused("suspend it first"):
        alice.patch(at.job, labels({QUEUE: "main"}))
    alice.patch(at.job, {"spec": {"suspend": True}})
    job = alice.patch(at.job, labels({QUEUE: "main"}) | {"spec": {"suspend": False}})
    assert (job["spec"]["suspend"], marks(job)) == (True, ALICE)


def test_a_job_whose_orphans_could_not_be_traced_is_refused(at, alice):
    job = manifest(manualSelector=True, selector={"matchLabels": {"app": "train"}})
    job["spec"]["template"]["metadata"] = {"labels": {"app": "train"}}
    with refused("leave out spec.manualSelector"):
        alice.create(at.jobs, job)


def test_a_copy_of_a_running_job_waits_like_any_other(at, alice, bob, bridge):
    alice.create(at.jobs, manifest())
    own_gate = {"name": "example.org/data"}
    job = bridge.patch(at.job, admission(schedulingGates=[own_gate, GATE]))
    job["metadata"] = {"name": "copy", "labels": {QUEUE: "main"}, "annotations": job["metadata"]["annotations"]}
    del job["spec"]["selector"], job["spec"]["template"]["metadata"]  # Kubernetes itself refuses these
    copy = bob.create(at.jobs, job)
    assert (copy["spec"]["suspend"], marks(copy)) == (True, BOB)
    assert copy["spec"]["template"]["spec"]["schedulingGates"] == [own_gate]


@pytest.mark.parametrize("spec", [{}, {"suspend": True}, {"suspend": False}])
def test_applying_a_manifest_again_neither_starts_nor_stops_its_job(at, alice, bridge, spec):
    for _ in range(2):
        apply(alice, at, manifest(**spec))
        assert alice.get(at.job)["spec"]["suspend"] is True
    admitted = bridge.patch(at.job, admission())
    apply(alice, at, manifest(**spec))
    job = alice.get(at.job)
    assert (job["spec"], marks(job)) == (admitted["spec"], marks(admitted))


def test_a_manifest_that_changes_suspend_means_it(at, alice, bridge):
    apply(alice, at, manifest())
    bridge.patch(at.job, {"spec": {"suspend": False}})
    apply(alice, at, manifest(suspend=True))
    assert alice.get(at.job)["spec"]["suspend"] is True
    apply(alice, at, manifest(suspend=False))
    job = alice.get(at.job)
    assert (job["spec"]["suspend"], marks(job)["fairlog.io/resume"]) == (True, "true")


def test_server_side_apply_can_be_repeated(at, alice, bridge):
    for _ in range(2):
        apply(alice, at, manifest(), "--server-side")
    assert alice.get(at.job)["spec"]["suspend"] is True
    admitted = admission()
    del admitted["spec"]["template"]["spec"]["tolerations"]  # a list with two managers is a conflict
    bridge.patch(at.job, admitted)
    apply(alice, at, manifest(), "--server-side")
    assert alice.get(at.job)["spec"]["suspend"] is False


def test_the_job_controller_and_the_garbage_collector_go_on_working(control_plane, at, alice, bridge):
    alice.create(at.jobs, manifest(parallelism=2))
    bridge.patch(at.job, admission())
    eventually(lambda: alice.get(at.job)["status"].get("active") == 2)
    assert alice.delete(at.job, propagationPolicy="Foreground")["metadata"]["finalizers"] == ["foregroundDeletion"]
    eventually(lambda: not alice.get(at.jobs)["items"] and not alice.get(at.pods)["items"])


def test_the_jobs_of_a_cron_job_belong_to_who_last_changed_its_template(control_plane, at, alice, bob):
    def template_marks(cron_job):
        return marks(cron_job["spec"]["jobTemplate"])

    assert template_marks(alice.create(at.cron_jobs, cron_manifest(manifest(annotations=BOB)))) == ALICE
    assert template_marks(bob.patch(at.cron_job, {"spec": {"concurrencyPolicy": "Forbid"}})) == ALICE
    assert template_marks(bob.patch(at.cron_job, {"spec": {"jobTemplate": {"spec": {"parallelism": 2}}}})) == BOB

    overdue = (datetime.now(UTC) - timedelta(minutes=2)).strftime("%FT%TZ")  # or the test would wait for the clock
    control_plane.admin.patch(f"{at.cron_job}/status", {"status": {"lastScheduleTime": overdue}})
    alice.patch(at.cron_job, {"spec": {"suspend": False}})
    (job,) = eventually(lambda: alice.get(at.jobs)["items"])
    assert (job["spec"]["suspend"], marks(job)) == (True, BOB)

    alice.kubectl("create", "job", "train", "--from=cronjob/nightly", "-n", at.namespace)
    assert marks(alice.get(at.job)) == ALICE


def test_a_trusted_user_may_name_another_but_cannot_skip_the_queue(control_plane, at):
    carol = control_plane.users["carol"]
    job = carol.create(at.jobs, manifest(annotations=BOB))
    assert (job["spec"]["suspend"], marks(job)) == (True, BOB)
    assert marks(carol.create(at.jobs, manifest("own"))) == {"fairlog.io/user": "carol", "fairlog.io/groups": ""}


def test_a_group_with_a_comma_does_not_pass_for_two(control_plane, at):
    caller = ("--as=alice", "--as-group=cn=x,admins", "--as-group=vision")
    apply(control_plane.admin, at, manifest(), *caller)
    assert marks(control_plane.admin.get(at.job))["fairlog.io/groups"] == "vision"


def test_chosen_namespaces_take_no_job_without_a_queue(control_plane, at, alice):
    control_plane.admin.patch(f"/api/v1/namespaces/{at.namespace}", labels({"batch": "true"}))
    eventually(lambda: alice.http.post(at.jobs, json=manifest(label=None), params={"dryRun": "All"}).is_error)
    for path, make in ((at.jobs, lambda job: job), (at.cron_jobs, cron_manifest)):
        with refused("needs a queue"):
            alice.create(path, make(manifest(label=None)))
        alice.create(path, make(manifest()))


def test_an_administrator_can_start_a_job_by_acting_as_the_bridge(control_plane, at, alice, bridge):
    alice.create(at.jobs, manifest())
    patch = ("patch", "job", "train", "-n", at.namespace, "-p", '{"spec": {"suspend": false}}')
    control_plane.admin.kubectl(*patch, "--as", bridge.name)
    assert alice.get(at.job)["spec"]["suspend"] is False


def test_the_bridge_may_place_a_gated_pod_and_touch_no_other(at, alice, bridge):
    pod = alice.create(at.pods, {"metadata": {"name": "gated"}, "spec": POD | {"schedulingGates": [GATE]}})
    with refused("may only place"):
        bridge.patch(f"{at.pods}/gated", {"spec": {"containers": [pod["spec"]["containers"][0] | {"image": "other"}]}})
    bridge.patch(f"{at.pods}/gated", {"spec": {"nodeSelector": {"zone": "a"}, "schedulingGates": None}})
    with refused("may only place"):
        bridge.patch(f"{at.pods}/gated", labels({"app": "other"}))
