"""The bridge is killed, finds work that it did not start, and takes over from Kueue."""

import json
import signal
import threading
from collections import Counter

from tests.kubernetes.manifests import SPOT_TAINT, URGENT, queues
from tests.kubernetes.test_jobs import CANCELLED, PREEMPTED, SUCCEEDED
from tests.support import eventually

ON_SPOT = {"nodeSelector": {"kind": "spot"}, "tolerations": [SPOT_TAINT]}


def kind_of(path, body):
    if "/pods/" in path:
        return "place"
    if path.endswith("/status"):
        return "fail" if "conditions" in body["status"] else "reset"
    annotations = body["metadata"]["annotations"]
    return annotations["fairlog.io/status"].partition(":")[0] if "fairlog.io/status" in annotations else "restore"


class Assassin:
    """Kills the bridge as each kind of write to one Job is about to arrive, and again just after it has."""

    def __init__(self, world, name):
        self.kills = Counter()
        self._world, self._name = world, name
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._revive)
        world.relay.before = lambda path, body: self._strike("before", path, body)
        world.relay.after = lambda path, body: self._strike("after", path, body)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_over.set()
        self._thread.join()

    def _strike(self, when, path, body):
        if f"s/{self._name}" not in path or self.kills[when, kind_of(path, body)]:
            return False
        self.kills[when, kind_of(path, body)] += 1
        self._world.bridge.process.kill()
        return True

    def _revive(self):
        while not self._is_over.wait(0.05):
            if self._world.bridge.process.poll() == -signal.SIGKILL:
                self._world.launch_bridge()


def test_killed_before_and_after_every_kind_of_write_it_starts_nothing_twice(world):
    world.install()
    world.add_node("n1", 2)
    world.add_node("n2", 2)
    world.send(*queues(world.namespace, cpu=4, nodes=True))
    world.start_bridge()
    with Assassin(world, "low") as assassin:
        written = world.create("low", cpu=2, parallelism=2)["spec"]["template"]
        assert world.run("low", 2) == ["n1", "n2"]
        world.create("high", cpu=2, labels=URGENT)
        world.let_go("low")
        world.await_status("low", "waiting: ")
        assert world.job("low")["spec"]["template"] == written
        world.run("high")
        world.end("high")
        assert world.run("low", 2) == ["n1", "n2"]
        world.send({"type": "workload.cancelled", "namespace": world.namespace, "name": "low"})
        world.let_go("low")
        eventually(lambda: "Failed" in [each["type"] for each in world.job("low")["status"]["conditions"]])
    kinds = ("admitted", "place", "stopping", "reset", "restore", "waiting", "ended", "fail")
    assert set(assassin.kills) == {(when, kind) for when in ("before", "after") for kind in kinds}
    assert world.story("low") == [*PREEMPTED, "admitted", "evicted cancelled", "released cancelled", "ended cancelled"]
    assert world.story("high") == ["held", "unheld", *SUCCEEDED]
    assert (world.resumptions("low"), world.resumptions("high")) == ([1, 2], [1])


def test_what_happened_while_it_was_down_is_mended_on_both_sides(world):
    world.install()
    world.add_node("n1", 16)
    world.send(*queues(world.namespace, cpu=4, eviction_grace_s=0))
    world.start_bridge()
    for name in ("done", "remade", "cancelled", "steady"):
        world.create(name)
        world.run(name)
    world.create("dropped", queue="nowhere")
    world.await_status("dropped", "waiting: ")
    eventually(lambda: world.events("workload.started", "steady"))

    world.scheduler.pause()  # so that the bridge dies with a submission undecided
    world.create("unsure", queue="nowhere")
    eventually(lambda: b'"unsure"' in world.undecided())
    world.bridge.kill()
    world.end("done")
    world.delete("remade")
    world.create("remade")
    world.scheduler.resume()
    world.send(
        *({"type": "workload.cancelled", "namespace": world.namespace, "name": n} for n in ("cancelled", "dropped"))
    )

    world.start_bridge()
    world.await_story("done", *SUCCEEDED)
    world.await_status("unsure", "waiting: ")
    world.await_status("dropped", "ended: ")
    world.let_go("cancelled")
    world.await_status("remade", "held: ")
    assert world.story("remade") == ["admitted"]
    world.let_go("remade")
    world.await_story("remade", *CANCELLED, "admitted")
    assert (world.story("steady"), world.resumptions("steady")) == (["admitted"], [1])
    assert (world.story("unsure"), world.story("dropped")) == ([], ["ended cancelled"])
    assert len(world.events("workload.submitted", "unsure")) == 1


def test_a_shadow_only_reads_and_records_what_kueue_does_and_then_the_bridge_takes_over(world, tmp_path):
    """The test plays Kueue's part: it resumes and suspends Jobs."""
    world.install(shadow=True)
    world.add_node("n1", 16)
    world.send(*queues(world.namespace, cpu=2))
    world.create("found", suspend=False, pod=ON_SPOT)
    world.run("found")
    world.start_bridge("--shadow")
    world.create("agreed", pod=ON_SPOT)
    world.edit("agreed", suspend=False)
    world.run("agreed")
    world.create("waits", cpu=2, pod=ON_SPOT)
    world.create("favoured", pod=ON_SPOT)
    eventually(lambda: world.events("workload.submitted", "favoured"))
    ledger = tmp_path / "ledger.jsonl"
    ledger.write_text(world.fairlog("ledger", check=True).stdout)
    explained = world.fairlog("explain", f"{world.namespace}/waits", "--from", ledger, "-o", "json", check=True)
    assert json.loads(explained.stdout)["reasons"][0]["resource"] == "cpu"

    world.edit("favoured", suspend=False)
    world.run("favoured")
    world.await_story("favoured", "ended cancelled", "admitted adopted")
    world.end("agreed")
    world.await_story("agreed", *SUCCEEDED)
    world.edit("favoured", suspend=True)
    world.let_go("favoured")
    world.await_story("favoured", "ended cancelled", "admitted adopted", "evicted suspended", "released suspended")
    assert {method for method, _, _ in world.relay.requests} == {"GET"}
    assert 403 not in {status for _, _, status in world.relay.requests}

    ledger.write_text(world.fairlog("ledger", check=True).stdout)
    policy = tmp_path / "policy.jsonl"
    policy.write_text(json.dumps(queues(world.namespace, cpu=9)[3]))
    assert "team" in world.fairlog("usage", "--by", "queue", "--from", ledger, check=True).stdout
    before, after = json.loads(
        world.fairlog("whatif", "--policy", policy, "--from", ledger, "-o", "json", check=True).stdout
    )["runs"]
    assert (before["still_waiting"] > 0, after["change"]["sooner"] > 0) == (True, True)

    assert world.bridge.stop(grace_s=10) == 0
    world.create("stray", suspend=False, pod=ON_SPOT)
    world.create("homeless", queue="nowhere", suspend=False, pod=ON_SPOT)
    pods = {name: world.run(name) and world.pods(name)[0]["metadata"]["uid"] for name in ("found", "stray", "homeless")}
    world.install()
    world.start_bridge()
    for name in ("found", "stray"):
        world.await_status(name, "admitted: ")
    world.await_status("homeless", "refused: it runs outside any quota")
    for name in ("waits", "favoured"):
        assert "cpu" in world.await_status(name, "waiting: ")
    assert world.story("found") == ["admitted adopted", "released finished", "ended cancelled", "admitted adopted"]
    assert {name: world.pods(name)[0]["metadata"]["uid"] for name in pods} == pods
    assert not any("deletionTimestamp" in world.pods(name)[0]["metadata"] for name in pods)
    world.create("high", labels=URGENT)
    world.let_go("stray")
    world.run("high")
