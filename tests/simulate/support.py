import json
from html.parser import HTMLParser

from click.testing import CliRunner

from fairlog.cli.main import main
from fairlog.engine.pool import Pool
from fairlog.formats.statements import Statement
from fairlog.formats.traces.jobs import Job, Trace
from fairlog.simulate.history import HistoryReader
from fairlog.simulate.policy import Policy
from fairlog_schemas.records import read_record
from fairlog_schemas.times import format_time

START_MS = 1_767_571_200_000


def run(*arguments, status=0):
    result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def report(*arguments):
    return json.loads(run(*arguments, "-o", "json").stdout)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


def record(event):
    return read_record(json.dumps(event).encode())


def policy(*events, name="policy", strategy=None):
    return Policy(name, [Statement(record(event), name, 1) for event in events], strategy)


def queue(name, cpu, **fields):
    quotas = [{"flavor": "f", "resources": {"cpu": {"nominal": cpu}}}]
    return {"type": "cluster_queue.set", "name": name, "quotas": quotas, **fields}


def teams(*queues):
    ways = [{"type": "local_queue.set", "name": each["name"], "cluster_queue": each["name"]} for each in queues]
    return [{"type": "flavor.set", "name": "f"}, *queues, *ways]


def job(submit_s, run_s, cpu, **fields):
    return {"submit_ms": submit_s * 1000, "run_ms": run_s * 1000, "requests": {"cpu": cpu * 1000}, **fields}


def trace(*jobs, cpu=None):
    listed = [Job(name=f"j{line}", line=line, **fields) for line, fields in enumerate(jobs, 1)]
    return Trace("trace", listed, {"cpu": cpu * 1000} if cpu else {})


def submitted(name, queue, cpu, **fields):
    pod_sets = [{"requests": {"cpu": cpu}}]
    return {"type": "workload.submitted", "name": name, "queue": queue, "pod_sets": pod_sets, **fields}


def said(kind, name, **fields):
    return {"type": f"workload.{kind}", "name": name, **fields}


def ledger(configuration, *timed):
    """`timed` are pairs of seconds and an event."""
    pool = Pool("default")
    events = [*((0, event) for event in configuration), *timed]
    return [pool.decide(record({**e, "time": format_time(START_MS + at_s * 1000)}), None)[1] for at_s, e in events]


def history_of(lines):
    reader = HistoryReader(Pool("default"))
    for line in lines:
        reader.add(line)
    return reader.close()


def waits_s(outcomes):
    return [None if wait_ms != wait_ms else wait_ms / 1000 for wait_ms in outcomes.wait_ms]
