"""A pool and a cluster's resources, with no server."""

from fairlog.configuration.objects import objects_of
from fairlog.engine.pool import RULES, Pool
from fairlog.formats.statements import record_of
from fairlog.kubernetes.configuring.resources import KINDS, read_resource
from fairlog.kubernetes.configuring.wishes import difference, provisioning_checks
from fairlog_schemas.codec import encode
from fairlog_schemas.events import Batch
from fairlog_schemas.records import read_record

_OF_THE_SERVER = {"uid": "1", "resourceVersion": "1", "generation": 1}


def stored(manifest):
    return read_resource(manifest | {"metadata": _OF_THE_SERVER | manifest["metadata"]})


class Copies:
    def __init__(self, rules=RULES):
        self.pool = Pool("default", rules=rules)
        self.checks = {}
        self.batches = 0
        self._time_ms = 0

    def send(self, event, after_s=0):
        self._time_ms += after_s * 1000
        record = read_record(encode(event)) if isinstance(event, dict) else record_of(event, None)
        entry, _ = self.pool.decide(record, self._time_ms)
        assert entry.refusal is None
        return entry

    def follow(self, *manifests, has_autoscaler=True):
        """Return the refusals, by the name of the object."""
        resources = [*map(stored, manifests)]
        self.checks = provisioning_checks(resources, has_autoscaler=has_autoscaler)
        owned = [kind.deleted_by for kind in KINDS.values()]
        while (found := difference(self.pool, resources, self.checks, owned)).changes:
            self.send(Batch(events=tuple(change.event for change in found.changes)))
            self.batches += 1
        unread = {str(each.key): each.reading.problem for each in resources if each.reading.problem}
        return unread | {str(key): refusal for key, refusal in found.refusals.items()}

    @property
    def objects(self):
        return {str(key): event for key, event in objects_of(self.pool.state.catalog.events()).items()}
