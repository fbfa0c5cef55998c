"""Chooses whom to evict so that a request fits."""

from fairlog.engine.deciding.classic import reclaim_classically
from fairlog.engine.deciding.fair import reclaim_fairly
from fairlog.engine.deciding.search import Request, Search
from fairlog.engine.trial import Trial


def find_victims(trial: Trial, request: Request) -> Search | None:
    """The finished search, or None if no eviction is needed or none would do."""
    search = Search(trial, request)
    if not search.short:
        return None
    strategy = reclaim_fairly if trial.state.catalog.fair_sharing else reclaim_classically
    return search if strategy(search) else None
