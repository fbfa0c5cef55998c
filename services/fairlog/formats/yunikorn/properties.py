"""Queue properties: who may reclaim, and a warning for each property that has no counterpart."""

from fairlog.formats.fields import Fields
from fairlog.formats.yunikorn.tree import Queue
from fairlog_schemas.parts import Preemption

_POLICY = "preemption.policy"
_AS_FAIRLOG_BEHAVES = {
    "application.sort.policy": ("fifo", "stateaware"),
    "application.sort.priority": ("enabled",),
    "application.unschedasks.backoff": ("0",),
    "priority.policy": ("default",),
    "priority.offset": ("0",),
    _POLICY: ("default", "fence", "disabled"),
}


class PreemptionPolicy:
    """fairlog can neither protect one queue's work nor fence a subtree. Where asked to, it preempts less, not more."""

    def __init__(self, partition: Fields, root: Queue) -> None:
        settings = partition.child("preemption").only("enabled", "quotapreemptionenabled")
        if settings.flag("quotapreemptionenabled"):
            settings.warn("quotapreemptionenabled", "no counterpart: lowering a max evicts nothing")
        self._is_enabled = settings.flag("enabled", default=True)
        queues = list(root.walk())
        owners = [owner for queue in queues for owner in (queue.fields, queue.fields.child("childtemplate"))]
        for owner in owners:
            _warn_of_ignored(owner.child("properties"))
        if not self._is_enabled:
            return
        protected = [owner for owner in owners if _policy(owner) == "disabled"]
        for owner in protected:
            owner.child("properties").warn(
                _POLICY, "no counterpart for one queue, so to keep its work safe no queue of this partition preempts"
            )
        self._is_enabled = not protected
        for queue in queues[1:]:
            if queue.is_parent and _policy(queue.fields) == "fence":
                queue.fields.child("properties").warn(_POLICY, "no counterpart, so no queue below this one preempts")

    def of_leaf(self, nearest: Queue, own: Fields, *, has_guarantee: bool) -> Preemption:
        """For a leaf, which is `nearest` itself, or one made below it from the template `own`."""
        path = [queue for queue in nearest.upward() if queue.parent]
        is_fenced = any(_policy(fields) == "fence" for fields in (own, *(queue.fields for queue in path)))
        has_guarantee = has_guarantee or any(queue.bounds.guaranteed for queue in path)
        return Preemption(reclaim="Any" if self._is_enabled and has_guarantee and not is_fenced else "Never")


def _policy(owner: Fields) -> str:
    return owner.child("properties").text(_POLICY).lower()


def _warn_of_ignored(properties: Fields) -> None:
    for key in properties:
        if properties.text(key).lower() not in _AS_FAIRLOG_BEHAVES.get(key, ()):
            properties.warn(key, "no counterpart, so it is ignored")
