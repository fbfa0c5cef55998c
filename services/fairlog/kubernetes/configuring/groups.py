"""A copy of some kinds of one API group, whose definitions may come, go and change their version at any time."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from fairlog.kubernetes.api import Api, ApiError, Json
from fairlog.kubernetes.cache import Cache
from fairlog.service.health import Health, Outage

T = TypeVar("T")
_BETWEEN_LOOKS_S = 3


class Served(NamedTuple):
    """How the cluster serves a kind."""

    api_version: str
    plural: str
    has_status: bool

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        parts = ("/apis", self.api_version, namespace and f"namespaces/{namespace}", self.plural, name)
        return "/".join(filter(None, parts))


class _Watch(NamedTuple, Generic[T]):
    cache: Cache[T]
    health: Health  # its own, as its problems must end with it
    task: asyncio.Task[None]


class GroupCopy(Generic[T]):
    """Each kind is read in the first of `api_versions` that has it. `on_change(None, None)` is news of a whole kind."""

    def __init__(
        self,
        api_versions: Sequence[str],
        plurals: Collection[str],
        read: Callable[[Json], T | None],
        on_change: Callable[[T | None, T | None], None],
        labels: str = "",
    ) -> None:
        self.served: dict[str, Served] = {}  # by plural
        self._api_versions = api_versions
        self._plurals = plurals
        self._read = read
        self._on_change = on_change
        self._labels = labels
        self._watches: dict[str, _Watch[T]] = {}
        self._has_looked = False

    @property
    def is_whole(self) -> bool:
        """Whether what the copy lacks can be taken to be absent."""
        return self._has_looked and all(watch.cache.is_filled.is_set() for watch in self._watches.values())

    def items(self, plural: str) -> Mapping[str, T]:
        return self._watches[plural].cache.items if plural in self._watches else {}

    async def keep_up(self, api: Api, health: Health) -> None:
        group = self._api_versions[0].partition("/")[0]
        outage = Outage(f"Kubernetes' list of the kinds of {group}", health)
        async with asyncio.TaskGroup() as tasks:
            while True:
                served = await outage.ride_out(lambda: self._discover(api))
                if served != self.served or not self._has_looked:
                    self._watch(served, api, tasks)
                health.problems.pop(group, None)
                if problems := [each for watch in self._watches.values() for each in watch.health.problems.values()]:
                    health.problems[group] = problems[0]
                await asyncio.sleep(_BETWEEN_LOOKS_S)

    async def _discover(self, api: Api) -> dict[str, Served]:
        served: dict[str, Served] = {}
        for api_version in self._api_versions:
            if len(served) == len(self._plurals):
                break
            try:
                names = {each["name"] for each in (await api.get(f"/apis/{api_version}"))["resources"]}
            except ApiError as error:
                if error.status != 404:
                    raise
                continue
            for plural in names.intersection(self._plurals) - served.keys():
                served[plural] = Served(api_version, plural, f"{plural}/status" in names)
        return served

    def _watch(self, served: dict[str, Served], api: Api, tasks: asyncio.TaskGroup) -> None:
        for plural, _ in self.served.items() - served.items():
            self._watches.pop(plural).task.cancel()
        for plural, kind in served.items() - self.served.items():
            cache, health = Cache(kind.path(), self._read, self._on_change, labelSelector=self._labels), Health()
            self._watches[plural] = _Watch(cache, health, tasks.create_task(self._fill(cache, api, health)))
        self.served, self._has_looked = served, True
        self._on_change(None, None)

    async def _fill(self, cache: Cache[T], api: Api, health: Health) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(cache.keep_up(api, health))
            await cache.is_filled.wait()
            self._on_change(None, None)
