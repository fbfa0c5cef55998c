import gzip
import json

import pytest

from fairlog.errors import InputError
from fairlog.formats.files import read_files

EVENTS = [{"type": "flavor.set", "name": "café"}, {"type": "clock.ticked"}]
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)
YAML = "type: flavor.set\nname: café\n---\ntype: clock.ticked\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n\n"])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        (LINES, "in.jsonl"),
        (LINES, "in"),
        (YAML, "in.yaml"),
        (YAML, "in"),
        ("{type: flavor.set, name: café}\n---\n{type: clock.ticked}", "in"),
        (json.dumps(EVENTS, indent="\t"), "in.json"),
        (json.dumps(EVENTS), "in"),
        ("\n".join(json.dumps(event, indent=2) for event in EVENTS), "in"),
    ],
    ids=["lines", "unnamed-lines", "yaml", "unnamed-yaml", "flow-yaml", "array", "unnamed-array", "jq"],
)
def test_events_read_the_same_however_they_are_saved(read, text, name, newline, encoding):
    assert read(("\n" + text).replace("\n", newline).encode(encoding), name) == EVENTS


def test_a_line_keeps_its_own_spelling(read):
    line = b'{"name":"n","capacity":{"cpu":0.10,"memory":"4Gi"},"type":"node.set"}'
    assert [record.json for record in read.records(line, "in.jsonl")] == [line]


def test_the_pool_option_is_for_events_that_name_none(read):
    pools = ['"pool":"a",', '"pool":"default",', '"pool":null,', ""]
    records = read.records("\n".join(f'{{{pool}"type":"clock.ticked"}}' for pool in pools), "in.jsonl", pool="b")
    assert [record.pool for record in records] == ["a", "default", "b", "b"]
    assert [json.loads(record.json)["pool"] for record in records] == ["a", "default", "b", "b"]
    assert "cannot name a pool" in read.fault("", pool="a b")


def test_an_invalid_event_is_passed_on_to_be_rejected(read):
    assert read.records('{"type":"nonsense"}', "in.jsonl")[0].event.reason == "unknown_type"
    assert read.records("{type: flavor.set, nmae: x}")[0].event.reason == "unknown_field"
    assert read.records("{type: priority_class.set, name: x, value: high}")[0].event.reason == "invalid_field"


def test_no_scalar_is_guessed_at(read):
    node, pool, work = read("""
        - {type: node.set, name: no, labels: {zone: 010, gpu: true, v: 1.10}, capacity: {cpu: 010, x: 1e3}}
        - {type: pool.set, nodes: yes, eviction_grace_s: 010}
        - type: workload.submitted
          name: 2026-01-05
          time: 2026-01-05T09:00:00Z
          payload: {a: no, b: 010, c: 7, d: "7", e: true, f: ~}
          pod_sets: [{}]
    """)
    assert (node["name"], node["labels"]) == ("no", {"zone": "010", "gpu": "true", "v": "1.10"})
    assert (pool["nodes"], pool["eviction_grace_s"]) == (True, 10)
    assert (work["name"], work["time"]) == ("2026-01-05", "2026-01-05T09:00:00Z")
    assert work["payload"] == {"a": "no", "b": "010", "c": 7, "d": "7", "e": True, "f": None}


@pytest.mark.parametrize("name", ["in.yaml", "in.json"])
def test_a_quantity_never_passes_through_a_float(read, name):
    (record,) = read.records('[{"type": "node.set", "name": "n", "capacity": {"x": 9007199254740993.001}}]', name)
    assert record.event.capacity["x"].milli == 9007199254740993001


def test_anchors_and_merges_work(read):
    assert read("- &a {type: flavor.set, name: a}\n- {name: b, <<: *a}")[1] == {"type": "flavor.set", "name": "b"}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(20))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (LINES + "\n[1]\n", "in.jsonl", "in.jsonl, line 4: it is not a JSON object"),
        (LINES + '{"pool":"a b"}', "in.jsonl", "line 3: pool"),
        (LINES.encode("cp1252"), "in.jsonl", "line 1: it is not UTF-8"),
        (YAML.encode("cp1252"), "in.yaml", "line 2: it is not text in UTF-8"),
        ("type: a\nname: b\ntype: c", "in.yaml", 'line 3: the key "type" is given twice, first on line 1'),
        ('[{"type": "a", "type": "b"}]', "in.json", 'the key "type" is given twice'),
        (BOMB, "in.yaml", "aliases stand for more than"),
        (TOWER, "in.yaml", "nested more than 100 deep"),
        ("a: &a [*a]", "in.yaml", "*a names no earlier anchor"),
        ("[" * 100_000, "in.yaml", "nested more than 100 deep"),
        ("[" * 100_000, "in.json", "nested more than 100 deep"),
        ('[{"type": NaN}]', "in.json", "NaN and Infinity"),
        ('[{"type": "\\ud800"}]', "in.json", "surrogate"),
        ("type: !!python/name:os.system x", "in.yaml", "is not supported"),
        ("a:\n\tb: c", "in.yaml", "indent with spaces"),
        ("a:\u00a0b\nc: d", "in.yaml", "no-break spaces"),
        ("```yaml\na: b\n```", "in.yaml", "Markdown fence"),
        ("name: {{ .Values.name }}", "in.yaml", "template"),
        ("a: b\nc: \x00", "in.yaml", "line 2: it is not YAML (control characters"),
        ("just words", "in.yaml", "does not know what this is"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_file_that_cannot_be_read_gets_its_line_and_cause(read, content, name, message):
    assert message in read.fault(content, name)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.yaml: No such file"):
        list(read_files([tmp_path / "gone.yaml"]))


def test_an_empty_file_gets_a_warning(read):
    assert read("\n") == []
    assert read.warnings == [f"{read.folder}/in.yaml is empty"]


@pytest.mark.parametrize(("text", "name"), [(LINES, "in.jsonl.gz"), (YAML, "in.YAML.GZ"), (LINES, "in"), (YAML, "in")])
def test_a_gzipped_file_reads_the_same_unless_it_is_cut_short(read, text, name):
    packed = gzip.compress(text.encode())
    assert read(packed, name) == EVENTS
    assert read.fault(packed[:-9], name).startswith(f"{name} is damaged or cut short")


@pytest.mark.parametrize("name", ["in.jsonl", "in.json", "in.yaml", "in"])
def test_a_ledger_is_refused_and_not_sent_as_so_many_invalid_events(read, name):
    entry = {"pool": "default", "seq": 1, "event": EVENTS[0], "decisions": [], "prev": "0" * 64}
    assert read.fault(json.dumps(entry), name).startswith(f"{name}, line 1: this is a ledger's entry, not an event")


@pytest.mark.parametrize("text", [json.dumps(EVENTS), json.dumps(EVENTS, indent=1), json.dumps(EVENTS[0], indent=1)])
def test_json_that_is_not_in_lines_is_told_which_name_reads_it(read, text):
    assert "end the file's name with .json" in read.fault(text, "in.jsonl")
    assert read(text, "in.json")[0] == EVENTS[0]


def test_a_directory_is_told_how_to_name_its_files(tmp_path):
    with pytest.raises(InputError) as caught:
        list(read_files([tmp_path]))
    assert str(caught.value).endswith(f"as in {tmp_path}/*.yaml")
