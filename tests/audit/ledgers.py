"""Ledgers to test with: the recorded ones, new ones, and forged ones."""

import asyncio
import json
from pathlib import Path

from click.testing import CliRunner

from fairlog.audit.source import Origin
from fairlog.audit.verify import verify
from fairlog.cli.main import main
from fairlog.engine.pool import RULES, Pool
from fairlog_schemas.ledger import NO_PREVIOUS, entry_hash
from fairlog_schemas.records import read_record

FIXTURES = Path(__file__).parents[1] / "fixtures" / "ledgers"
INPUTS = Path(__file__).with_name("inputs")
EVERYTHING = FIXTURES / "rules-1.jsonl"


def run(*arguments, **options):
    """The CLI, in this process."""
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False, **options)


def decided(events, rules=RULES):
    pool = Pool("default", rules=rules)
    return [pool.decide(read_record(json.dumps(event).encode()), None)[1] for event in events]


def rechained(entries, **overrides):
    """Lines whose chain is whole, whatever the entries say."""
    lines = []
    for entry in entries:
        entry = entry | overrides | {"prev": entry_hash(lines[-1]) if lines else NO_PREVIOUS}
        lines.append(json.dumps(entry, separators=(",", ":"), ensure_ascii=False).encode())
    return lines


def parsed(lines):
    return [json.loads(line) for line in lines]


def saved(folder, lines):
    path = folder / "ledger.jsonl"
    path.write_bytes(b"".join(line + b"\n" for line in lines))
    return path


def verified(folder, lines, **options):
    return asyncio.run(verify(Origin((str(saved(folder, lines)),)), **options))


def job(name, cpu, **fields):
    pod_sets = [{"requests": {"cpu": cpu}}]
    return {"type": "workload.submitted", "name": name, "queue": "q", "user": "u1", "pod_sets": pod_sets, **fields}


def queue(name="q", **fields):
    local = {"type": "local_queue.set", "name": name, "cluster_queue": name}
    return [{"type": "flavor.set", "name": "f"}, {"type": "cluster_queue.set", "name": name, **fields}, local]


def quotas(nominal, **limits):
    return [{"flavor": "f", "resources": {"cpu": {"nominal": nominal, **limits}}}]
