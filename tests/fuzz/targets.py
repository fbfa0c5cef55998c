"""Fuzz targets for the parsers. For a long run: python -m tests.fuzz.targets NAME FOLDER -max_total_time=600"""

import sys
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["fairlog", "fairlog_schemas"]):
    from fairlog.errors import InputError
    from fairlog.formats.files import read_stream
    from fairlog.formats.kubernetes.surroundings import Surroundings
    from fairlog_schemas.codec import encode
    from fairlog_schemas.decisions import Rejected
    from fairlog_schemas.diagnosis import diagnose
    from fairlog_schemas.quantity import Quantity
    from fairlog_schemas.records import UnreadableRecordError, read_record
    from fairlog_schemas.times import format_time, parse_time
    from tests.fuzz.kafka_bytes import batches, parts  # noqa: F401 - targets are found by name

from tests.fuzz import mutation
from tests.fuzz.seeds import SEEDS


def record(data):
    """A record is unreadable, or its ledger form reads as the same, and the fast and the slow reader agree."""
    try:
        first = read_record(data)
    except UnreadableRecordError:
        return
    assert b"\n" not in first.json
    assert read_record(first.json) == first
    if isinstance(first.event, Rejected):
        assert len(encode(first.event)) < 10_000
    else:
        assert not isinstance(diagnose(first.json), Rejected)
        assert read_record(encode(first.event)).event == first.event


def quantity(data):
    try:
        amount = Quantity(data.decode(errors="replace"))
    except ValueError:
        return
    if amount.milli < 10**90:
        assert Quantity(str(amount)) == Quantity(amount.to_json()) == amount


def time(data):
    try:
        time_ms = parse_time(data.decode(errors="replace"))
    except ValueError:
        return
    assert parse_time(format_time(time_ms)) == time_ms


def files(data):
    """Any bytes give records or a message."""
    with suppress(InputError):
        for statement in read_stream(BytesIO(data), "input", "p", lambda _: None, Surroundings(str), int):
            assert read_record(statement.record.json) == statement.record


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]):
        (folder / f"seed-{number}").write_bytes(seed if isinstance(seed, bytes) else seed.encode())
    arguments = [sys.argv[0], f"-artifact_prefix={folder}/", "-timeout=20", *sys.argv[2:]]
    mutator = {"custom_mutator": mutation.mutate} if name in ("record", "files") else {}
    atheris.Setup(arguments, globals()[name], **mutator)
    atheris.Fuzz()
