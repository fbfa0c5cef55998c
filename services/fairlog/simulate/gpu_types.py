"""Keeps each job of a trace to the flavors and nodes that have its type of GPU."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from fairlog.formats.traces.jobs import RowError
from fairlog.simulate.setup import HOSTNAME, Setup
from fairlog.simulate.wording import some
from fairlog_schemas import events as ev
from fairlog_schemas.parts import AffinityTerm, Requirement

_FLAVOR_LABEL = "flavor"
_MODEL, _MEMORY = re.compile(r"[a-z]+\d\w*|\d{3,}\w*"), re.compile(r"(\d+)g[bi]?")
_Labels = frozenset[tuple[str, str]]


class GpuTypes:
    """`gpu` is the policy's name for the resource, and `types` are all that the trace names."""

    def __init__(self, setup: Setup, gpu: str, types: Collection[str]) -> None:
        listed = {each.flavor for queue in setup.queues for each in queue.quotas or () if gpu in each.resources}
        self._flavors = {name: flavor for name, flavor in setup.flavors.items() if name in listed}
        self._has_nodes = setup.settings.nodes
        names: set[tuple[str, _Labels]] = set()  # each with the labels that select what it names
        for flavor in self._flavors.values():
            labels = flavor.node_labels if self._has_nodes else {_FLAVOR_LABEL: flavor.name}
            names |= {
                (name, frozenset(labels.items())) for name in (flavor.name, *flavor.node_labels.values()) if labels
            }
        for node in (node for node in setup.nodes if gpu in node.capacity):
            names |= {(name, frozenset({(key, name)})) for key, name in node.labels.items() if key != HOSTNAME}
        self._places: dict[str, set[_Labels]] = {}
        for name, place in names:
            for gpu_type in _types_in(name, types):
                self._places.setdefault(gpu_type, set()).add(place)
        self.notes: list[str] = []
        for gpu_type in sorted(set(types) - self._places.keys()):
            if alike := [(name, place) for name, place in names if _is_of_its_model(name, gpu_type)]:
                self._places[gpu_type] = {place for _, place in alike}
                self.notes.append(
                    f"The GPU type {gpu_type} is taken to be {some(sorted({name for name, _ in alike}))}."
                )

    @property
    def are_told_apart(self) -> bool:
        return bool(self._places)

    @property
    def labels(self) -> set[str]:
        """The keys of those by which a type is chosen."""
        return {key for places in self._places.values() for place in places for key, _ in place}

    def marked(self, event: ev.ConfigEvent) -> ev.ConfigEvent:
        """Only a label lets a pod choose a flavor. Where there are no nodes, one can be made up."""
        if self._places and not self._has_nodes and isinstance(event, ev.FlavorSet) and event.name in self._flavors:
            return replace(event, node_labels=event.node_labels | {_FLAVOR_LABEL: event.name})
        return event

    def affinity(self, types: tuple[str, ...]) -> tuple[AffinityTerm, ...]:
        places = sorted({tuple(sorted(place)) for name in types for place in self._places.get(name, ())})
        if types and self._places and not places:
            raise RowError("no flavor or node is named or labelled after its type of GPU", "|".join(types))
        return tuple(
            AffinityTerm(match_expressions=tuple(Requirement(key=k, operator="In", values=(v,)) for k, v in place))
            for place in places
        )


def _types_in(name: str, types: Collection[str]) -> list[str]:
    """`NVIDIA-A100-80GB` has `a100`, and not `a10`. If the trace has `a100_80gb` as well, it has only that."""
    words = _words(name)
    runs = {"".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}
    found = {each: spelled for each in types if (spelled := "".join(_words(each))) in runs}
    return [each for each, spelled in found.items() if len(spelled) == max(map(len, found.values()))]


def _is_of_its_model(name: str, gpu_type: str) -> bool:
    """`nvidia_h100_80gb_hbm3` is an `h100` and an `H100-SXM5-80GB`, but no `h100-94gb`."""
    words, its_words = _words(name), _words(gpu_type)
    sizes, its_sizes = (
        {found[1] for word in each if (found := _MEMORY.fullmatch(word))} for each in (words, its_words)
    )
    model = next((word for word in its_words if _MODEL.fullmatch(word) and not _MEMORY.fullmatch(word)), None)
    return model in words and (sizes == its_sizes or not (sizes and its_sizes))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())
