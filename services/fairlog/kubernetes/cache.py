"""A copy of all objects of one kind, kept up by a list and then a watch."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

import structlog

from fairlog.kubernetes import metrics
from fairlog.kubernetes.api import Api, ApiError, Json
from fairlog.service.health import Health, Outage

T = TypeVar("T")
_EXPIRED = (410, 504)  # the version is too old, or, after etcd was restored, too new
_BETWEEN_LOOKS_FOR_A_DEFINITION_S = 10
logger = structlog.get_logger()


class Cache(Generic[T]):
    """`read` keeps what matters of an object, or nothing. `on_change(old, new)` hears only of changes to that.

    The definition of an `optional` kind may be installed or removed at any time. While it is absent, the copy is empty.
    """

    def __init__(
        self,
        path: str,
        read: Callable[[Json], T | None],
        on_change: Callable[[T | None, T | None], None],
        *,
        optional: bool = False,
        **selectors: str,
    ) -> None:
        self.items: dict[str, T] = {}  # by name, or namespace/name
        self.is_filled = asyncio.Event()
        self.has_listed = False
        self._path = path
        self._resource = path.rpartition("/")[2]
        self._read = read
        self._on_change = on_change
        self._is_optional = optional
        self._selectors = selectors
        self._version: str | None = None

    async def keep_up(self, api: Api, health: Health) -> None:
        outage = Outage(f"Kubernetes' list of {self._resource}", health)
        while True:
            try:
                await self._watch(api, self._version or await self._list(api), outage)
            except ApiError as error:
                if error.status in _EXPIRED:
                    self._version = None
                if self._is_optional and error.status == 404:
                    self._replace([], None)
                    outage.over()
                    await asyncio.sleep(_BETWEEN_LOOKS_FOR_A_DEFINITION_S)
                    continue
                if self._is_optional and error.status == 403:
                    self.is_filled.set()  # a role that lacks one kind must not stop the others
                await outage.wait(error)

    async def _list(self, api: Api) -> str:
        found = []
        async for page in api.pages(self._path, **self._selectors):
            version: str = page["metadata"]["resourceVersion"]
            found += [(each["metadata"]["creationTimestamp"], _key(each), self._item(each)) for each in page["items"]]
        metrics.LISTS.labels(self._resource).inc()
        self._replace(found, version)
        self.has_listed = True
        return version

    def _replace(self, found: list[tuple[str, str, T | None]], version: str | None) -> None:
        for key in self.items.keys() - {key for _, key, _ in found}:
            self._put(key, None)
        for _, key, item in sorted(found, key=lambda each: each[:2]):  # so that Jobs line up as they were made
            self._put(key, item)
        self._version = version
        self.is_filled.set()

    async def _watch(self, api: Api, version: str, outage: Outage) -> None:
        async with api.watch(self._path, version, **self._selectors) as events:
            outage.over()
            async for event in events:
                kind, subject = event["type"], event["object"]
                if kind == "ERROR":
                    raise ApiError(subject.get("code", 0), f"watch {self._path}: {subject.get('message')}")
                if kind != "BOOKMARK":
                    self._put(_key(subject), None if kind == "DELETED" else self._item(subject))
                self._version = subject["metadata"]["resourceVersion"]

    def _item(self, subject: Json) -> T | None:
        try:
            return self._read(subject)
        except Exception:  # one odd object must not stop all the others
            logger.exception("a bug keeps an object from being read", resource=self._resource, name=_key(subject))
            return None

    def _put(self, key: str, new: T | None) -> None:
        old = self.items.get(key)
        if new == old:
            return
        if new is None:
            del self.items[key]
        else:
            self.items[key] = new
        self._on_change(old, new)


def _key(subject: Json) -> str:
    names = subject["metadata"]
    return f"{names['namespace']}/{names['name']}" if "namespace" in names else str(names["name"])
