"""Clusters without mutating policies, and the way from shadow mode to being in charge."""

import re

import pytest
import yaml

from fairlog.kubernetes.jobs import SUSPENDED
from tests.deploy.jobs import ALICE, BOB, GATE, KUEUE_QUEUE, POD, admission, cron_manifest, manifest, marks, refused


def granted(control_plane, identity):
    """The (verb, resource) pairs that the API server allows it beyond what any service account has."""

    def rules(account):
        review = {"spec": {"namespace": "default"}}
        status = account.create("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", review)["status"]
        return {
            (verb, name) for rule in status["resourceRules"] for verb in rule["verbs"] for name in rule["resources"]
        }

    return rules(identity) - rules(control_plane.service_account("default", "default"))


def test_a_shadow_only_reads_and_what_ran_under_it_goes_on_after_the_switch(control_plane, at, alice):
    shadow = control_plane.install_chart({"bridge": {"shadow": True}})
    reading = granted(control_plane, shadow)
    assert {verb for verb, _ in reading} == {"get", "list", "watch"}
    assert not {"secrets", "configmaps", "*"} & {name for _, name in reading}
    kinds = "validatingadmissionpolicies,mutatingadmissionpolicies"
    assert control_plane.admin.kubectl("get", kinds, "-o", "name").stdout == ""
    job = alice.create(at.jobs, manifest(label=KUEUE_QUEUE))
    assert (job["spec"]["suspend"], marks(job)) == (False, {})

    bridge = control_plane.install_chart()
    patched = ("jobs/status", "pods", "namespaces", *(kind.resource for kind in SUSPENDED))
    in_charge = {
        *(("patch", each) for each in patched),
        *((verb, "pods") for verb in ("get", "delete")),
        ("create", "pods/eviction"),
        ("create", "events"),
    }
    assert granted(control_plane, bridge) - reading == in_charge
    bridge.patch(at.job, {"metadata": {"annotations": {"fairlog.io/admission": "1"}}})
    alice.patch(at.job, {"metadata": {"labels": {"team": "vision"}}})
    with refused("cannot change"):
        alice.patch(at.job, {"metadata": {"annotations": BOB}})
    assert alice.patch(at.job, {"spec": {"suspend": True}})["spec"]["suspend"] is True


class TestWithoutMutatingPolicies:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def bridge(control_plane):
        return control_plane.install_chart({"policy": {"mutating": False}})

    @pytest.mark.parametrize("name", ["alice", "carol"])
    @pytest.mark.parametrize("is_cron", [False, True])
    def test_adding_what_the_refusals_say_makes_a_manifest_right(self, control_plane, at, name, is_cron):
        user = control_plane.users[name]
        path, thing = (at.cron_jobs, cron_manifest(manifest())) if is_cron else (at.jobs, manifest())
        for _ in range(2):
            with refused("add to") as refusal:
                user.create(path, thing)
            where, addition = re.search(r"add to (\S+): (\{.*\})", str(refusal.value)).groups()
            part = thing
            for key in where.split("."):
                part = part.setdefault(key, {})
            part.update(yaml.safe_load(addition))
        made = user.create(path, thing)
        assert marks(made["spec"].get("jobTemplate", made))["fairlog.io/user"] == name

    @pytest.mark.parametrize(
        "claim",
        [BOB, ALICE | {"fairlog.io/groups": "research"}, ALICE | {"fairlog.io/groups": "research,vision,admins"}],
    )
    def test_another_name_and_more_or_fewer_groups_are_refused(self, at, alice, claim):
        job = manifest(annotations=claim, suspend=True)
        for path, thing in ((at.jobs, job), (at.cron_jobs, cron_manifest(job))):
            with refused("must say whose it is"):
                alice.create(path, thing)

    def test_only_the_bridge_starts_a_job_or_a_pod(self, at, alice):
        alice.create(at.jobs, manifest(annotations=ALICE, suspend=True))
        with refused(r"only fairlog starts a queued Job.*`fairlog resume team-\w+/train`"):
            alice.patch(at.job, {"spec": {"suspend": False}})
        with refused("must begin at a gate"):
            alice.create(at.pods, {"metadata": manifest(annotations=ALICE)["metadata"], "spec": POD})

    def test_a_cron_job_cannot_be_changed_in_its_makers_name(self, at, alice, bob):
        alice.create(at.cron_jobs, cron_manifest(manifest(annotations=ALICE, suspend=True)))
        with refused("must say whose it is"):
            bob.patch(at.cron_job, {"spec": {"jobTemplate": {"spec": {"parallelism": 9}}}})

    def test_what_a_copy_keeps_of_an_admission_is_refused(self, at, alice):
        with refused("only fairlog writes"):
            alice.create(at.jobs, manifest(annotations=ALICE | marks(admission()), suspend=True))
        gated = manifest(annotations=ALICE, suspend=True)
        gated["spec"]["template"]["spec"]["schedulingGates"] = [GATE]
        with refused("only fairlog sets"):
            alice.create(at.jobs, gated)
