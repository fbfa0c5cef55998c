"""The status of each resource, in Kueue's fields. The condition `Accepted` is fairlog's own."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from fairlog.engine import queries
from fairlog.formats.kueue.provisioning import ProvisioningConfig
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.configuring.resources import Resource
from fairlog_schemas import events as ev
from fairlog_schemas.quantity import Quantity

_LONGEST_MESSAGE = 1000
_ENDLESS_SHARE = 2**63 - 1
_MISSING = {"flavor": "FlavorNotFound", "topology": "TopologyNotFound", "admission_check": "AdmissionCheckNotFound"}
_Obstacle = tuple[str, str]  # a reason and a message


@dataclass
class _Load:
    """Of one queue's workloads that have room. Those that await admission checks are not yet `admitted`."""

    reserving: int = 0
    admitted: int = 0
    reserved: Counter[queries.FlavorResource] = field(default_factory=Counter)
    used: Counter[queries.FlavorResource] = field(default_factory=Counter)

    def add(self, claim: queries.Claim) -> None:
        self.reserving += 1
        self.reserved.update(claim.charges)
        if claim.kind != queries.CHECKING:
            self.admitted += 1
            self.used.update(claim.charges)


class Statuses:
    """As of one moment. A field that is None is to be removed."""

    def __init__(self, state: queries.State, checks: Mapping[str, ProvisioningConfig | str]) -> None:
        self._state = state
        self._checks = checks
        self._loads = defaultdict[object, _Load](_Load)  # by a ClusterQueue's name, and by a route's key
        for claim in (claim for claims in state.claims.values() for claim in claims.own):
            if claim.kind in (queries.RUNNING, queries.EVICTING, queries.CHECKING):
                self._loads[claim.queue.name].add(claim)
                self._loads[claim.workload.route and claim.workload.route.key].add(claim)

    def of(self, resource: Resource, refusal: str | None) -> Json:
        conditions = [_accepted(resource, refusal)]
        fields: Json = {}
        if resource.kind == "ClusterQueue":
            fields = self._cluster_queue(resource.name)
            conditions.append(_active(self._closes_cluster_queue(resource)))
        elif resource.kind == "LocalQueue":
            local = self._state.catalog.local_queues.get((resource.namespace or "", resource.name))
            fields = self._local_queue(resource, local)
            conditions.append(_active(self._closes_local_queue(local)))
        elif resource.kind == "Cohort":
            fields = {"fairSharing": self._sharing(self._state.queues.get(("cohort", resource.name)))}
        elif resource.reading.config_name is not None:
            answer = self._checks.get(resource.name)
            conditions.append(_active(("BadParametersRef", answer) if isinstance(answer, str) else None))
        return fields | {"conditions": [each | {"observedGeneration": resource.generation} for each in conditions]}

    def _cluster_queue(self, name: str) -> Json:
        queue, load = self._state.queues.get(("cluster_queue", name)), self._loads[name]
        return _counts(queue.waiting if queue else 0, load) | {
            "cohortName": queue.policy.cohort if queue else None,
            "flavorsReservation": _by_flavor(queue, load.reserved, with_borrowed=True),
            "flavorsUsage": _by_flavor(queue, load.used, with_borrowed=True),
            "fairSharing": self._sharing(queue),
        }

    def _local_queue(self, resource: Resource, local: ev.LocalQueueSet | None) -> Json:
        key = (resource.namespace or "", resource.name, False)
        route, load = self._state.routes.get(key), self._loads[key]
        queue = self._state.queues.get(("cluster_queue", local.cluster_queue)) if local else None
        waiting = route.phases[queries.Phase.WAITING] - (load.reserving - load.admitted) if route else 0
        return _counts(waiting, load) | {
            "flavorsReservation": _by_flavor(queue, load.reserved, with_borrowed=False),
            "flavorsUsage": _by_flavor(queue, load.used, with_borrowed=False),
            "fairSharing": None,
        }

    def _sharing(self, queue: queries.Queue | None) -> Json | None:
        if queue is None or queue.parent is None or not self._state.catalog.fair_sharing:
            return None
        share = queries.share(self._state, queue)
        return {"weightedShare": _ENDLESS_SHARE if share is None else min(math.ceil(share * 1000), _ENDLESS_SHARE)}

    def _closes_cluster_queue(self, resource: Resource) -> _Obstacle | None:
        if resource.is_deleted:
            return "Terminating", "it is being deleted"
        return self._closes(resource.name)

    def _closes(self, name: str) -> _Obstacle | None:
        queue = self._state.queues.get(("cluster_queue", name))
        if queue is None or queue.deleted:
            return "Refused", "the pool does not have it"
        if queue.policy.stop_policy != "None":
            return "Stopped", f"its stopPolicy is {queue.policy.stop_policy}"
        if not (missing := self._state.catalog.missing_for(queue.policy)):
            return None
        kind, first = missing[0]
        if kind == "admission_check" and isinstance(problem := self._checks.get(first), str):
            return "AdmissionCheckInactive", f"AdmissionCheck {first} cannot be answered: {problem}"
        return _MISSING[kind], "it lacks " + ", ".join(f"{kind.replace('_', ' ')} {name}" for kind, name in missing)

    def _closes_local_queue(self, local: ev.LocalQueueSet | None) -> _Obstacle | None:
        if local is None:
            return "Refused", "the pool does not have it"
        if local.stop_policy != "None":
            return "Stopped", f"its stopPolicy is {local.stop_policy}"
        if (obstacle := self._closes(local.cluster_queue)) is None:
            return None
        reason = "ClusterQueueDoesNotExist" if obstacle[0] == "Refused" else "ClusterQueueIsInactive"
        return reason, f"ClusterQueue {local.cluster_queue} admits nothing: {obstacle[1]}"


def _accepted(resource: Resource, refusal: str | None) -> Json:
    if refusal:
        return _condition("Accepted", False, "Refused", refusal)
    return _condition("Accepted", True, "Accepted", "; ".join(resource.reading.warnings))


def _active(obstacle: _Obstacle | None) -> Json:
    return _condition("Active", obstacle is None, *obstacle or ("Ready", "it can admit workloads"))


def _condition(kind: str, holds: bool, reason: str, message: str) -> Json:
    return {"type": kind, "status": str(holds), "reason": reason, "message": message[:_LONGEST_MESSAGE]}


def _counts(waiting: int, load: _Load) -> Json:
    return {"pendingWorkloads": waiting, "reservingWorkloads": load.reserving, "admittedWorkloads": load.admitted}


def _by_flavor(
    queue: queries.Queue | None, amounts: Counter[queries.FlavorResource], *, with_borrowed: bool
) -> list[Json] | None:
    flavors = []
    for quota in (queue.policy.quotas or ()) if queue else ():
        resources = []
        for name, bounds in quota.resources.items():
            milli = amounts[quota.flavor, name]
            borrowed = {"borrowed": _written(max(0, milli - bounds.nominal.milli))} if with_borrowed else {}
            resources.append({"name": name, "total": _written(milli), **borrowed})
        flavors.append({"name": quota.flavor, "resources": resources})
    return flavors or None


def _written(milli: int) -> str:
    return str(Quantity.from_milli(milli))
