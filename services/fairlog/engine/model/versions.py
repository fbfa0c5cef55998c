"""The versions of the rules. Every release decides under each of them, exactly as its first release did."""

from typing import Final

RULES: Final = 2  # the newest, under which a new pool begins


class Rules:
    """What differs between versions. Each switch is read by one rule."""

    def __init__(self, version: int) -> None:
        self.version = version
        self.records_every_choice = version >= 2
        self.bounds_resource_names = version >= 2
        self.seeks_victims_by_node = version >= 2
        self.reorders_pod_sets = version >= 2
        self.reclaims_while_borrowing = version >= 2
        self.contests_held_room = version >= 2
        self.holds_back_only_rivals = version >= 2
        self.counts_pods = version >= 2
        self.bounds_large_pools = version >= 2
