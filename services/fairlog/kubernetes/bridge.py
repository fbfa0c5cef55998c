"""Looks at each name whenever either side changes, and carries out its next step."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import structlog

from fairlog.client import Change, Client
from fairlog.kubernetes import gating, managing, metrics, shadowing, writes
from fairlog.kubernetes.agenda import Agenda
from fairlog.kubernetes.api import Api, ApiError, Json
from fairlog.kubernetes.cluster import Cluster
from fairlog.kubernetes.facts import Facts
from fairlog.kubernetes.inventory import Inventory
from fairlog.kubernetes.jobs import QUEUED, Job, path_of, split_key
from fairlog.kubernetes.marks import key_of_job, origin_of
from fairlog.kubernetes.objects import may_run
from fairlog.kubernetes.outbox import Outbox
from fairlog.kubernetes.pool import PoolCopy
from fairlog.kubernetes.reasons import Reasons
from fairlog.kubernetes.steps import Step, Wait
from fairlog.service.health import Health
from fairlog_schemas import events as ev

_STEPS_AT_ONCE = 16  # of those that call the API server
_FIRST_RETRY_S = 0.05
_LONGEST_RETRY_S = 10
_AFTER_A_BUG_S = 60
_BETWEEN_WARNINGS_S = 600
_OVERTAKEN = (404, 409)
_LATE = ("already_live", "not_live", "stale_attempt", "stale_uid", "work_is_running", "wrong_phase")
_ASKING = ("submit", "adopt", "replace", "update")
logger = structlog.get_logger()


@dataclass(slots=True)
class _Notes:
    """Only timing and what would otherwise be repeated. Losing them loses nothing."""

    standing: object = None
    since_s: float = 0
    unready_since_s: float | None = None
    last_step: Step | None = None
    setbacks: int = 0
    problem: str | None = None
    loss: ev.WorkloadLost | None = None  # without it the attempt goes on, until its trouble is seen again
    next_warning_s: float = 0


class Bridge:
    def __init__(
        self, api: Api, client: Client, pool: str, tasks: asyncio.TaskGroup, health: Health, *, shadow: bool
    ) -> None:
        self.cluster = Cluster(self)
        self.pool = PoolCopy(pool)
        self.outbox = Outbox(client, self.pool, tasks, health)
        self.agenda = Agenda(3, self._rank)
        self.unqueued: dict[str, bool] = {}  # Jobs that can have no workload as things stand, and whether they run
        self.inventory = Inventory(self.cluster, self.pool, self.outbox)
        self.pod_annotations: Callable[[str], Mapping[str, Json]] = lambda _: {}  # by workload, and then by pod set
        self._reasons = Reasons(self.pool, self.cluster.job, self.look_at_jobs)
        self._api = api
        self._tasks = tasks
        self._shadow = shadow
        self._notes: dict[str, _Notes] = {}
        self._rejections: dict[str, tuple[object, str]] = {}
        self._slots = asyncio.Semaphore(_STEPS_AT_ONCE)

    def look_at_jobs(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.agenda.add(key)

    def look_at_nodes(self, names: Iterable[str]) -> None:
        self.inventory.nodes.update(names)

    def look_at_namespaces(self, names: Iterable[str]) -> None:
        self.inventory.namespaces.update(names)

    def pool_changed(self, change: Change) -> None:
        if self._shadow:
            shadowing.refuse_a_pool_in_charge(self.pool.name, change.workloads)
        are_rules_new = change.rules != self.pool.rules
        self.pool.apply(change)
        self.outbox.pool_moved.set()
        for workload in change.workloads:
            self.agenda.add(key := key_of_job(workload))
            if self.pool.has_nodes:
                self.look_at_nodes(pod.node for pod in self.cluster.pods_of(key) if pod.node)
        if are_rules_new:
            self.look_at_nodes(self.cluster.nodes.items)
        for event in change.configuration:
            if isinstance(event, ev.NodeSet | ev.NodeDeleted):
                self.look_at_nodes([event.name])
            elif isinstance(event, ev.NamespaceSet | ev.NamespaceDeleted):
                self.look_at_namespaces([event.name])
            else:
                are_rules_new = True
            if isinstance(event, ev.PoolSet):
                self.look_at_nodes([*self.cluster.nodes.items, *self.pool.names(ev.NodeSet)])
                self.look_at_jobs(key for key, workload in self.pool.by_job.items() if workload.attempt)
        if are_rules_new:
            self._rejections.clear()
            self.look_at_jobs(self.unqueued)
        elif change.configuration:  # an adoption may have lacked a node
            self.look_at_jobs(key for key, runs in self.unqueued.items() if runs)

    async def manifest_of(self, name: str) -> Json | None:
        """That of the object which stands for the workload of this `namespace/name`."""
        job = self.cluster.job(key_of_job(workload)) if (workload := self.pool.workloads.get(name)) else None
        if not (subject := job and writes.subject_of(job, self.cluster.pods_of(job.key))):
            return None
        return await self._api.get(path_of(QUEUED[subject["kind"]], subject["namespace"], subject["name"]))

    async def adopt(self) -> None:
        """What runs is put on the books before anything is submitted that would be given the same room."""
        steps = []
        for key in self.cluster.running_keys():
            await self._slots.acquire()
            self.agenda.claim(key)
            steps.append(self._look_at(key))
        await asyncio.gather(*filter(None, steps))
        await self.inventory.send_differences()

    async def keep_up(self) -> None:
        self._tasks.create_task(self.inventory.keep_up())
        if not self._shadow:
            self._tasks.create_task(self._reasons.keep_up())
        while True:
            await self._slots.acquire()  # first, so that no step is stale by the time that it is taken
            self._look_at(await self.agenda.take())
            await asyncio.sleep(0)

    def _rank(self, key: str) -> int:
        """Evictions have a deadline, and admitted work holds its room idle."""
        attempt = workload.attempt if (workload := self.pool.by_job.get(key)) else None
        return 2 if attempt is None else 1 if attempt.eviction is None else 0

    def _look_at(self, key: str) -> asyncio.Task[None] | None:
        """It is given a slot and the claim to the name, and gives both back."""
        try:
            facts = self._facts(key)
            mode = shadowing if self._shadow else managing if split_key(key)[0].suspend else gating
            step = mode.next_step(facts)
            if isinstance(step, Step):
                return self._tasks.create_task(self._carry_out(key, facts, step))
            self._rest(key, facts, step)
        except Exception:  # one odd Job must not stop all the others
            logger.exception("a bug keeps a Job from being looked at", job=key)
            self.agenda.add_later(key, _AFTER_A_BUG_S)
        self._slots.release()
        self.agenda.give_back(key)
        return None

    def _facts(self, key: str) -> Facts:
        job, workload = self.cluster.job(key), self.pool.by_job.get(key)
        origin, attempt, nodes = origin_of(workload), workload and workload.attempt, self.cluster.nodes.items
        uid = origin.job if origin else job.uid if job else ""
        notes = self._notes.setdefault(key, _Notes())
        standing = (uid, job and job.is_suspended, workload and workload.active, attempt and attempt.number)
        if standing != notes.standing:
            notes.standing, notes.since_s = standing, time.monotonic()
        kind = split_key(key)[0]
        pods = [pod for pod in self.cluster.pods_of(key) if pod.is_of(kind, uid)]
        rejected, rejection = self._rejections.get(key, (None, None))
        facts = Facts(
            key=key,
            job=job,
            workload=workload,
            pods=[pod for pod in pods if may_run(pod, nodes)],
            stranded=[pod for pod in pods if not (pod.outcome or may_run(pod, nodes))],
            ended=[pod for pod in pods if pod.outcome],
            pool=self.pool,
            nodes=nodes,
            defaults=self.cluster.defaults,
            shadow=self._shadow,
            was_found_running=job is not None and job.uid in self.cluster.found_running,
            last_ending=self.cluster.endings.get(uid),
            rejection=rejection if job and rejected == _edition(job) else None,
            wait_reason=self._reasons.news_for(job) if job and origin and not (attempt or self._shadow) else None,
            pod_annotations=self.pod_annotations(attempt.workload) if attempt else {},
            steady_s=time.monotonic() - notes.since_s,
            loss=notes.loss,
            was_warned=time.monotonic() < notes.next_warning_s,
            now_s=time.time(),
        )
        is_watched = job and job.spec and attempt and attempt.has_started and self.pool.recovery_timeout_s
        notes.unready_since_s = (
            (notes.unready_since_s or time.monotonic()) if is_watched and not facts.is_ready else None
        )
        facts.unready_s = time.monotonic() - notes.unready_since_s if notes.unready_since_s else 0
        return facts

    def _rest(self, key: str, facts: Facts, wait: Wait) -> None:
        job, notes = facts.job, self._notes[key]
        notes.last_step, notes.setbacks = None, 0
        if wait.seconds is not None:
            self.agenda.add_later(key, wait.seconds)
        is_live = job is not None and not (job.is_deleted or job.ending)
        self.unqueued.pop(key, None)
        if job and is_live and not facts.origin:
            self.unqueued[key] = not job.is_suspended
            problem = facts.wanted if job.is_suspended else facts.adoption
            if isinstance(problem, str) and problem != notes.problem:
                logger.warning("a Job has no workload", job=key, cause=problem)
                notes.problem = problem
        elif not is_live and not facts.origin:
            del self._notes[key]
            self._rejections.pop(key, None)
            self._reasons.forget(key)

    async def _carry_out(self, key: str, facts: Facts, step: Step) -> None:
        notes, shown = self._notes[key], list[writes.IsShown]()
        notes.loss = step.loss or notes.loss
        if step.name == "warn":
            notes.next_warning_s = time.monotonic() + _BETWEEN_WARNINGS_S
        try:
            is_done = await self._ask_the_cluster(key, facts, step, shown)
        finally:
            self._slots.release()
        await self.agenda.until(key, lambda: all(is_shown() for is_shown in shown))
        if is_done and step.event:
            is_done = await self._tell_the_pool(key, facts, step, step.event)
        if is_done:
            metrics.STEPS.labels(step.name).inc()
            logger.info(step.name, job=key)
        # The same step again means that something undoes it.
        notes.setbacks = notes.setbacks + 1 if not is_done or step == notes.last_step else 0
        notes.last_step = step
        pause_s = min(_FIRST_RETRY_S * 2 ** min(notes.setbacks, 10), _LONGEST_RETRY_S) if notes.setbacks else 0
        if is_done and pause_s:
            await asyncio.sleep(pause_s)
        self.agenda.give_back(key)
        self.agenda.add_later(key, 0 if is_done else pause_s)

    async def _ask_the_cluster(self, key: str, facts: Facts, step: Step, shown: list[writes.IsShown]) -> bool:
        try:
            if step.needs_proof and not await writes.is_proven(self._api, facts):
                return False
            if not step.event:
                await writes.write(self._api, self.cluster, facts, step, shown)
        except ApiError as error:
            notes = self._notes[key]
            if error.status not in _OVERTAKEN and str(error) != notes.problem:
                logger.warning("a step failed, and will be tried again", job=key, step=step.name, cause=str(error))
                notes.problem = str(error)
                if error.status in (400, 403, 422) and not self._shadow:
                    await writes.warn(self._api, facts, "Blocked", f"fairlog cannot {step.name} it: {error}")
            return False
        except Exception:  # as in `_look_at`
            logger.exception("a bug keeps a step from being taken", job=key, step=step.name)
            return False
        return True

    async def _tell_the_pool(self, key: str, facts: Facts, step: Step, event: ev.AnyEvent) -> bool:
        (rejection,) = await self.outbox.send([event])
        if rejection and rejection.reason not in _LATE:
            logger.warning("an event was rejected", job=key, step=step.name, cause=rejection.message)
            if facts.job and step.name in _ASKING:
                self._rejections[key] = _edition(facts.job), rejection.message
        return rejection is None


def _edition(job: Job) -> object:
    """It changes with anything that may change fairlog's answer."""
    return job.uid, job.generation, job.labels
