"""What `verify` must find in an archive, and what must not harm one."""

import asyncio
import json
import shutil
from hashlib import sha256
from itertools import count

import pyarrow.dataset
import pytest
from msgspec.structs import replace

from fairlog.archive import checkpoints, tables
from fairlog.archive.files import DamagedArchiveError, pack_lines, path_of
from fairlog.archive.payloads import next_bare, stand_in, without_payloads
from fairlog.archive.statements import Signer, make_keys
from fairlog.archive.store import Folder
from fairlog.audit.archived.verifying import ArchiveCheck
from fairlog.audit.auditor import Auditor
from fairlog.audit.moments import Moment
from fairlog.audit.source import Origin, view_at
from fairlog.errors import InputError, UnavailableError
from fairlog.settings import ArchiveSettings
from fairlog_schemas.ledger import entry_hash
from tests.archive.histories import archive_in, archived, files_in, verified
from tests.audit import ledgers
from tests.audit.ledgers import decided, job, queue, run, saved

EVENTS = [
    *queue(),
    job("a", 1, payload={"token": "hunter2"}, tags={"for": "x"}),
    job("b", 1, payload="stays"),
    job("a", 1, payload="hunter2, and rejected"),
    {"type": "workload.finished", "name": "a", "time": "2026-01-05T10:00:00Z"},
    {"type": "workload.finished", "name": "b", "time": "2026-01-05T11:00:00Z"},
]


def redacted(change=lambda line: line):
    """The ledger as it was written, and with the stand-ins that its last entry vouches for."""
    lines = decided(EVENTS)
    new = {seq: change(each) for seq, line in enumerate(lines, 1) if (each := stand_in(line, {"default/a"}))}
    entries = [{"seq": seq, "sha256": sha256(line).hexdigest()} for seq, line in new.items()]
    lines = decided([*EVENTS, {"type": "ledger.redacted", "workloads": {"default/a": 2}, "entries": entries}])
    return lines, [new.get(seq, line) for seq, line in enumerate(lines, 1)]


@pytest.fixture
def signer(tmp_path):
    make_keys(tmp_path / "key.pem", tmp_path / "key.pub")
    return Signer.from_file(tmp_path / "key.pem")


def test_any_changed_missing_swapped_or_added_file_is_found(tmp_path, signer):
    archived(folder := tmp_path / "archive", redacted()[0], lambda: 5, signer)
    assert verified(folder, keys=[tmp_path / "key.pub"]).signatures == 3
    files = files_in(folder)
    assert len(files) == 2 * 7 + 3
    for file in files:
        right = file.read_bytes()
        other = next(each for each in [*(one for one in files if one.parent == file.parent), *files] if each != file)
        flipped = bytes(byte ^ (place == len(right) // 2) for place, byte in enumerate(right))
        for wrong in (flipped, right + b"\0", other.read_bytes(), None):
            file.unlink() if wrong is None else file.write_bytes(wrong)
            assert verified(folder).result == "differs", (file, wrong and wrong[:20])
        file.write_bytes(right)
    shutil.copy(folder / path_of("default", "attempts", 6), folder / path_of("default", "attempts", 7))
    assert "does not list it" in verified(folder).difference.message


@pytest.mark.parametrize(
    "stray",
    [
        "tables/extra.parquet",
        "tables/attempts/extra.parquet",
        "tables/attempts/default/.extra.parquet",
        "tables/attempts/.other/000000000001.parquet",
        "tables/attempts/other/000000000001.parquet",
        path_of("default", "attempts", 9),
        "pools/default/extra.json",
    ],
)
def test_an_added_table_is_found_wherever_it_lies(stray, tmp_path):
    archived(tmp_path, decided(EVENTS), lambda: 20)
    (tmp_path / stray).parent.mkdir(exist_ok=True)
    shutil.copy(tmp_path / path_of("default", "attempts", 1), tmp_path / stray)
    assert verified(tmp_path).difference.place == (
        f"pools/{stray.split('/')[2]}/catalog.json" if "other" in stray else stray
    )


def test_the_catalog_cannot_excuse_a_changed_checkpoint(tmp_path, signer):
    archived(folder := tmp_path / "archive", redacted()[0], lambda: 5, signer)
    (folder / (path := path_of("default", "checkpoints", 1))).write_bytes(b"junk")

    def excused(now):
        segments = (replace(now.segments[0], version="another"), *now.segments[1:])
        return replace(now, segments=segments, rewritten=now.rewritten | {path: sha256(b"junk").hexdigest()})

    archive_in(folder).change_catalog("default", excused)
    assert verified(folder).difference.place == path


def test_an_erasure_that_only_counts_as_done_is_found(tmp_path):
    lines, (whole, part) = redacted()[0], (tmp_path / "whole", tmp_path / "part")
    archived(whole, lines, lambda: 5, erases=False)
    archive_in(whole).change_catalog("default", lambda now: replace(now, erased_seq=len(lines)))
    assert verified(whole).unchecked == [
        "the redaction at seq 9 of pool default left a payload in seq 4; run `fairlog redact` again"
    ]
    archived(part, lines, lambda: 5)
    shutil.copy(whole / (path := path_of("default", "checkpoints", 1)), part / path)
    kept = {each: digest for each, digest in archive_in(part).catalog("default").rewritten.items() if each != path}
    archive_in(part).change_catalog("default", lambda now: replace(now, rewritten=kept))
    assert verified(part).difference.place == path


def test_an_erasure_does_not_hide_a_damaged_checkpoint(tmp_path):
    lines = redacted()[0]
    archived(tmp_path, lines, lambda: 5, erases=False)
    (tmp_path / (path := path_of("default", "checkpoints", 1))).write_bytes(b"junk")
    with pytest.raises(DamagedArchiveError, match=path):
        archived(tmp_path, lines, lambda: 5)
    assert verified(tmp_path).difference.place == path


def test_an_erasure_that_overtakes_the_check_is_not_said_to_have_left_a_payload(tmp_path):
    lines = redacted()[0]
    archived(tmp_path, lines[:-1], lambda: 5)
    auditor, unchecked = Auditor(None, ()), []
    check = ArchiveCheck(archive_in(tmp_path), auditor, unchecked, 1, lambda _: None)
    check.check("default")
    archived(tmp_path, lines, lambda: 5)
    check.check("default")
    assert (check.counts.entries, unchecked) == (len(lines), [])


def test_an_erasure_by_another_release_leaves_an_archive_that_this_one_can_go_on_with(tmp_path, monkeypatch):
    lines = redacted()[0]
    archived(tmp_path, lines, lambda: 5, erases=False)
    with monkeypatch.context() as other_release:
        other_release.setattr(checkpoints, "VERSION", "another")
        assert archived(tmp_path, lines, lambda: 5).segments[0].version == ""
    assert verified(tmp_path).difference is None
    assert asyncio.run(view_at(Origin((str(tmp_path),)), "default", Moment(seq=6))).pool.seq == 6


def test_a_half_written_segment_is_neither_trusted_nor_signed_unless_its_entries_give_it(tmp_path, signer):
    lines, folder, attempts = decided(EVENTS), tmp_path / "archive", path_of("default", "attempts", 6)
    whole = archived(tmp_path / "whole", lines, lambda: 5)
    archived(folder, lines[:5], lambda: 5, signer)
    for path in (path_of("default", "ledger", 6), attempts):
        shutil.copy(tmp_path / "whole" / path, folder / path)
    found = verified(folder)
    assert (found.difference, "no seal vouches" in found.unchecked[0]) == (None, True)

    table = tables.read_table(archive_in(folder), "default", whole.end, "attempts")
    (folder / attempts).write_bytes(tables.pack_table(table[:1], "attempts"))
    assert verified(folder).difference.place == attempts
    with pytest.raises(DamagedArchiveError, match="never sealed"):
        archived(folder, lines, lambda: 5, signer)
    (folder / attempts).write_bytes(tables.pack_table(table, "index").replace(b"parquet-cpp", b"parquet-new"))
    archived(folder, lines, lambda: 5, signer)
    assert verified(folder, keys=[tmp_path / "key.pub"]).difference is None


def test_an_end_that_is_cut_off_or_not_sealed_yet_is_found(tmp_path, signer):
    archived(tmp_path / "whole", decided(EVENTS), lambda: 5, signer)
    archived(folder := tmp_path / "cut", decided(EVENTS)[:5], lambda: 5, signer)
    kept = tmp_path / "whole/pools/default/head.json"
    assert "not sealed yet" in verified(folder, checkpoints=[kept]).difference.message
    shutil.copy(folder / path_of("default", "seals", 1), folder / "pools/default/head.json")
    assert "it is a seal" in verified(folder, keys=[tmp_path / "key.pub"]).difference.message


def test_a_damaged_checkpoint_is_passed_over_for_an_earlier_one_or_none(tmp_path, caplog):
    def state():
        return asyncio.run(view_at(Origin((str(tmp_path),)), "default", Moment(seq=8))).pool.snapshot()

    archived(tmp_path, decided(EVENTS), lambda: 4)
    right = state()
    for damaged, first in enumerate((5, 1), 1):
        (tmp_path / path_of("default", "checkpoints", first)).write_bytes(b"junk")
        caplog.clear()
        assert (state(), caplog.text.count("passed over")) == (right, damaged)


def test_a_forged_history_fails_against_the_key_and_against_a_kept_head(tmp_path, signer):
    archived(tmp_path / "true", decided(EVENTS), lambda: 20, signer)
    make_keys(tmp_path / "other.pem", tmp_path / "other.pub")
    forged, kept = decided([*EVENTS[:4], *EVENTS[6:7] * 4]), tmp_path / "true/pools/default/head.json"
    for name, forger in {
        "unsigned": None,
        "other": Signer.from_file(tmp_path / "other.pem"),
        "operator": signer,
    }.items():
        archived(folder := tmp_path / name, forged, lambda: 20, forger)
        assert verified(folder).result == "verified"
        assert (verified(folder, keys=[tmp_path / "key.pub"]).result == "verified") == (name == "operator")
        assert verified(folder, checkpoints=[kept]).difference.check == "signature"
    assert "ends at seq 7" in ledgers.verified(tmp_path, decided(EVENTS)[:7], checkpoints=[kept]).difference.message


def test_a_redaction_can_change_nothing_but_payloads(tmp_path, signer):
    archived(tmp_path / "before", decided(EVENTS), lambda: 20, signer)
    kept = [tmp_path / "before/pools/default/head.json"]
    _, erased = redacted()
    assert (b"hunter2" in b"".join(erased), b"stays" in erased[4]) == (False, True)
    assert ledgers.verified(tmp_path, erased, checkpoints=kept).pools[0].stand_ins == 2
    assert ledgers.verified(tmp_path, erased[:-1]).difference.check == "redaction"
    assert "vouches" in run("restore", saved(tmp_path, erased[:-1]), env={"FAIRLOG_KAFKA": "127.0.0.1:1"}).stderr

    written, retagged = redacted(lambda line: line.replace(b'"for":"x"', b'"for":"y"'))
    assert "more than payloads" in ledgers.verified(tmp_path, retagged, checkpoints=kept).difference.message
    catalog = archived(tmp_path / "archive", written, lambda: 20)
    assert archive_in(tmp_path / "archive").line(catalog, 4) == written[3]  # the archiver would not do it
    (tmp_path / "archive" / path_of("default", "ledger", 1)).write_bytes(pack_lines(retagged))
    assert verified(tmp_path / "archive").result == "differs"


@pytest.mark.parametrize(
    ("erased", "named", "forge", "check"),
    [
        ("a", "a", lambda line: line, None),
        ("ab", "ab", lambda line: line, None),
        ("ab", "a", lambda line: line, "redaction"),
        ("a", "a", lambda line: line.replace(b"stays", b"forged"), "signature"),
        ("a", "a", lambda line: line.replace(b'"name":"a"', b'"name":"a","payload":"forged"'), "signature"),
        ("a", "a", lambda line: line.replace(b',"payload":"stays"', b""), "signature"),
        ("", "n", lambda line: line.replace(b"hunter2", b"forged"), "signature"),
    ],
)
def test_a_redaction_can_only_erase_and_only_what_it_names(erased, named, forge, check, tmp_path, signer):
    batch = {"type": "batch", "events": [job("a", 9000, payload="hunter2"), job("b", 9000, payload="stays")]}
    *lines, line = decided(events := [*queue(), batch])
    archived(tmp_path / "before", [*lines, line], lambda: 20, signer)
    line = b'%b,"stands_for":"%b"}' % (line[:-1], entry_hash(line).encode())
    for name in erased:
        line = stand_in(line, {f"default/{name}"})
    entries = [{"seq": len(events), "sha256": sha256(line := forge(line)).hexdigest()}]
    redaction = {"type": "ledger.redacted", "workloads": {f"default/{name}": 2 for name in named}, "entries": entries}
    lines += [line, decided([*events, redaction])[-1]]
    found = ledgers.verified(tmp_path, lines, checkpoints=[tmp_path / "before/pools/default/head.json"]).difference
    assert (found and found.check) == check


def test_the_bytes_that_signatures_rest_on_never_change():
    arrival = r'{"type":"workload.submitted","name":"a","p\u0061yload":{"payload":1},"user":"u"}'
    event = f'{{"type":"batch","events":[{arrival},7]}}'
    line = (
        b'{"pool":"p","event":%b,"decisions":[{"type":"admitted","workload":"default/a","payload":2}]}' % event.encode()
    )
    bare = b'{"pool":"p","event":{"type":"batch","events":[{"type":"workload.submitted","name":"a","user":"u"},7]},'
    bare += b'"decisions":[{"type":"admitted","workload":"default/a"}]}'
    assert without_payloads(line) == bare
    erased = b'{"default/a":"%b"}' % sha256(b'[null,{"event.0":{"payload":1},"0":2}]').hexdigest().encode()
    assert next_bare("00", line) == sha256(b"00" + bare + erased).hexdigest()
    assert without_payloads(line, {"default/b"}) == line


def test_an_archiver_that_dies_at_any_write_is_followed_by_one_that_cuts_elsewhere(tmp_path, signer, monkeypatch):
    (written, erased), write = redacted(), Folder.write
    for fatal in count(0, 2):
        writes, folder = count(), tmp_path / str(fatal)

        def mortal(*arguments, fatal=fatal, writes=writes):
            if next(writes) == fatal:
                raise UnavailableError("killed")
            return write(*arguments)

        monkeypatch.setattr(Folder, "write", mortal)
        try:
            archived(folder, written, lambda: 5, signer)
            break
        except UnavailableError:
            catalog = archived(folder, written, lambda: 7, signer)
        found = verified(folder, keys=[tmp_path / "key.pub"])
        assert (found.difference, found.unchecked, found.pools[0].head) == (None, [], entry_hash(written[-1]))
        assert sum(archive_in(folder).lines_between(catalog, 0, len(written)), []) == erased  # noqa: RUF017
    assert fatal > 20


def test_a_checkpoint_does_not_depend_on_what_its_process_has_read_before(tmp_path):
    def ledger(**pod_set):
        return decided([*queue(), job("a", 1) | {"pod_sets": [{"requests": {"gpu": 1}, **pod_set}]}])

    lines = ledger()
    archived(tmp_path, lines, lambda: 20)
    ledger(count=2)
    ledger(name="main")  # equal, but written otherwise
    assert verified(tmp_path).difference is None


def test_the_tables_are_as_documented(tmp_path):
    archived(tmp_path, decided(EVENTS), lambda: 3)
    attempts, waits, changes = (
        pyarrow.dataset.dataset(tmp_path / "tables" / name).to_table().to_pylist()
        for name in ("attempts", "waits", "changes")
    )
    shown = [
        (row["pool"], row["workload"], row["milli"], json.loads(row["tags"]), row["ended"].hour) for row in attempts
    ]
    assert shown == [("default", "default/a", 1000, {"for": "x"}, 10), ("default", "default/b", 1000, {}, 11)]
    assert [(row["uid"], row["queue"], row["outcome"]) for row in waits] == [(1, "q", "admitted"), (2, "q", "admitted")]
    assert ("local_queue.set", "cluster_queue", "q") in [(row["type"], row["field"], row["after"]) for row in changes]


@pytest.mark.parametrize("kind", ["folder", "bucket"])
def test_a_write_happens_only_if_the_file_is_as_expected(kind, tmp_path, request):
    env = request.getfixturevalue("bucket_env") if kind == "bucket" else {"FAIRLOG_ARCHIVE": str(tmp_path)}
    store = archive_in(ArchiveSettings.at(env["FAIRLOG_ARCHIVE"], env)).store
    assert (store.read("a/b"), store.write("a/b", b"1"), store.write("a/b", b"2")) == (None, True, False)
    first = store.read("a/b")
    assert (store.write("a/b", b"3", first), store.write("a/b", b"4", first)) == (True, False)
    assert (store.read("a/b").data, store.names("a"), store.names("none")) == (b"3", ["b"], [])


@pytest.mark.parametrize(
    ("location", "env", "words"),
    [
        ("gs://bucket", {}, "s3://BUCKET"),
        ("s3://bucket", {"FAIRLOG_ARCHIVE_ENDPOINT": "http://127.0.0.1:1"}, "set both"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_asked(location, env, words):
    with pytest.raises(InputError, match=words):
        ArchiveSettings.at(location, env)
