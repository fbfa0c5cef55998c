"""Looks for small changes that would start a workload. A guess counts only once the scheduler has admitted it."""

from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain

from msgspec.structs import replace

from fairlog.engine.pool import Effort, Pool
from fairlog.engine.queries import HELD, Checking, Diagnosis, Pods, State, Workload, count_step
from fairlog.explain.budget_remedies import more_hours
from fairlog.explain.endings import ending, others_ending
from fairlog.explain.filter_counts import FilterCounts
from fairlog.explain.node_remedies import less_close, loosen, with_pod_set
from fairlog.explain.order import order_reason
from fairlog.explain.quota_remedies import more_room
from fairlog.explain.reasons import READY, victims_in_the_way
from fairlog.explain.rehearsal import Change, Rehearsal, answers, change, decide, is_accepted, merged, update
from fairlog.explain.results import Reason, Remedy
from fairlog.explain.route_remedies import activate, into_line
from fairlog.explain.time_reasons import affordable_runtime_s
from fairlog.explain.words import amount_of, counted, quantity
from fairlog_schemas.events import ClockTicked, WorkloadFinished

Fix = Callable[[Diagnosis], Iterator[Change]]
_MOST_OBSTACLES = 64
_MOST_RIVAL_ROUNDS = 6
_MOST_CHANGES_TO_SPARE = 12
_MOST_OTHER_QUEUES = 4


def remedies_for(rehearsal: Rehearsal, reasons: Sequence[Reason]) -> tuple[Remedy, ...]:
    """The smallest first: that which stops the least other work, and then that with the fewest steps."""
    state, workload = rehearsal.state, rehearsal.workload
    if workload.claim is not None and workload.claim.kind == HELD:
        found = [rehearsal.prove([ending(attempt) for attempt in victims_in_the_way(state, workload.claim)])]
    elif isinstance(workload.claim, Checking):
        found = [rehearsal.prove(answers(workload.claim))]
    elif READY in reasons:
        found = [rehearsal.prove([change("clock", ClockTicked(), "send any event")])]
    else:
        found = [_fixed(rehearsal, more_room)]
        if workload.queued_in is not None:
            found += [_fixed(rehearsal, others_ending), _higher_priority(rehearsal), _asking_less(rehearsal, reasons)]
            found += [_unconstrained(rehearsal), _tolerating(rehearsal), _without_the_blocker(rehearsal, reasons)]
            found.append(_for_less_time(rehearsal))
        found.append(_another_queue(rehearsal))
    proven = sorted({remedy.steps: remedy for remedy in found if remedy}.values(), key=_size)
    return tuple(each for each in proven if not any(set(other.steps) < set(each.steps) for other in proven))


def _size(remedy: Remedy) -> tuple[int, int]:
    finished = sum(isinstance(event, WorkloadFinished) for event in remedy.event.events)
    return len(remedy.evicts) + finished, len(remedy.steps)


def _fixed(rehearsal: Rehearsal, fix: Fix) -> Remedy | None:
    """Clear every obstacle in one batch. Where a rival takes the room, outrank it, and failing that make more."""
    if rehearsal.copies_left < 2:
        return None
    workload = rehearsal.workload
    changes = _clearing(rehearsal, rehearsal.copy(), fix)
    has_outranked = False
    for _ in range(_MOST_RIVAL_ROUNDS):
        if not changes or rehearsal.copies_left < 1:
            break
        pool, remedy = rehearsal.attempt(changes)
        if remedy is not None:
            return _spared(rehearsal, changes, remedy)
        outranking = _outrank(workload, _waiting_priorities(rehearsal.state, workload))
        if not has_outranked and is_accepted(pool, outranking):
            has_outranked, more = True, [outranking]
        elif fix is more_room:
            more = _clearing(rehearsal, pool, fix)
        else:
            break
        changes = merged([*changes, *more])
    return None


def _clearing(rehearsal: Rehearsal, pool: Pool, fix: Fix) -> list[Change]:
    """Applies one fix after another with no pass between, as a batch does. Empty if some obstacle has no fix."""
    changes: list[Change] = []
    state = pool.state
    for _ in range(_MOST_OBSTACLES):
        if rehearsal.workload.uid not in state.by_uid:  # what it came after has failed
            break
        step = _next_step(state, state.by_uid[rehearsal.workload.uid], fix, rehearsal.now_ms)
        if step is None:
            return merged(changes)
        events = [each.event for each in step]
        if not step or decide(pool, events, rehearsal.time_of(step), Effort.APPLY_ONLY).refusal:
            break
        changes += step
    return []


def _next_step(state: State, workload: Workload, fix: Fix, now_ms: int) -> list[Change] | None:
    """None once nothing is in its way."""
    if workload.queued_in is None:
        return list(into_line(state, workload))
    if not workload.queued_in.active:
        return list(activate(state, workload.queued_in))
    diagnosis = Diagnosis(state, workload, workload.queued_in)
    if diagnosis.budgets:
        return list(more_hours(diagnosis, max(now_ms, state.time_ms)))
    if diagnosis.limits or not diagnosis.has_room:
        return list(fix(diagnosis))
    if order_reason(diagnosis) is not None:
        return [_outrank(workload, [other.priority for other in diagnosis.ahead])]
    return None


def _spared(rehearsal: Rehearsal, changes: list[Change], remedy: Remedy) -> Remedy:
    for spare in changes[-_MOST_CHANGES_TO_SPARE:]:
        rest = [each for each in changes if each is not spare]
        if rest and (smaller := rehearsal.prove(rest)) and len(smaller.evicts) <= len(remedy.evicts):
            changes, remedy = rest, smaller
    return remedy


def _waiting_priorities(state: State, workload: Workload) -> list[int]:
    return [other.priority for other in state.by_uid.values() if other.queued_in is not None and other is not workload]


def _outrank(workload: Workload, priorities: Sequence[int]) -> Change:
    priority = max([workload.priority, *priorities]) + 1
    return update(workload, f"raise its priority to {priority}", priority=priority)


def _least(rehearsal: Rehearsal, size: int, option: Callable[[int], Change]) -> Remedy | None:
    """Of options that grow from the smallest change to the largest, the first that starts it, by bisection."""
    best = rehearsal.prove([option(size - 1)]) if size > 0 else None
    low, high = 0, size - 1
    while best is not None and low < high and rehearsal.copies_left > 0:
        middle = (low + high) // 2
        if remedy := rehearsal.prove([option(middle)]):
            best, high = remedy, middle
        else:
            low = middle + 1
    return best


def _higher_priority(rehearsal: Rehearsal) -> Remedy | None:
    workload = rehearsal.workload
    others = (other.priority for other in rehearsal.state.by_uid.values() if other is not workload)
    above = sorted({priority for priority in others if priority >= workload.priority})
    return _least(rehearsal, len(above), lambda index: _outrank(workload, [above[index]]))


def _asking_less(rehearsal: Rehearsal, reasons: Sequence[Reason]) -> Remedy | None:
    workload = rehearsal.workload
    pods = max(workload.shape.pod_sets, key=lambda each: (each.name in {r.pod_set for r in reasons}, each.count))
    where = f" in pod set {pods.name}" if len(workload.shape.pod_sets) > 1 else ""
    step = count_step(pods.spec)

    def fewer(index: int) -> Change:
        count = pods.count - step * (1 + index)
        words = f"{counted(count, 'pod')} instead of {pods.count:,}{where}"
        if pods.spec.min_count is not None:
            return with_pod_set(workload, replace(pods.spec, min_count=count), f"accept as few as {words}")
        return with_pod_set(workload, replace(pods.spec, count=count), f"ask for {words}")

    def smaller(resource: str) -> Remedy | None:
        amounts = _amounts_to_be_had(rehearsal.state, reasons, pods, resource)

        def option(index: int) -> Change:
            requests = pods.spec.requests | {resource: quantity(resource, amounts[index])}
            before = quantity(resource, pods.each[resource])
            words = f"ask for {amount_of(resource, amounts[index])} a pod instead of {before}{where}"
            return with_pod_set(workload, replace(pods.spec, requests=requests), words)

        return _least(rehearsal, len(amounts), option)

    asked = [resource for resource in pods.each if resource in pods.spec.requests]
    return _least(rehearsal, pods.count // step - 1, fewer) or next(filter(None, map(smaller, asked)), None)


def _amounts_to_be_had(state: State, reasons: Sequence[Reason], pods: Pods, resource: str) -> list[int]:
    """Per pod, the largest first. Half a GPU is no use to one who asked for whole ones."""
    amounts = {reason.free.milli // pods.count for reason in reasons if reason.resource == resource and reason.free}
    if any(verdict.endswith(f":{resource}") for reason in reasons for verdict in reason.nodes):
        amounts.update(node.free_capacity().get(resource, 0) for node in state.cluster.nodes.values())
    unit = 1 if pods.each[resource] % 1000 else 1000
    return sorted({less for each in amounts if 0 < (less := each // unit * unit) < pods.each[resource]}, reverse=True)


def _for_less_time(rehearsal: Rehearsal) -> Remedy | None:
    """A time limit that its budgets can pay for, or that ends before a window."""
    state, workload = rehearsal.state, rehearsal.workload
    if workload.queued_in is None or not (state.budgets.by_name or state.windows):
        return None
    limits_s = {(window.from_ms - rehearsal.now_ms) // 1000 for window in state.windows.values()}
    if blockers := Diagnosis(state, workload, workload.queued_in).budgets:
        limits_s.add(affordable_runtime_s(workload, blockers))
    shorter = sorted((each for each in limits_s if 0 < each < (workload.max_runtime_s or each + 1)), reverse=True)
    options = [update(workload, f"ask for a max_runtime_s of {each}", max_runtime_s=each) for each in shorter]
    return _least(rehearsal, len(options), options.__getitem__)


def _unconstrained(rehearsal: Rehearsal) -> Remedy | None:
    workload = rehearsal.workload
    options = (
        loosen(workload, pods, field)
        for pods in workload.shape.pod_sets
        for field in ("node_selector", "node_affinity")
        if getattr(pods.spec, field)
    )
    looser = (less_close(workload, unit) for unit in workload.shape.units if unit.level)
    return next(filter(None, (rehearsal.prove([option]) for option in chain(looser, options))), None)


def _tolerating(rehearsal: Rehearsal) -> Remedy | None:
    """The fewest taints, of the nodes that only taints keep it off."""
    state, workload, queue = rehearsal.state, rehearsal.workload, rehearsal.workload.queued_in
    if queue is None or not queue.active:
        return None
    diagnosis = Diagnosis(state, workload, queue)
    for blocked in diagnosis.shortages:
        if (pods := blocked.member) is not None and blocked.wanted is not None:
            taints = FilterCounts(diagnosis, pods, blocked.wanted).untolerated_taints()
            options = [loosen(workload, pods, "tolerations", taints[:count]) for count in range(1, len(taints) + 1)]
            if remedy := _least(rehearsal, len(options), options.__getitem__):
                return remedy
    return None


def _without_the_blocker(rehearsal: Rehearsal, reasons: Sequence[Reason]) -> Remedy | None:
    for reason in reasons:
        if reason.code == "line_blocked":
            blocker = rehearsal.state.workloads[reason.workloads[0]]
            return rehearsal.prove([update(blocker, f"suspend {blocker.key}", active=False)])
    return None


def _another_queue(rehearsal: Rehearsal) -> Remedy | None:
    workload = rehearsal.workload
    names = [
        name
        for namespace, name in rehearsal.state.catalog.local_queues
        if namespace == workload.namespace and name != workload.queue
    ]
    names.sort(key=lambda name: (-SequenceMatcher(None, workload.queue[:256], name[:256]).ratio(), name))
    options = (update(workload, f"move it to queue {name}", queue=name) for name in names[:_MOST_OTHER_QUEUES])
    return next(filter(None, (rehearsal.prove([option]) for option in options)), None)
