"""A history: what was done, and what that caused."""

from collections.abc import Iterator

from fairlog.audit.history import Episode, History
from fairlog.cli.output import pairs, printable
from fairlog.configuration.changes import FieldChange
from fairlog_schemas import decisions as dc

_MOST_DECISIONS_SHOWN = 20


def history_text(story: History) -> str:
    return "\n".join(printable(line) for episode in story.items for line in _episode_lines(episode))


def _episode_lines(episode: Episode) -> Iterator[str]:
    lead = f"{episode.time}  seq {episode.seq}"
    for action in episode.actions:
        done = f"{'REJECTED ' * episode.rejected}{action.type} {action.target}".rstrip()
        done += f" by {action.actor}" if action.actor else ""
        yield f"{lead}  {done}" + (f": {action.comment}" if action.comment else "")
        yield from (f"    {_change_text(change)}" for change in action.changes)
        lead = " " * len(lead)
    if episode.other_events:
        yield f"{lead}  (in a batch with {episode.other_events:,} more)"
    yield from (f"    => {_decision_text(each)}" for each in episode.decisions[:_MOST_DECISIONS_SHOWN])
    if (more := len(episode.decisions) - _MOST_DECISIONS_SHOWN) > 0:
        yield f"    => and {more:,} more, which -o json lists"


def _change_text(change: FieldChange) -> str:
    if change.before is None:
        return f"{change.field}: {change.after}"
    return f"{change.field}: {change.before} -> {'none' if change.after is None else change.after}"


def _decision_text(decision: dc.AnyDecision) -> str:
    if isinstance(decision, dc.WorkloadDecision):
        return f"{decision.workload} {_what_became_of_it(decision)}"
    match decision:
        case dc.QueueCreated():
            return f"a rule created {decision.kind} {decision.name}"
        case dc.QueueRemoved():
            return f"{decision.kind} {decision.name} removed, as it was empty"
        case dc.WindowRemoved():
            return f"window {decision.name} removed, as it is over"
        case dc.Rejected():
            return f"rejected ({decision.reason}): {decision.message}"
        case dc.Duplicate():
            return f"changed nothing: it repeats seq {decision.of}"
    return "a bug stopped the scheduling after it"


def _what_became_of_it(decision: dc.WorkloadDecision) -> str:
    match decision:
        case dc.Placed():
            return f"placed in {decision.cluster_queue or 'its LocalQueue'} by the rule {decision.rule}"
        case dc.Queued():
            return f"queued in {decision.cluster_queue}"
        case dc.Unqueued():
            return f"left its line: {decision.reason}"
        case dc.TimeLimited():
            return f"takes a max_runtime_s of {decision.max_runtime_s} from its queue"
        case dc.Admitted():
            verb = "adopted in" if decision.adopted else "admitted to"
            return f"{verb} {decision.cluster_queue} (attempt {decision.attempt}){_where(decision.pod_sets)}"
        case dc.Moved():
            return f"moved (attempt {decision.attempt}){_where(decision.pod_sets)}"
        case dc.Evicted():
            return f"evicted: {decision.reason}" + (f" by {decision.by} ({decision.rule})" if decision.by else "")
        case dc.Released():
            back_off = f", and backs off until {decision.not_before}" if decision.not_before else ""
            return f"released attempt {decision.attempt}{back_off}"
        case dc.Ended():
            return f"ended: {decision.outcome}" + (f" ({decision.reason})" if decision.reason else "")
    return _what_is_kept(decision)


def _what_is_kept(decision: dc.WorkloadDecision) -> str:
    match decision:
        case dc.Reserved():
            return f"reserved {', '.join(decision.nodes)}"
        case dc.Unreserved():
            return f"no longer reserves {', '.join(decision.nodes)}"
        case dc.Held():
            return f"has room held until its victims stop{_where(decision.pod_sets)}"
        case dc.QuotaReserved():
            return f"awaits {', '.join(decision.checks)} in {decision.cluster_queue}{_where(decision.pod_sets)}"
        case dc.QuotaReleased():
            return _why_released(decision)
        case dc.Unlinked():
            return f"is no longer charged to group {decision.group}"
    return "no longer has room held"


def _why_released(decision: dc.QuotaReleased) -> str:
    cause = f" by {decision.by}" if decision.by else f" ({decision.check})" if decision.check else ""
    back_off = f", and backs off until {decision.not_before}" if decision.not_before else ""
    message = f": {decision.message}" if decision.message else ""
    return f"gave up the room for its checks: {decision.reason}{cause}{back_off}{message}"


def _where(pod_sets: tuple[dc.Assignment, ...]) -> str:
    flavors = sorted({flavor for each in pod_sets for flavor in each.flavors.values()})
    nodes = "; ".join(filter(None, (pairs(each.nodes) for each in pod_sets)))
    counts = "".join(f", {each.count} of its pods in {each.name}" for each in pod_sets if each.count is not None)
    return counts + (f", flavor {', '.join(flavors)}" if flavors else "") + (f", on {nodes}" if nodes else "")
