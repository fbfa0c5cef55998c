"""Batches, split entries, the chain and the sharing of partitions, with no broker."""

import json
import os
import random

import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from fairlog.log.assignment import share_out
from fairlog.log.batches import ChecksumError, PlainRecord, committed_records
from fairlog.log.compression import MOST_UNPACKED_BYTES, compressed
from fairlog.log.entries import Chain, DamagedLedgerError, Joiner, entry_messages, read_link
from fairlog.log.writer import PART_BYTES
from fairlog_schemas.ledger import NO_PREVIOUS, entry_hash

CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}


def batch(values, codec=0, first_offset=0):
    builder = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, -1, 2**30)
    for offset, value in enumerate(values):
        builder.append(offset, 1, None, value, [])
    return first_offset.to_bytes(8) + bytes(builder.build())[8:]


def values(data, offset=0, most_bytes=2**40):
    records, next_offset = committed_records(data, [], offset, most_bytes)
    return [record.value for record in records], next_offset


@pytest.mark.parametrize("codec", CODECS)
def test_a_fetch_yields_whole_batches_from_the_offset_asked_for(codec):
    a, b, c = (letter * 500 for letter in (b"a", b"b", b"c"))
    data = batch([a, b], CODECS[codec]) + batch([c], CODECS[codec], 2)
    assert values(data, 1) == ([b, c], 3)
    assert values(data[:-1]) == values(data, most_bytes=1) == ([a, b], 2)


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_a_batch_that_unpacks_past_the_limit_is_passed_without_its_values(codec):
    data = batch([b" " * MOST_UNPACKED_BYTES], CODECS[codec]) + batch([b"next"], first_offset=1)
    assert values(data) == ([None, b"next"], 2)


def test_a_batch_that_was_damaged_on_its_way_is_never_skipped():
    data = batch([b"sound"]) + batch([b"abc"], first_offset=1).replace(b"abc", b"abd") + batch([b"x"], first_offset=2)
    assert values(data) == ([b"sound"], 1)
    with pytest.raises(ChecksumError):
        values(data, 1)


@pytest.mark.parametrize("codec", CODECS)
def test_a_batch_is_compressed_with_the_codec_that_is_named_unless_it_would_grow(codec):
    packed, random_bytes = compressed(codec, batch([b"a" * 500])), batch([os.urandom(500)])
    assert (packed[22], len(packed) < 500, values(packed)) == (CODECS[codec], codec != "none", ([b"a" * 500], 1))
    assert compressed(codec, random_bytes) == random_bytes


def test_a_record_has_the_offset_of_its_place_whatever_number_its_producer_gave_it():
    builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, -1, 2**20)
    for number in (10**6, 0, 2):
        builder.append(number, 1, None, b"%d" % number, [])
    records, _ = committed_records(bytes(builder.build()), [], 1, 2**40)
    assert [(record.offset, record.value) for record in records] == [(1, b"0"), (2, b"2")]


def test_a_lenient_joiner_finds_each_whole_entry_among_foreign_records():
    first, second, _ = entry_messages("p", long := b"x" * 2 * PART_BYTES + b"y")
    parts = entry_messages("p", long)
    messages = [second, first, parts[0], (None, b"foreign", ()), *parts[1:], (None, b"short", ())]
    records = [PlainRecord(offset, 0, *message) for offset, message in enumerate(messages)]
    assert [line for line, _ in Joiner(lenient=True).join(records)] == [second[1], b"foreign", long, b"short"]


def stored(*lines):
    messages = [message for line in lines for message in entry_messages("p", line)]
    return [PlainRecord(offset, 0, *message) for offset, message in enumerate(messages)]


@pytest.mark.parametrize(("size", "parts"), [(PART_BYTES, 1), (PART_BYTES + 1, 2), (11 * PART_BYTES, 11)])
def test_a_split_entry_is_joined_however_its_parts_arrive(size, parts):
    line, joiner = os.urandom(size), Joiner()
    joined = [one for record in stored(b"a", line, b"z") for one in joiner.join([record])]
    assert joined == [(b"a", 1), (line, 1 + parts), (b"z", 2 + parts)]


@pytest.mark.parametrize("missing", [0, 1, 2])
def test_a_missing_part_is_noticed(missing):
    records = stored(bytes(3 * PART_BYTES), b"z")
    del records[missing]
    with pytest.raises(DamagedLedgerError, match="part of an entry is missing"):
        Joiner().join(records)


def test_parts_of_two_entries_are_not_joined():
    with pytest.raises(DamagedLedgerError, match="part of an entry is missing"):
        Joiner().join([stored(bytes(3 * PART_BYTES))[0], stored(bytes(2 * PART_BYTES))[1]])


def test_a_reader_that_starts_anywhere_skips_the_rest_of_an_entry():
    assert Joiner(anywhere=True).join(stored(bytes(3 * PART_BYTES), b"z")[1:]) == [(b"z", 4)]


def test_the_chain_refuses_a_gap_a_repeat_and_a_change():
    lines = []
    for seq in (1, 2, 3):
        lines.append(json.dumps({"pool": "p", "seq": seq, "prev": entry_hash(lines[-1]) if lines else NO_PREVIOUS}))
        lines[-1] = lines[-1].encode()

    def check(*some, may_join=False):
        chain = Chain()
        for line in some:
            chain.add(read_link(line), line, may_join=may_join)
        return chain.heads["p"].seq

    assert check(*lines) == check(*lines[1:], may_join=True) == 3
    for damaged in (lines[1:], lines[::2], [lines[0], *lines], [lines[0] + b" ", lines[1]], [b"[" * 100_000]):
        with pytest.raises(DamagedLedgerError):
            check(*damaged)


def test_every_partition_gets_one_owner_and_shares_are_even_whatever_members_claim():
    rng = random.Random(1)
    for _ in range(500):
        partitions = range(rng.randint(1, 20))
        claims = {f"m{n}": rng.sample(range(22), rng.randint(0, 22)) for n in range(rng.randint(1, 7))}
        shares = share_out(partitions, claims).values()
        assert sorted(partition for share in shares for partition in share) == list(partitions)
        assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_a_new_member_moves_only_the_partitions_that_it_takes():
    before = share_out(range(16), {"a": [], "b": [], "c": []})
    after = share_out(range(16), before | {"new": []})
    assert all(set(after[member]) <= set(before[member]) for member in before)
