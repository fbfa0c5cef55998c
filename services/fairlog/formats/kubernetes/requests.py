"""What one pod asks for, summed as Kubernetes' scheduler and Kueue sum it."""

from collections import Counter

from fairlog.formats.fields import Fields
from fairlog_schemas.quantity import Quantity, Resources

_CONTAINER_KEYS = (
    *("name", "image", "command", "args", "workingDir", "ports", "envFrom", "env", "resources", "resizePolicy"),
    *("restartPolicy", "restartPolicyRules", "volumeMounts", "volumeDevices", "livenessProbe", "readinessProbe"),
    *("startupProbe", "lifecycle", "terminationMessagePath", "terminationMessagePolicy", "imagePullPolicy"),
    *("securityContext", "stdin", "stdinOnce", "tty"),
)


def pod_requests(pod_spec: Fields) -> Resources:
    """The most that the pod needs at any moment of its life, plus its overhead."""
    sidecars: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in pod_spec.children("initContainers"):
        requests = _requests(container.only(*_CONTAINER_KEYS))
        peak |= sidecars + requests
        if container.text("restartPolicy") == "Always":
            sidecars += requests
    containers = (_requests(container.only(*_CONTAINER_KEYS)) for container in pod_spec.children("containers"))
    peak |= sum(containers, sidecars)
    stated = pod_spec.child("resources").resources("requests")
    summed = {name for key in ("containers", "initContainers") for c in pod_spec.children(key) for name in _requests(c)}
    for name, milli in _requests(pod_spec).items():
        # These are all that a pod can ask for as a whole. A limit on cpu or memory yields to containers' requests.
        if name.startswith("hugepages-") or (name in ("cpu", "memory") and (name in stated or name not in summed)):
            peak[name] = milli
    total = peak + _milli(pod_spec.resources("overhead"))
    return {name: Quantity.from_milli(total[name]) for name in sorted(total)}


def _requests(owner: Fields) -> Counter[str]:
    """A limit stands in for a request that is not given."""
    resources = owner.child("resources").only("requests", "limits", "claims")
    return _milli(resources.resources("limits") | resources.resources("requests"))


def _milli(resources: Resources) -> Counter[str]:
    return Counter({name: amount.milli for name, amount in resources.items()})
