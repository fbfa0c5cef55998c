"""How many pods of one kind each domain of a topology has room for."""

from __future__ import annotations

from bisect import bisect_left, insort

from fairlog.engine.model.nodes import Node

Path = tuple[str, ...]  # the label values of a domain, widest first. A node's ends with its name
Slices = tuple[tuple[int, int], ...]  # the length of a domain's path and the size of its slices, widest first
_Entry = tuple[int, int, Path]  # whole slices, pods, and whose they are


class Domain:
    def __init__(self, path: Path, parent: Domain | None, whole_size: int, inner_size: int) -> None:
        self.path = path
        self.parent = parent
        self.children: dict[str, Domain] = {}
        self.node: Node | None = None
        self.pods = 0  # in whole inner slices of the domains below it
        self.usable = 0  # in whole slices of every size
        self._children_usable = 0
        self._whole_size = whole_size  # of any slice at its level
        self._inner_size = inner_size  # the same, unless that is the first slice

    def add(self, pods: int, usable: int) -> tuple[int, int]:
        """Take in a change of its children's, and return the change that its parent sees."""
        before = (self.pods - self.pods % self._inner_size, self.usable)
        self.pods += pods
        self._children_usable += usable
        self.usable = self._children_usable - self._children_usable % self._whole_size
        return self.pods - self.pods % self._inner_size - before[0], self.usable - before[1]


class DomainTree:
    """Only nodes that have had room are in it. The root is the whole pool."""

    def __init__(self, levels: tuple[str, ...], slices: Slices) -> None:
        self.levels = levels
        self.slices = slices
        self.root = Domain((), None, 1, 1)
        self._leaves: dict[Node, Domain] = {}
        self._domains: dict[Path, Domain] = {(): self.root}
        self._by_capacity: dict[int, list[_Entry]] = {}  # per depth, once that has been asked for

    def domain(self, path: Path) -> Domain | None:
        return self._domains.get(path)

    def pods_on(self, node: Node) -> int:
        leaf = self._leaves.get(node)
        return 0 if leaf is None else leaf.pods

    def set(self, node: Node, pods: int) -> None:
        leaf = self._leaves.get(node)
        if leaf is None and pods:
            leaf = self._leaves[node] = self._domain_at(node.path(self.levels))
            leaf.node = node
        domain, change = leaf, 0 if leaf is None else pods - leaf.pods
        usable = change
        while domain is not None and (change or usable):
            entries = self._by_capacity.get(len(domain.path))
            if entries is not None:
                del entries[bisect_left(entries, self._entry(domain))]
            change, usable = domain.add(change, usable)
            if entries is not None:
                insort(entries, self._entry(domain))
            domain = domain.parent

    def forget(self, node: Node) -> None:
        """Its labels may have changed."""
        self.set(node, 0)
        self._leaves.pop(node, None)

    def tightest(self, depth: int, count: int, after: Domain | None = None) -> Domain | None:
        """The domain of that depth with the fewest slices that holds `count` pods, or the next `after` one."""
        entries = self._by_capacity.get(depth)
        if entries is None:
            entries = sorted([self._entry(each) for path, each in self._domains.items() if len(path) == depth])
            self._by_capacity[depth] = entries
        least: _Entry = (count // self.slices[0][1], 0, ())
        at = bisect_left(entries, least) if after is None else bisect_left(entries, self._entry(after)) + 1
        return self._domains[entries[at][2]] if at < len(entries) else None

    def rooms(self, depth: int) -> dict[Path, int]:
        return {path: each.usable for path, each in sorted(self._domains.items()) if len(path) == depth}

    def _entry(self, domain: Domain) -> _Entry:
        return domain.usable // self.slices[0][1], domain.pods, domain.path

    def _domain_at(self, path: Path) -> Domain:
        domain = self._domains.get(path)
        if domain is None:
            parent, size = self._domain_at(path[:-1]), dict(self.slices).get(len(path), 1)
            domain = Domain(path, parent, size, 1 if len(path) == self.slices[0][0] else size)
            self._domains[path] = parent.children[path[-1]] = domain
            if len(path) in self._by_capacity:
                insort(self._by_capacity[len(path)], self._entry(domain))
        return domain
