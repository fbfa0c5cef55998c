"""Quantities, ACLs and names, as YuniKorn writes them."""

import re
from collections.abc import Iterator

from fairlog.formats.fields import Fields
from fairlog_schemas.diagnosis import show
from fairlog_schemas.parts import Acl
from fairlog_schemas.quantity import Quantity, Resources

QUEUE_NAME = re.compile(r"[a-zA-Z0-9_:#/@-]{1,64}")
NAMES = {"users": re.compile(r"[_a-zA-Z][a-zA-Z0-9:#/_.@-]*\$?"), "groups": re.compile(r"[_a-zA-Z][a-zA-Z0-9:_.-]*")}
_ACL_USER = re.compile(r"[_a-zA-Z][a-zA-Z0-9_.@-]*\$?")
_ACL_GROUP = re.compile(r"[_a-zA-Z][a-zA-Z0-9_-]*")
_QUANTITY = re.compile(r"\s*([0-9]{1,30})\s*([mkMGTPE]|[KMGTPE]i)?\s*")


def resources(fields: Fields, key: str) -> Resources:
    """With `vcore` as `cpu`."""
    amounts = fields.child(key)
    if "cpu" in amounts.values:
        if "vcore" in amounts.values:
            raise amounts.error("cpu", "vcore becomes cpu, so this is given twice; keep vcore")
        amounts.warn("cpu", "it binds here, though YuniKorn counts CPUs only as vcore; write vcore")
    return {"cpu" if name == "vcore" else name: _quantity(amounts, name) for name in amounts}


def most_workloads(amounts: Resources, applications: int | None) -> int | None:
    """Each workload has a pod, so a cap on `pods` caps them too. Under rules 1, nothing else enforces it."""
    if "pods" not in amounts:
        return applications or None
    pods = amounts["pods"].milli // 1000
    return min(pods, applications or pods)


def unless_all_zero(amounts: Resources) -> Resources:
    return amounts if any(amount.milli for amount in amounts.values()) else {}


def excess(amounts: Resources, bounds: Resources) -> str | None:
    """The first resource that both name and that is above its bound, in words."""
    for name, amount in amounts.items():
        if name in bounds and amount.milli > bounds[name].milli:
            return f"{show('vcore' if name == 'cpu' else name)} is {amount}, above the {bounds[name]}"
    return None


def acl(fields: Fields, key: str) -> Acl | None:
    text = fields.text(key)
    if text.count(" ") > 1:
        raise fields.error(key, f"{show(text)} has more than one space; write users, one space, then groups")
    users, _, groups = text.partition(" ")
    if "*" in (text.strip(), users, groups):
        return Acl(users=("*",))
    if not text:
        return None
    return Acl(
        users=tuple(_acl_names(fields, key, users, _ACL_USER)),
        groups=tuple(_acl_names(fields, key, groups, _ACL_GROUP)),
    )


def _acl_names(fields: Fields, key: str, names: str, pattern: re.Pattern[str]) -> Iterator[str]:
    for name in filter(None, names.split(",")):
        if pattern.fullmatch(name):
            yield name
        else:
            fields.warn(key, f"{show(name)} is dropped, as in YuniKorn: it does not match {pattern.pattern}")


def _quantity(amounts: Fields, name: str) -> Quantity:
    text = amounts.text(name)
    match = _QUANTITY.fullmatch(text)
    if match is None or (match[2] == "m" and name != "vcore"):
        units = "m, k, M, G" if name == "vcore" else "k, M, G, Ki, Mi, Gi"
        raise amounts.error(name, f"{show(text)} is no quantity; write a whole number, with a unit such as {units}")
    quantity = Quantity(match[1] + (match[2] or ""))
    if quantity.milli >= 2**63 * (1 if name == "vcore" else 1000):
        raise amounts.error(name, f"{show(text)} does not fit in 64 bits; write a smaller amount")
    return quantity
