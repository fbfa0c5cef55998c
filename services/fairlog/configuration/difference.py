"""The changes that take a pool's configuration to what the files say."""

from typing import NamedTuple

from msgspec.structs import replace

from fairlog.configuration.objects import KINDS, Key, Objects, dependent_of, key_of, object_of
from fairlog_schemas.events import BudgetSet, CohortDeleted, CohortSet, ConfigEvent


class Wish(NamedTuple):
    """The files' last word on one object, and where it stands."""

    event: ConfigEvent
    place: str


class Change(NamedTuple):
    """`place` is None for what is pruned."""

    key: Key
    before: ConfigEvent | None
    after: ConfigEvent | None
    event: ConfigEvent
    place: str | None


def changes_to(wishes: dict[Key, Wish], current: Objects, *, prune: bool) -> list[Change]:
    """In an order in which each is valid if the whole is: deletions first, and then parents before their children."""
    wishes, current = dict(wishes), dict(current)
    for key, wish in wishes.items():  # `spent` only begins a budget; sent again, it would undo what was spent since
        if isinstance(wish.event, BudgetSet) and isinstance(budget := current.get(key), BudgetSet):
            wishes[key], current[key] = Wish(replace(wish.event, spent=None), wish.place), replace(budget, spent=None)
    deletions = [
        Change(key, before, None, *wishes.get(key, (key.deletion(), None)))
        for key, before in current.items()
        if (object_of(wishes[key].event) is None if key in wishes else prune and key.kind.is_pruned)
    ]
    deletions.sort(key=lambda change: -KINDS.index(change.key.kind))
    lost = {dependent_of(change.key) for change in deletions}
    settings = [
        Change(key, current.get(key), after, *wish)
        for key, wish in wishes.items()
        if (after := object_of(wish.event)) and (after != current.get(key) or key in lost)
    ]
    result = current | {change.key: change.event for change in (*deletions, *settings)}
    settings.sort(key=lambda change: (KINDS.index(change.key.kind), _cohorts_above(change.key, result)))
    return deletions + settings


def _cohorts_above(key: Key, objects: Objects) -> int:
    seen = set()
    while isinstance(cohort := objects.get(key), CohortSet) and cohort.parent and key not in seen:
        seen.add(key)
        key = key_of(CohortDeleted(name=cohort.parent))
    return len(seen)
