"""The scheduling pass: act on the best offer, until there is none."""

from fairlog.engine.deciding.claims import end_a_void_reservation, review_holds
from fairlog.engine.deciding.contest import Contest
from fairlog.engine.deciding.docket import Docket
from fairlog.engine.deciding.offers import Offer, has_its_room
from fairlog.engine.deciding.settling import admission, announce_lines, evict, give_up
from fairlog.engine.trial import Trial
from fairlog.engine.waiting.stirring import stir_lines
from fairlog.engine.workloads import HELD, Claim
from fairlog_schemas.decisions import Held, Reserved


def schedule(docket: Docket) -> None:
    state = docket.state
    wakeups, contest = state.wakeups, Contest(state)
    while True:
        # 1. Work out which lines the changes so far may help.
        stir_lines(state)
        # 2. End the reservations that no longer stand.
        if state.reservations and end_a_void_reservation(docket, list(wakeups.stirred)):
            continue
        # 3. A preemptor whose room is ready goes before all others.
        if state.holds and wakeups.holds_due:
            holds = len(state.holds)
            if offer := review_holds(docket):
                _act(docket, offer)
            wakeups.holds_due = len(state.holds) < holds
            if wakeups.holds_due:
                continue
        # 4. Each queue offers its head, and the best is taken.
        offer = contest.best_offer()
        if offer is None:
            return
        _act(docket, offer)


def _act(docket: Docket, offer: Offer) -> None:
    state, workload, queue = docket.state, offer.workload, offer.queue
    key, uid = workload.key, workload.uid
    group = state.owners.group_for(workload, queue)
    for claim in offer.displaced:
        give_up(docket, claim)
    if workload.claim is not None:
        give_up(docket, workload.claim)
    if offer.reserves:
        nodes = tuple(sorted({name for assignment in offer.assignments for name in assignment.nodes}))
        docket.record(
            Reserved(workload=key, uid=uid, cluster_queue=queue.name, nodes=nodes, pod_sets=offer.assignments)
        )
        return
    if offer.victims:
        for attempt, rule in offer.victims.items():
            evict(docket, attempt, "preempted", key, rule)
        announce_lines(docket)
        if state.in_transit and not has_its_room(Trial(state), Claim(HELD, workload, queue, offer.assignments)):
            docket.record(
                Held(workload=key, uid=uid, cluster_queue=queue.name, group=group, pod_sets=offer.assignments)
            )
            return
    docket.record(admission(workload, queue, offer.assignments, group))
