"""Random histories with payloads and redactions, and archives of them that need no server."""

import asyncio
import json
from hashlib import sha256

from msgspec.structs import replace

from fairlog.archive.files import open_archive
from fairlog.archive.payloads import stand_in
from fairlog.archiver.erasing import Erasure
from fairlog.archiver.sealing import seal
from fairlog.audit.history import HistoryQuery, history
from fairlog.audit.moments import Moment
from fairlog.audit.source import Origin, view_at
from fairlog.audit.usage import UsageQuery, usage
from fairlog.audit.verify import verify
from fairlog.errors import FairlogError
from fairlog.explain.asking import ask
from fairlog.log.ledger_topic import LedgerLine
from fairlog.readmodel.snapshot import pack_pool
from fairlog.settings import ArchiveSettings
from fairlog_schemas.codec import encode
from fairlog_schemas.events import LedgerRedacted
from fairlog_schemas.ledger import decode_entry
from fairlog_schemas.parts import Replacement
from fairlog_schemas.records import read_record
from fairlog_schemas.times import parse_time
from tests.engine.scenarios import COHORTS, GROUPS, NODES, QUEUES, Scenario


class History(Scenario):
    """`written` is its ledger as Kafka has it, and `erased` as it is after each redaction has been carried out."""

    def __init__(self, seed, steps, *, redacts=True, **features):
        super().__init__(seed, **features)
        self.written, self.erased, self.submitted, self.secrets = [], [], [], set()
        for _, _, line in self.play(steps):
            self._keep(line)
            if redacts and self.submitted and self.chance(0.02):
                self.redact(self.pick(*self.submitted))

    def submission(self):
        event = super().submission()
        if self.submitted and self.chance(0.2):
            event["name"] = self.pick(*self.submitted)
        self.submitted.append(event["name"])
        return event | {"payload": {"secret": f"<{event['name']}>"}, "tags": {"project": self.pick("p1", "p2")}}

    def redact(self, name):
        workloads = {f"default/{name}": self.pool.state.last_uid}
        replaced = {seq: new for seq, line in enumerate(self.erased, 1) if (new := stand_in(line, workloads))}
        vouched = tuple(Replacement(seq=seq, sha256=sha256(line).hexdigest()) for seq, line in replaced.items())
        self._keep(self.pool.decide(read_record(encode(LedgerRedacted(workloads=workloads, entries=vouched))), None)[1])
        self.erased = [replaced.get(seq, line) for seq, line in enumerate(self.erased, 1)]

    def _keep(self, line):
        self.written.append(line)
        self.erased.append(line)


def archive_in(location):
    return open_archive(location if isinstance(location, ArchiveSettings) else ArchiveSettings(str(location)))


def as_read(lines, first=1):
    pool = json.loads(lines[0])["pool"]
    return [LedgerLine(pool, seq, line, 0, seq, None) for seq, line in enumerate(lines, first)]


def archived(location, lines, sizes, signer=None, *, erases=True):
    """Seal what is not sealed yet in segments of the sizes that `sizes()` gives, and carry out each redaction."""
    archive, unsealed = archive_in(location), as_read(lines)
    catalog = archive.catalog(unsealed[0].pool)
    while True:
        while erases and catalog.pending:
            (erasure := Erasure(archive, catalog, catalog.pending[0])).rewrite_files()
            catalog = erasure.record()
        if catalog.end.last == len(lines):
            return catalog
        catalog = seal(archive, catalog, unsealed[catalog.end.last :][: sizes()], "log", signer)


def verified(folder, **options):
    return asyncio.run(verify(Origin((str(folder),)), **options))


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))


def questions(past, count):
    """Each is given an Origin, and answers with bytes."""
    pick, maybe = past.pick, lambda value: value if past.chance(0.4) else None

    def time_ms():
        return parse_time(decode_entry(pick(*past.written)).time) + pick(-1, 0, 0, 1)

    def moment():
        return pick(Moment(seq=past.random.randint(1, len(past.written))), Moment(time_ms=time_ms()))

    def story():
        names = {"workload": [f"default/{name}" for name in past.submitted], "queue": QUEUES + COHORTS, "node": NODES}
        kind, of_kind = pick(*(names | {"user": ["u1", "u2", "u3"], "group": GROUPS, "config": [""]}).items())
        query = HistoryQuery(kind=kind, name=pick(*of_kind), at=maybe(moment()), limit=pick(1, 3, 10, 1000))
        query = replace(query, since_ms=maybe(time_ms()), changes_only=past.chance(0.2))
        query = replace(query, type_prefix=pick("", "", "", "limits.", "workload.s"), until_ms=maybe(maybe(time_ms())))
        return query, lambda origin: history(origin, query)

    def bill():
        by = tuple(
            past.random.sample(["user", "group", "account", "queue", "cohort", "flavor", "workload", "tag:project"], 2)
        )
        only = pick({}, {}, {"queue": pick(*QUEUES, *COHORTS)}, {"cohort": "root"}, {"user": "u1"}, {"group": "g1"})
        since_ms, until_ms = sorted([time_ms(), time_ms()])
        query = UsageQuery(by=by, only=only, since_ms=maybe(since_ms), until_ms=maybe(until_ms + 1))
        query = replace(query, every=pick(None, None, "minute", "hour", "day"), time_zone=maybe("Asia/Kolkata"))
        return query, lambda origin: usage(origin, query)

    def timeline():
        name, at = pick(*past.submitted), maybe(moment()) or Moment(seq=len(past.written))
        return (name, at), lambda origin: ask(origin, "default", name, at=at, timeline=True, quick=True)

    def state():
        async def packed(origin):
            return pack_pool(await view_at(origin, "default", at))

        return (at := moment()), packed

    return [pick(story, story, bill, timeline, state)() for _ in range(count)]


async def answer(question, origin):
    try:
        return encode(await question(origin))
    except FairlogError as error:
        return str(error)
