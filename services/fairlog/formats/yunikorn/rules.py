"""Placement rules, checked as YuniKorn checks them."""

import re
from dataclasses import replace
from typing import Any

import re2

from fairlog.formats.fields import Fields
from fairlog.formats.yunikorn.tree import Queue
from fairlog.formats.yunikorn.values import NAMES, QUEUE_NAME
from fairlog_schemas.diagnosis import show
from fairlog_schemas.parts import PlacementRule, RuleFilter

_SIGN_OF_A_PATTERN = re.compile(r"[\^$*+?()\[{}|]")


def read_rules(partition: Fields, root: Queue) -> tuple[PlacementRule, ...]:
    queues = {queue.path: queue for queue in root.walk()}
    rules = []
    for fields in partition.children("placementrules"):
        rules.append(_rule(fields))
        _check_fixed_path(fields, rules[-1], queues)
    return tuple(rules) or (PlacementRule(name="provided"),)


def _rule(fields: Fields) -> PlacementRule:
    fields.only("name", "value", "create", "parent", "filter").required("name")
    name = _choice_in_any_case(fields, "name", "provided", "user", "tag", "fixed")
    value = fields.required("value") if name in ("tag", "fixed") else None
    if name == "fixed" and value:
        value = value.lower()
        if not all(QUEUE_NAME.fullmatch(part) for part in value.split(".")):
            raise fields.error("value", f"{show(value)} is no queue; each part must match {QUEUE_NAME.pattern}")
        if _is_qualified(value) and "parent" in fields:
            raise fields.error("parent", f"{show(value)} is a whole path already; remove the parent rule")
    parent = _rule(fields.child("parent")) if "parent" in fields else None
    rule_filter = _filter(fields.child("filter"))
    return PlacementRule(name=name, value=value, create=fields.flag("create"), parent=parent, filter=rule_filter)


def _choice_in_any_case(fields: Fields, key: str, *choices: str) -> Any:
    return replace(fields, values={key: fields.text(key).lower()}, line=fields.line_of(key)).choice(key, *choices)


def _filter(fields: Fields) -> RuleFilter | None:
    kind = _choice_in_any_case(fields.only("type", "users", "groups"), "type", "allow", "deny")
    rule_filter = RuleFilter(type=kind, users=_filter_list(fields, "users"), groups=_filter_list(fields, "groups"))
    return None if rule_filter == RuleFilter() else rule_filter


def _filter_list(fields: Fields, key: str) -> tuple[str, ...]:
    names = fields.texts(key)
    if len(names) == 1 and _SIGN_OF_A_PATTERN.search(names[0]):
        quiet = re2.Options()
        quiet.log_errors = False
        try:
            re2.compile(names[0], quiet)
        except re2.error:
            raise fields.error(key, f"{show(names[0])} is no regular expression in RE2's syntax; mend it") from None
    elif odd := [name for name in names if not NAMES[key].fullmatch(name)]:
        if len(names) == 1:
            raise fields.error(key, f"{show(odd[0])} is neither a name nor a regular expression; write one of them")
        fields.warn(key, f"{show(odd[0])} is taken as a name: only a list of one entry is a regular expression")
    return names


def _is_qualified(value: str) -> bool:
    return value == "root" or value.startswith("root.")


def _check_fixed_path(fields: Fields, rule: PlacementRule, queues: dict[str, Queue]) -> None:
    """The part of a chain's result that `fixed` rules settle must be able to hold work."""
    path, is_whole = _fixed_path(rule)
    if path is None:
        return
    existing = path
    while existing not in queues:
        existing = existing.rpartition(".")[0]
    is_parent = queues[existing].is_parent
    if not is_parent and (existing != path or not is_whole):
        raise fields.error("", f"it places work below {existing}, which is a leaf; give that queue parent: true")
    if existing != path and not rule.create:
        raise fields.error("", f"the queue {path} does not exist; add it, or give the rule create: true")
    if existing == path and is_whole and is_parent:
        raise fields.error("", f"the queue {path} is a parent and cannot hold work; name a leaf")


def _fixed_path(rule: PlacementRule) -> tuple[str | None, bool]:
    """The path that the chain's leading `fixed` rules give, and whether the chain has no other kind of rule."""
    path, is_whole = _fixed_path(rule.parent) if rule.parent else (None, True)
    if not is_whole or rule.name != "fixed" or rule.value is None:
        return path, False
    return rule.value if _is_qualified(rule.value) else f"{path or 'root'}.{rule.value}", True
