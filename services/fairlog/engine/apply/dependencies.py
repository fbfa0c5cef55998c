"""Keeps track of the workloads that each must come after."""

from fairlog.engine.apply.lines import note_change
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import Workload
from fairlog_schemas.parts import Dependency


def depend(state: State, workload: Workload, dependencies: tuple[Dependency, ...]) -> None:
    after: dict[int, bool] = {}
    for each in dependencies:
        key, must_succeed = f"{workload.namespace}/{each.name}", each.outcome == "succeeded"
        live = state.workloads.get(key)
        if live is not None and live is not workload:
            after[live.uid] = must_succeed or after.get(live.uid, False)
        elif must_succeed and state.outcomes[key] != "succeeded":
            state.agenda.doomed.append(workload)
    workload.after = after or None
    link(state, workload)


def link(state: State, workload: Workload) -> None:
    for uid in workload.after or {}:
        state.dependents.setdefault(uid, {})[workload.uid] = None


def note_ending(state: State, ended: Workload) -> None:
    for uid in ended.after or {}:
        del state.dependents[uid][ended.uid]
        if not state.dependents[uid]:
            del state.dependents[uid]
    for uid in state.dependents.pop(ended.uid, {}):
        dependent = state.by_uid[uid]
        assert dependent.after is not None
        if dependent.after.pop(ended.uid) and ended.outcome != "succeeded":
            state.agenda.doomed.append(dependent)
        dependent.after = dependent.after or None
        note_change(state, dependent)
