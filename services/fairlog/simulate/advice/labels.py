"""Which labels say what a node is, and which only where it stands."""

import re
from collections.abc import Collection

from fairlog.simulate.setup import HOSTNAME, Setup

Labels = tuple[tuple[str, str], ...]
# The last word of a label's key.
_MODEL_WORDS = {"accelerator", "arch", "family", "gpu", "kind", "model", "product", "sku", "type"}
_PLACE_WORDS = {"block", "clique", "hostname", "rack", "region", "row", "subblock", "switch", "zone"}


class Labelling:
    """`wanted` are the keys by which jobs choose their nodes."""

    def __init__(self, setup: Setup, wanted: Collection[str]) -> None:
        self._selected = {*wanted, *(key for flavor in setup.flavors.values() for key in flavor.node_labels)}
        below_the_nodes = ([level for level in each.levels if level != HOSTNAME] for each in setup.topologies)
        self._racks = {levels[-1] for levels in below_the_nodes if levels} - self._selected
        self._levels = {level for each in setup.topologies for level in each.levels}

    def places(self, labels: dict[str, str]) -> Labels:
        return tuple(sorted(item for item in labels.items() if self._is_a_place(item[0])))

    def model(self, labels: dict[str, str]) -> Labels:
        """Those that a buyer would name."""
        telling = (item for item in labels.items() if item[0] in self._selected or _last_word(item[0]) in _MODEL_WORDS)
        return tuple(sorted(item for item in telling if not self._is_a_place(item[0])))

    def selected(self, labels: dict[str, str]) -> Labels:
        """Those that decide which jobs may use the node."""
        return tuple(sorted(item for item in labels.items() if item[0] in self._selected and item[0] != HOSTNAME))

    def racks(self, labels: dict[str, str]) -> Labels:
        """The narrowest domain of each topology, unless something selects it by name."""
        return tuple(sorted(item for item in labels.items() if item[0] in self._racks))

    def _is_a_place(self, key: str) -> bool:
        return key in self._levels or _last_word(key) in _PLACE_WORDS


def _last_word(key: str) -> str:
    return re.split(r"[\W_]", key.lower())[-1]
