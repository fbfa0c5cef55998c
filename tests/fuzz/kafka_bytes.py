"""Fuzz targets for what comes from Kafka: record batches, and the parts of a split entry."""

from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from fairlog.log.batches import PlainRecord, committed_records
from fairlog.log.entries import PART_HEADER, DamagedLedgerError, Joiner

_HEADER_BYTES = 61
_RECORDS = 3


def _batch(codec, first_offset, values):
    builder = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, -1, 2**20)
    for offset, value in enumerate(values):
        builder.append(offset, 1, b"key", value, [("NAME", b"x")])
    return bytearray(first_offset.to_bytes(8) + builder.build()[8:])


def batch_seeds():
    bodies = [bytes([codec]) + _batch(codec, 0, [b"{}" * 40] * _RECORDS)[_HEADER_BYTES:] for codec in range(5)]
    return [*bodies, bodies[0].replace(b"NAME", b"\xff\xfe\xfd\xfc")]


def batches(data):
    """Whatever the body of a batch holds, reading goes on with the next batch, and offsets only grow."""
    batch = _batch(0, 0, [b""] * _RECORDS)[:_HEADER_BYTES] + data[1:]
    batch[8:12] = (len(batch) - 12).to_bytes(4)
    batch[22] |= data[0] % 8 if data else 0
    batch[17:21] = calc_crc32c(bytes(batch[21:])).to_bytes(4)
    records, next_offset = committed_records(bytes(batch + _batch(0, _RECORDS, [b"next"])), [], 0, 2**40)
    assert [record.offset for record in records] == list(range(next_offset)) == list(range(_RECORDS + 1))
    assert records[-1].value == b"next"


def parts(data):
    """Each line is one record's header. What is joined is a whole run from 1/N to N/N, however the records arrive."""
    marks = data.split(b"\n")
    records = [
        PlainRecord(offset, 0, None, b"%d " % offset, [(PART_HEADER, mark)] if mark else [])
        for offset, mark in enumerate(marks)
    ]
    for anywhere in (False, True):
        try:
            lines = Joiner(anywhere=anywhere).join(records)
        except DamagedLedgerError:
            continue
        joiner = Joiner(anywhere=anywhere)
        assert [line for record in records for line in joiner.join([record])] == lines
        for line, next_offset in lines:
            offsets = [int(word) for word in line.split()]
            assert offsets == list(range(offsets[0], next_offset))
            whole = [b"%d/%d" % (number, len(offsets)) for number in range(1, len(offsets) + 1)]
            assert marks[offsets[0] : next_offset] in ([b""], whole)
