"""Queue properties: who may reclaim, and a warning for each property that has no counterpart."""

from fairlog.formats.fields import Fields
from fairlog.formats.scalars import as_seconds
from fairlog.formats.yunikorn.tree import Queue
from fairlog_schemas.parts import Preemption

_POLICY = "preemption.policy"
_DELAY = "preemption.delay"
_AS_FAIRLOG_BEHAVES = {
    "application.sort.policy": ("fifo", "stateaware"),
    "application.sort.priority": ("enabled",),
    "application.unschedasks.backoff": ("0",),
    "priority.policy": ("default",),
    "priority.offset": ("0",),
    _POLICY: ("default", "fence", "disabled"),
}


class PreemptionPolicy:
    """fairlog cannot shield one queue's work for good. Where asked to, it preempts less, not more."""

    def __init__(self, partition: Fields, root: Queue) -> None:
        settings = partition.child("preemption").only("enabled", "quotapreemptionenabled")
        if settings.flag("quotapreemptionenabled"):
            settings.warn("quotapreemptionenabled", "no counterpart: lowering a max evicts nothing")
        self._is_enabled = settings.flag("enabled", default=True)
        queues = list(root.walk())
        owners = [owner for queue in queues for owner in (queue.fields, queue.fields.child("childtemplate"))]
        for queue in queues:
            _warn_of_ignored(queue.fields.child("properties"), (_DELAY,))
            _warn_of_ignored(queue.fields.child("childtemplate").child("properties"), ())
        if not self._is_enabled:
            return
        protected = [owner for owner in owners if _policy(owner) == "disabled"]
        for owner in protected:
            owner.child("properties").warn(
                _POLICY, "no counterpart for one queue, so to keep its work safe no queue of this partition preempts"
            )
        self._is_enabled = not protected

    def of_leaf(self, nearest: Queue, own: Fields, *, has_guarantee: bool) -> Preemption:
        """For a leaf, which is `nearest` itself, or one made below it from the template `own`."""
        path = [queue for queue in nearest.upward() if queue.parent]
        is_fenced = _policy(own) == "fence"
        has_guarantee = has_guarantee or any(queue.bounds.guaranteed for queue in path)
        return Preemption(reclaim="Any" if self._is_enabled and has_guarantee and not is_fenced else "Never")


def is_a_fence(parent: Queue) -> bool:
    return parent.parent is not None and _policy(parent.fields) == "fence"


def min_runtime_s(queue: Queue) -> int | None:
    """YuniKorn makes the preemptor wait. The nearest that fairlog has is to let its victims run for that long."""
    properties = queue.fields.child("properties")
    if _DELAY not in properties:
        return None
    seconds = as_seconds(properties.text(_DELAY))
    if seconds:
        properties.warn(_DELAY, "read as min_runtime_s: it protects this queue's new work, and delays no preemptor")
    else:
        properties.warn(_DELAY, "ignored, as it is no length of time above zero; write one such as 30s")
    return seconds or None


def _policy(owner: Fields) -> str:
    return owner.child("properties").text(_POLICY).lower()


def _warn_of_ignored(properties: Fields, read: tuple[str, ...]) -> None:
    for key in properties:
        if key not in read and properties.text(key).lower() not in _AS_FAIRLOG_BEHAVES.get(key, ()):
            properties.warn(key, "no counterpart, so it is ignored")
