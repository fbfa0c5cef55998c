"""The promise to the first in line is found from running sums. It must be what trying every end in turn would find."""

import pytest

from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.workloads import RUNNING
from fairlog.engine.rules import backfill
from tests.engine.driver import Driver, quota
from tests.engine.scenarios import Scenario
from tests.engine.test_effort import calls_of


class AllBackfill(Scenario):
    def cluster_queue(self, name):
        return super().cluster_queue(name) | {"strategy": "Backfill"}

    def submission(self):
        return {"max_runtime_s": self.pick(30, 60, 60, 300, 3000)} | super().submission()

    def single_event(self):
        return self.submission() if self.chance(0.3) else super().single_event()


def plain_promise(state, queue, first):
    overlay = Overlay(state, planned_only=True)
    running = [claim for claim in state.claims_below(queue.root) if claim.kind == RUNNING and claim.end_ms]
    for end_ms in sorted({0, *(claim.end_ms for claim in running)}):
        for claim in (claim for claim in running if claim.end_ms == end_ms):
            overlay.add_charges(claim.queue, claim.charges, -1)
            overlay.add_to_caps(claim, -1)
        if not backfill._try_to_add(overlay, queue, first):
            return backfill.Promise(end_ms, overlay)
    return None


def terms_of(promise, queue):
    return promise and (
        promise.start_ms,
        [promise.leftover.free(account) for account in queue.accounts.values()],
        [vars_of(promise.leftover.tally(level.planned)) for level in queue.capped_path],
    )


def vars_of(tally):
    return tally.amounts, tally.applications


@pytest.mark.parametrize("rules", [1, 2])
def test_the_promise_is_that_of_a_plain_walk(rules, monkeypatch):
    quick, later_starts = backfill.Backfill._earliest_start, []

    def compared(self):
        queue = self._queue
        promise, plain = quick(self), plain_promise(self._state, queue, self.first)
        assert terms_of(promise, queue) == terms_of(plain, queue)
        if promise and promise.start_ms:
            later_starts.append(bool(queue.capped_path))
        return promise

    monkeypatch.setattr(backfill.Backfill, "_earliest_start", compared)
    for seed in range(14):
        list(AllBackfill(seed, rules=rules, runtimes=True, nodes=seed == 0, limits=False, caps=seed % 3 > 0).play(120))
    assert min(later_starts.count(True), later_starts.count(False)) > 10


@pytest.mark.parametrize("size", [lambda cpu: {"quotas": quota(cpu)}, lambda cpu: {"max": {"cpu": cpu}}])
def test_a_promise_costs_no_more_as_more_work_runs_before_it(size):
    def steps(running):
        pool = Driver()
        pool.queue(strategy="Backfill", **size(running + 1))
        for number in range(running):
            pool.submit(f"r{number}", max_runtime_s=1000 + number)
        pool.submit("wide", running + 1)
        assert "admitted" in pool.submit("short", max_runtime_s=5)
        assert "admitted" not in pool.submit("next", max_runtime_s=5)
        count = calls_of(backfill, "_relief", lambda: pool.do("workload.finished", "short"))
        assert "next" in pool.running
        return count

    assert 0 < steps(200) == steps(20)
