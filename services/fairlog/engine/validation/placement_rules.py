"""YuniKorn's placement rules: from who submits what, to a ClusterQueue."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from fairlog.engine.model.catalog import Catalog
from fairlog.engine.model.tree import QueueId
from fairlog.engine.rules.routing import acls_on_path, may_submit
from fairlog.engine.validation.rejections import MAX_COHORT_DEPTH, RejectionError
from fairlog_schemas.decisions import QueueCreated
from fairlog_schemas.diagnosis import show
from fairlog_schemas.events import CohortSet
from fairlog_schemas.parts import PlacementRule, RuleFilter

ROOT = "root"
FALLBACK = "root.default"
_NAME_PATTERN = "[a-zA-Z0-9_:#/@-]{1,64}"
_NAME = re.compile(_NAME_PATTERN)
_PATTERN_SIGNS = frozenset("^$*+?()[{}|")


class Submitter:
    __slots__ = ("groups", "namespace", "queue", "tags", "user")

    def __init__(self, namespace: str, queue: str, user: str, groups: Sequence[str], tags: Mapping[str, str]) -> None:
        self.namespace = namespace
        self.queue = queue
        self.user = user
        self.groups = groups
        self.tags = tags


class Placement(NamedTuple):
    rule: str
    cluster_queue: str | None  # None to follow the LocalQueue
    creations: Sequence[QueueCreated] = ()


class _NoMatchError(Exception):
    """The next rule gets its turn."""


class _DeadEndError(Exception):
    """No other rule is asked."""


def place(catalog: Catalog, who: Submitter, is_draining: Callable[[str], bool]) -> Placement:
    story = []
    try:
        for number, rule in enumerate(catalog.rules, 1):
            story.append(f"rule {number} ({rule.name})")
            try:
                return _follow(catalog, rule, who, is_draining)
            except _NoMatchError as why:
                story[-1] += f": {why}"
        story.append("the fallback")
        _require_known(catalog, FALLBACK, create=False)
        return _enter(catalog, "fallback", FALLBACK, who, is_draining)
    except (_NoMatchError, _DeadEndError) as last:  # compiled, a name keeps the type that it first had
        story[-1] += f": {last}"
    cure = "name a queue that you may submit to, or ask an administrator for one"
    raise RejectionError("not_placed", "queue", f"no rule placed it; {'; '.join(story)}; {cure}")


def check_rules(rules: Sequence[PlacementRule]) -> None:
    for index, outermost in enumerate(rules):
        field = f"rules[{index}]"
        rule: PlacementRule | None = outermost
        while rule is not None:
            if fault := _fault_of(rule, is_parent=rule is not outermost):
                raise RejectionError("invalid_rule", f"{field}.{fault[0]}", fault[1])
            field, rule = f"{field}.parent", rule.parent


def _fault_of(rule: PlacementRule, *, is_parent: bool) -> tuple[str, str] | None:
    if rule.name in ("tag", "fixed") and rule.value is None:
        return "value", f"a {rule.name} rule needs one; add the name of the {'tag' if rule.name == 'tag' else 'queue'}"
    if rule.name == "local_queue" and (is_parent or rule.parent or rule.create):
        return "name", "a local_queue rule cannot create, have a parent or be one; let it stand alone"
    if rule.name == "fixed" and rule.value is not None:
        if not all(_NAME.fullmatch(part) for part in rule.value.split(".")):
            return "value", f"{show(rule.value)} is no queue name; make each dotted part match {_NAME_PATTERN}"
        if rule.parent is not None and _is_qualified(rule, rule.value):
            return "parent", f"{show(rule.value)} is a full path already; remove the parent rule"
    for field, names in (("users", rule.filter.users), ("groups", rule.filter.groups)) if rule.filter else ():
        if _is_pattern(names) and _compiled(names[0]) is None:
            return f"filter.{field}", f"{show(names[0])} is no RE2 regular expression; mend it, or list plain names"
    return None


def _follow(catalog: Catalog, rule: PlacementRule, who: Submitter, is_draining: Callable[[str], bool]) -> Placement:
    if rule.name != "local_queue":
        return _enter(catalog, rule.name, _path(catalog, rule, who), who, is_draining)
    _require_filter(rule.filter, who)
    if (who.namespace, who.queue) not in catalog.local_queues:
        raise _NoMatchError(f"namespace {who.namespace} has no LocalQueue {show(who.queue)}")
    return Placement(rule.name, None)


def _path(catalog: Catalog, rule: PlacementRule, who: Submitter) -> str:
    name = _input(rule, who)
    _require_filter(rule.filter, who)
    qualified = _is_qualified(rule, name)
    if not qualified and rule.name != "fixed":
        name = name.replace(".", "_dot_")
    if not all(_NAME.fullmatch(part) for part in name.split(".")):
        raise _DeadEndError(f"{show(name)} is no queue name, whose parts must match {_NAME_PATTERN}")
    path = name.lower() if qualified else f"{_parent_path(catalog, rule.parent, who)}.{name.lower()}"
    _require_known(catalog, path, create=rule.create)
    return path


def _parent_path(catalog: Catalog, rule: PlacementRule | None, who: Submitter) -> str:
    if rule is None:
        return ROOT
    try:
        path = _path(catalog, rule, who)
    except _NoMatchError as why:
        raise _NoMatchError(f"in its parent rule ({rule.name}), {why}") from None
    if _existing(catalog, path) == ("cluster_queue", path):
        raise _DeadEndError(f"its parent rule gave {show(path)}, which is a ClusterQueue and can have no children")
    return path


def _input(rule: PlacementRule, who: Submitter) -> str:
    if rule.name == "tag":
        wanted = (rule.value or "").lower()
        name = next((value for key, value in sorted(who.tags.items()) if key.lower() == wanted), "")
        missing = f"tag {show(wanted)}"
    else:
        name, missing = (who.user, "user") if rule.name == "user" else (who.queue, "queue")
    if rule.name == "fixed":
        return rule.value or ""
    if not name:
        raise _NoMatchError(f"the workload has no {missing}")
    return name


def _is_qualified(rule: PlacementRule, name: str) -> bool:
    if rule.name == "fixed":
        return f"{name.lower()}.".startswith(f"{ROOT}.")
    return rule.name != "user" and name.startswith(f"{ROOT}.")


def _existing(catalog: Catalog, path: str) -> QueueId | None:
    if ("cluster_queue", path) in catalog.queues:
        return "cluster_queue", path
    return ("cohort", path) if catalog.has_cohort(path) else None


def _require_known(catalog: Catalog, path: str, *, create: bool) -> None:
    if not create and path != ROOT and _existing(catalog, path) is None:
        raise _NoMatchError(f"{show(path)} does not exist, and is not to be created")


def _require_access(catalog: Catalog, key: QueueId, who: Submitter) -> None:
    if not may_submit(acls_on_path(catalog, key), who.user, who.groups):
        raise _NoMatchError(f"user {show(who.user)} may not submit to {show(key[1])}")


def _enter(catalog: Catalog, rule: str, path: str, who: Submitter, is_draining: Callable[[str], bool]) -> Placement:
    parts = path.split(".")
    if len(parts) > MAX_COHORT_DEPTH + 1:
        raise _DeadEndError(f"{show(path)} lies more than {MAX_COHORT_DEPTH} cohorts deep")
    levels = [".".join(parts[:length]) for length in range(len(parts), 0, -1)]
    nearest = next((key for level in levels if (key := _existing(catalog, level))), None)
    if nearest == ("cohort", path) or path == ROOT:
        raise _NoMatchError(f"{show(path)} is a cohort, which takes no workloads")
    if is_draining(path):
        raise _NoMatchError(f"{show(path)} is being deleted")
    if nearest is not None:
        _require_access(catalog, nearest, who)
    if nearest == ("cluster_queue", path):
        return Placement(rule, path)
    missing = levels if nearest is None else levels[: levels.index(nearest[1])]
    if (nearest is not None and nearest[0] == "cluster_queue") or any(map(is_draining, missing)):
        raise _DeadEndError(f"{show(path)} would lie below a ClusterQueue")
    return Placement(rule, path, _creations(catalog, nearest, missing))


def _creations(catalog: Catalog, nearest: QueueId | None, missing: list[str]) -> list[QueueCreated]:
    above = [] if nearest is None else [catalog.queues.get(key) for key in catalog.path(nearest)]
    if len(above) + len(missing) - 1 > MAX_COHORT_DEPTH:
        raise _DeadEndError(f"{show(missing[0])} would lie more than {MAX_COHORT_DEPTH} cohorts deep")
    template = next((s.child_template for s in above if isinstance(s, CohortSet) and s.child_template), None)
    leaf, *cohorts = missing
    return [
        *(QueueCreated(name=name, kind="cohort", parent=name.rpartition(".")[0] or None) for name in reversed(cohorts)),
        QueueCreated(name=leaf, kind="cluster_queue", parent=leaf.rpartition(".")[0], template=template),
    ]


def _require_filter(wanted: RuleFilter | None, who: Submitter) -> None:
    if wanted is None:
        return
    everyone = not wanted.users and not wanted.groups
    matches = everyone or _lists(wanted.users, who.user) or any(_lists(wanted.groups, group) for group in who.groups)
    if matches != (wanted.type == "allow"):
        raise _NoMatchError(f"its filter does not pass user {show(who.user)}")


def _is_pattern(names: Sequence[str]) -> bool:
    return len(names) == 1 and not _PATTERN_SIGNS.isdisjoint(names[0])


def _lists(names: Sequence[str], name: str) -> bool:
    if _is_pattern(names) and (search := _compiled(names[0])) is not None:
        return search(name) is not None
    return name in names


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Callable[[str], object] | None:
    import re2  # linear time, so that no filter can stall a pool; imported late, since few pools have one

    options = re2.Options()
    options.log_errors = False
    try:
        search: Callable[[str], object] = re2.compile(pattern, options).search
    except re2.error:
        return None
    return search
