"""What to do next about the checks that provision."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from fairlog.engine import queries
from fairlog.formats.kueue.provisioning import ProvisioningConfig
from fairlog.kubernetes.marks import EXECUTOR
from fairlog.kubernetes.provisioning.requests import Order, Purpose, Request, Room, merged, name_for, pods_to_ask_for
from fairlog_schemas import events as ev

Report = ev.WorkloadChecked | ev.WorkloadUpdated | ev.WorkloadLost
_LONGEST_MESSAGE = 1000
_BEFORE_ADMISSION = ("Failed", "BookingExpired", "CapacityRevoked")  # a booking is meant to expire once pods run


@dataclass
class Steps:
    orders: list[Order] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    needless: list[Request] = field(default_factory=list)


def next_steps(
    state: queries.State, checks: Mapping[str, ProvisioningConfig | str], requests: Iterable[Request], owner: str
) -> Steps:
    steps, made = Steps(), defaultdict[tuple[int, str], list[Request]](list)
    for request in requests:
        made[request.purpose.room.uid, request.purpose.check].append(request)
    for claim in state.checking:
        if isinstance(claim, queries.Checking) and claim.workload.executor == EXECUTOR:
            for check in claim.checks:
                if isinstance(config := checks.get(check), ProvisioningConfig):
                    _Try(state, claim, check, config, made.pop((claim.workload.uid, check), []), owner).add_to(steps)
    for (uid, _), some in made.items():
        workload = state.by_uid.get(uid)
        kept = workload and (_in_use(workload, some) or _last_failure(workload, some))
        steps.needless += [request for request in some if request is not kept]
        if workload and workload.attempt and kept and (report := _report_of_a_loss(workload, kept)):
            steps.reports.append(report)
    return steps


def is_used_by(request: Request, workload: queries.Workload) -> bool:
    """Whether its present attempt was admitted to the room that the request was for."""
    attempt = workload.attempt
    return attempt is not None and request.purpose.room == _room(attempt, workload.attempts - 1)


def answer(workload: queries.Workload, check: str, message: str, **fields: Any) -> ev.WorkloadChecked:
    return ev.WorkloadChecked(**_about(workload), check=check, message=message[:_LONGEST_MESSAGE], **fields)


@dataclass
class _Try:
    """One check of a workload that has room. `made` are the requests of this try and of earlier ones."""

    state: queries.State
    claim: queries.Checking
    check: str
    config: ProvisioningConfig
    made: list[Request]
    owner: str

    def add_to(self, steps: Steps) -> None:
        workload, config = self.claim.workload, self.config
        room, is_awaited = _room(self.claim, workload.attempts), self.check in self.claim.awaited
        asked = pods_to_ask_for(self.claim, self.state.catalog.flavors, config)
        pods = tuple(merged([*asked.values()]) if config.merges_pod_sets else asked.values())
        name = name_for(workload.name, self.owner, self.check, room, pods, config.class_name, config.parameters)
        current = (each for each in self.made if (each.name == name if is_awaited else each.purpose.room == room))
        request, failed = next(current, None), _last_failure(workload, self.made)
        steps.needless += [each for each in self.made if each is not (request or failed)]
        if request:
            steps.reports += filter(None, [self._verdict(request, is_awaited)])
        elif is_awaited and not asked:
            steps.reports.append(answer(workload, self.check, "it needs no managed resource", state="ready"))
        elif is_awaited:
            purpose = Purpose(self.check, room, failed.purpose.number + 1 if failed else 1, tuple(asked))
            names = {"namespace": workload.namespace, "workload": workload.name, "name": name}
            steps.orders.append(Order(**names, purpose=purpose, config=config, pods=pods))

    def _verdict(self, request: Request, is_awaited: bool) -> ev.WorkloadChecked | None:
        workload, config, number = self.claim.workload, self.config, request.purpose.number
        if failure := _failure(request):
            message = f"try {number} of {config.retries + 1}: ProvisioningRequest {request.name}: {failure}"
            if number > config.retries:
                return answer(workload, self.check, message, state="rejected")
            return answer(workload, self.check, message, state="retry", back_off_s=config.back_off_s(number))
        if not (is_awaited and "Provisioned" in request.conditions):
            return None
        selector = {key: request.details[name] for key, name in config.selectors.items() if name in request.details}
        message = f"ProvisioningRequest {request.name}: {request.conditions['Provisioned']}"
        return answer(workload, self.check, message, state="ready", node_selector=selector)


def _in_use(workload: queries.Workload, made: list[Request]) -> Request | None:
    return next((request for request in made if is_used_by(request, workload)), None)


def _last_failure(workload: queries.Workload, made: list[Request]) -> Request | None:
    """It holds the count of tries, which begins again after an admission."""
    failed = (each for each in made if each.purpose.room.attempts == workload.attempts and _failure(each))
    return max(failed, key=lambda request: request.purpose.number, default=None)


def _report_of_a_loss(workload: queries.Workload, request: Request) -> Report | None:
    """Its nodes are gone, and its new pods would wait for them for ever."""
    if workload.attempt is None or workload.attempt.eviction:
        return None
    about: dict[str, Any] = _about(workload) | {"attempt": workload.attempts}
    if "CapacityRevoked" in request.conditions:
        comment = f"the autoscaler took back the nodes of ProvisioningRequest {request.name}"
        return ev.WorkloadUpdated(**about, active=False, comment=comment)
    if "Failed" in request.conditions:
        return ev.WorkloadLost(**about, reason=f"ProvisioningRequest {request.name}: {_failure(request)}")
    return None


def _failure(request: Request) -> str | None:
    kinds = (kind for kind in _BEFORE_ADMISSION if kind in request.conditions)
    return next((f"{kind}: {request.conditions[kind]}"[:_LONGEST_MESSAGE] for kind in kinds), None)


def _room(claim: queries.Claim, attempts: int) -> Room:
    flavors = sorted({flavor for each in claim.assignments for flavor in each.flavors.values()})
    return Room(claim.workload.uid, attempts, claim.workload.check_failures, tuple(flavors))


def _about(workload: queries.Workload) -> dict[str, Any]:
    return {"namespace": workload.namespace, "name": workload.name, "uid": workload.uid}
