import gzip
import json

import pytest
from msgspec.structs import replace

from fairlog.errors import InputError
from fairlog.formats.traces.files import read_trace
from fairlog.formats.traces.jobs import Job

NINE_MS = 1_767_603_600_000  # 2026-01-05T09:00:00Z
GI = 2**30 * 1000
SWF = """\
; UnixStartTime: 1000
; MaxNodes: 8
; MaxProcs: 64
  2  20  5  100   4 -1 -1   8  300 -1 1  7  3 -1  2 -1 -1 -1
  1  10 -1   50  16 -1 -1  -1   -1 -1 1 -1 -1 -1 -1 -1 -1 -1
"""
HEADER = "JobID|JobName|User|Account|Partition|State|Submit|Start|End|Elapsed|Timelimit|NNodes|NCPUS|ReqMem|AllocTRES"
ROW = "7|train|u1|lab|gpu|COMPLETED|2026-01-05T09:00:00|2026-01-05T09:01:00|Unknown|1-00:00:30|2-00:00:00|2|8|4Gn|"
SACCT = f"{HEADER}\n{ROW}\n"
SLURM_JOB = Job(
    name="7",
    line=0,
    submit_ms=NINE_MS,
    run_ms=86_430_000,
    requests={"cpu": 8000, "memory": 8 * GI},
    pods=2,
    start_ms=NINE_MS + 60_000,
    limit_s=172_800,
    queue="gpu",
    user="u1",
    groups=("lab",),
)
CSV = "name,user,submit,runtime,gpu,memory\nx,zoë,2026-01-05T09:00:00Z,1:30:00,0.5,2Gi\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "trace"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_trace(str(path), **options)

    return read


def jobs_of(trace):
    return [replace(job, line=0) for job in trace.jobs]


def causes(trace):
    return {each.cause: each.count for each in trace.left_out.listed()}


def test_swf_gives_the_machine_and_its_jobs_in_order_of_arrival(read):
    trace = read(SWF)
    assert trace.capacity == {"cpu": 64_000}
    assert trace.jobs == [
        Job(name="1", line=5, submit_ms=1_010_000, run_ms=50_000, requests={"cpu": 16_000}, pods=16),
        Job(
            name="2",
            line=4,
            submit_ms=1_020_000,
            run_ms=100_000,
            requests={"cpu": 8000},
            pods=8,
            start_ms=1_025_000,
            limit_s=300,
            queue="q2",
            user="u7",
            groups=("g3",),
        ),
    ]


def test_every_swf_row_that_is_no_job_is_counted_with_its_cause(read):
    rows = ["3 1 0 0 1 -1 -1 1 9 -1 1", "4 1 0 -1 1 -1 -1 1 9 -1 1", "5 1 0 9 -1 -1 -1 -1 9 -1 1"]
    rows += ["6 1 0 9 1 -1 -1 1 9 -1 2", "7 1 0 nan 1 -1 -1 1 9 -1 1", "8 1"]
    trace = read(SWF + "".join(f"{row}{' -1' * 7}\n" for row in rows))
    assert list(causes(trace)) == [
        "it ran for no time",
        "its run time is unknown",
        "it asks for no resources",
        "it is a part of a job that has a row of its own",
        "a time or a size is above 10,000,000,000",
        "it is not 18 numbers",
    ]


@pytest.mark.parametrize(
    "content",
    [
        SACCT,
        SACCT.replace("\n", "|\n"),
        SACCT.replace("train", 'a|b|"c'),
        SACCT.replace("train", "caf\xe9").encode("latin-1"),
        SACCT.replace("|", ","),
        f"{HEADER.lower()}\n{ROW}",
        f"Jobs of January\n\n{SACCT}",
    ],
)
def test_sacct_gives_the_same_job_however_it_was_printed(read, content):
    assert jobs_of(read(content)) == [SLURM_JOB]


def test_sacct_without_a_header_has_xdmods_columns_or_those_that_are_named(read):
    xdmod = (
        "7|7|c|gpu|normal|lab|lab|1|u1|1|2026-01-05T08:00:00|2026-01-05T09:00:00|2026-01-05T09:01:00|Unknown|1-00:00:30|"
        "0:0|COMPLETED|2|8|8|2147486448Mn|cpu=8,mem=8G,node=2|cpu=8,node=2|2-00:00:00|n[1-2]|a|b"
    )
    assert jobs_of(read(xdmod)) == jobs_of(read(ROW, columns=HEADER.replace("|", ","))) == [SLURM_JOB]


@pytest.mark.parametrize(
    ("memory", "trackable", "expected"),
    [
        ("1Gc", "", {"cpu": 8000, "memory": 8 * GI}),
        ("1024", "", {"cpu": 8000, "memory": GI}),
        ("0?", "cpu=16,gres/gpu=2,gres/gpu:a100=2", {"cpu": 16_000, "gpu": 2000}),
        ("", "mem=1.50G,gres/gpu:a100=2,gres/gpu:t4=1,gres/gpumem=9G", {"cpu": 8000, "gpu": 3000, "memory": 1.5 * GI}),
    ],
)
def test_sacct_requests_are_totals(read, memory, trackable, expected):
    assert read(SACCT.replace("4Gn|", f"{memory}|{trackable}")).jobs[0].requests == expected


@pytest.mark.parametrize(
    ("titles", "cells", "gpus", "types"),
    [
        ("AllocTRES", "gres/gpu=2,gres/gpu:h100=2", 2, ("h100",)),
        ("AllocTRES", "gres/gpu:1g.10gb=1,gres/gpu:t4=2", 3, ("1g.10gb", "t4")),
        ("ReqTRES|AllocTRES", "gres/gpu=2|gres/gpu=4,gres/gpu:h100=4", 4, ()),
        ("ReqGRES|AllocGRES", "gpu:v100:2|7696487:4", 4, ("v100",)),
        ("ReqGRES", "gpu:3", 6, ()),
        ("ReqGRES", "gpu:v100", 2, ("v100",)),
        ("ReqGRES", "PER_JOB:gpu:3", 3, ()),
        ("AllocGRES", "gpu:t4:2(IDX:0,1),mic:1", 2, ("t4",)),
        ("AllocTRES|AllocGRES", "cpu=8|gpu:2", 2, ()),
        ("AllocGRES", "gpu:0", 0, ()),
    ],
)
def test_sacct_gives_the_gpus_of_a_job_on_two_nodes_and_their_types(read, titles, cells, gpus, types):
    trace = read(f"{HEADER.replace('AllocTRES', titles)}\n{ROW}{cells}")
    assert (trace.jobs[0].requests.get("gpu", 0), trace.jobs[0].gpu_types) == (gpus * 1000, types)
    expected = ["GRES"] * ("mic" in cells) + ["several types", "MIG"] * (len(types) > 1)
    assert [words in note for words, note in zip(expected, trace.notes, strict=True)] == [True] * len(expected)


@pytest.mark.parametrize("cell", ["", "0", "n/a", "NaN"])
def test_a_slurm_job_without_cpus_is_not_read_in_silence(read, cell):
    trace = read(f"JobID|Submit|Elapsed|NCPUS|AllocGRES\n7|2026-01-05T09:00:00|01:00|{cell}|gpu:2")
    assert trace.jobs[0].requests == {"gpu": 2000}
    assert ["no number of CPUs" in note for note in trace.notes] == [True]


def test_without_job_ids_a_step_is_told_by_its_empty_user_or_else_there_is_a_note(read):
    rows = [f"{user}|2026-01-05T09:00:00|01:00|4" for user in ("u1", "", "")]
    assert causes(read("\n".join(["User|Submit|Elapsed|NCPUS", *rows]))) == {"it is a step of a job, not a job": 2}
    assert "--allocations" in read("\n".join(["JobName|Submit|Elapsed|NCPUS", *rows])).notes[0]


@pytest.mark.parametrize(
    ("before", "cell", "name"),
    [
        ("Submit", "a|b", "x"),
        ("Start", "[a|b|c]", "x|y"),
        ("Elapsed", "a|b", "|"),
        ("NNodes", "1|b", "x"),
        ("AllocTRES", "a|b", "x|y"),
    ],
)
def test_bars_in_the_free_text_of_several_columns_shift_no_cell(read, before, cell, name):
    titles, cells = HEADER.split("|"), ROW.replace("train", "{}").split("|")
    cells.insert(titles.index(before), cell)
    titles.insert(titles.index(before), "Constraints")
    assert jobs_of(read(f"{'|'.join(titles)}\n{'|'.join(cells).format(name)}")) == [SLURM_JOB]


def test_a_bar_that_could_be_in_either_of_two_columns_is_not_placed_in_silence(read):
    content = "JobID|JobName|User|{}|Submit|Elapsed|NCPUS\n7|x|u1|a|b|2026-01-05T09:00:00|01:00|1"
    trace = read(content.format("Constraints"))
    assert (trace.jobs[0].user, "taken to be in Constraints" in trace.notes[0]) == ("u1", True)
    with pytest.raises(InputError, match="it is not clear where"):
        read(content.format("Comment"))


def test_a_list_of_resources_that_the_delimiter_splits_is_not_read_in_part(read):
    with pytest.raises(InputError, match="more cells than there are columns; export it with sacct --parsable2"):
        read("JobID,Submit,Elapsed,AllocTRES,JobName\n7,2026-01-05T09:00:00,01:00,cpu=1,gres/gpu=8,x")


def in_columns(*rows):
    widths = [12, 10, 9, 10, 10, 10, 19, 19, 19, 10, 10, 8, 10, 10, 10]
    lines = [HEADER.split("|"), ["-" * width for width in widths], *(row.split("|") for row in rows)]
    padded = ([cell.encode().rjust(width) for cell, width in zip(line, widths, strict=True)] for line in lines)
    return b"\n".join(b" ".join(line) for line in padded)


def test_sacct_in_columns_gives_the_same_job_and_reads_no_cell_that_is_cut_short(read):
    step = ROW.replace("7|train|u1|lab|gpu", "1234567_123+|batch||lab|").replace("2-00:00:00", "")
    long = ROW.replace("1-00:00:30", "11-00:00:30").replace("2-00:00:00", "14-00:30:+").replace("lab", "chemistry+")
    trace = read(in_columns(ROW.replace("train", "ö b c"), step, ROW + "billing=8+", long))
    longer = replace(SLURM_JOB, run_ms=950_430_000, limit_s=1_211_400, groups=("chemistry+",))
    assert jobs_of(trace) == [SLURM_JOB, longer]
    assert [cause.partition(";")[0] for cause in causes(trace)] == [
        "JobID is cut short, so it may be a step of a job",
        "AllocTRES is cut short",
    ]
    assert "Names that end in + are cut short" in trace.notes[0]
    cut = ROW.replace("Unknown|1-00:00:30", "2026-01-17T09:01:00|12-00:00:+")
    assert read(in_columns(cut)).jobs[0].run_ms == 12 * 86_400_000


@pytest.mark.parametrize(
    ("state", "limit", "indent"),
    [("COMPLETED", 2880, 2), (["COMPLETED"], {"set": True, "infinite": False, "number": 2880}, None)],
)
def test_sacct_as_json_gives_the_same_job_in_older_and_newer_releases(read, state, limit, indent):
    nine_s = NINE_MS // 1000
    times = {"submission": nine_s, "eligible": nine_s, "start": nine_s + 60, "elapsed": 86_430, "limit": limit}
    given = [{"type": "cpu", "name": None, "count": 8}, {"type": "mem", "name": "", "count": 8192}]
    job = {"job_id": 7, "user": "u1", "account": "lab", "partition": "gpu", "allocation_nodes": 2, "time": times}
    job |= {"state": {"current": state}, "tres": {"allocated": given}, "steps": ["x" * 1_000_001]}
    trace = read(json.dumps({"meta": {}, "jobs": [job, job | {"time": times | {"start": 0}}]}, indent=indent))
    assert jobs_of(trace) == [SLURM_JOB]
    assert [(each.cause, each.first) for each in trace.left_out.listed()] == [("it never started", "entry 2")]
    joined = [json.dumps({"jobs": [job | {"job_id": number}]}, indent=indent) for number in (7, 8)]
    assert [each.name for each in read("".join(f"sacct: warning: x\n{each}\n" for each in joined)).jobs] == ["7", "8"]


def test_every_sacct_row_that_is_no_job_is_counted_with_its_cause(read):
    rows = [ROW.replace("7|", "7.batch|"), ROW.replace("7|", "7.0|"), ROW.replace("COMPLETED", "RUNNING"), HEADER]
    rows += [ROW.replace("2026-01-05T09:01:00", "None"), ROW[:30], ROW.replace("1-00:00:30", "soon")]
    assert causes(read(SACCT + "\n".join(rows))) == {
        "it is a step of a job, not a job": 2,
        "it had not ended": 1,
        "it repeats the header": 1,
        "it never started": 1,
        "it has fewer cells than there are columns": 1,
        "Elapsed is no duration; write like 1-02:30:00": 1,
    }


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        gzip.compress(CSV.encode()),
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace(",", " , "),
        f"My jobs\n\n{CSV},,,,,\n",
        CSV.replace("submit,runtime", "Submit Time,Duration").replace("1:30:00", "5400"),
        CSV.replace("2026-01-05T", "2026/01/05 "),
        CSV.replace("1:30:00", "5.4e+03").replace("0.5", "5E-01"),
        f"{CSV}Total,,99,5400,1,2Gi\n",
        CSV.replace("T09:00:00Z", " 10:00:00+01:00"),
    ],
)
def test_a_table_gives_the_same_job_however_it_was_saved(read, content):
    requests = {"gpu": 500, "memory": 2 * GI}
    expected = Job(name="x", line=0, submit_ms=NINE_MS, run_ms=5_400_000, requests=requests, user="zoë")
    assert jobs_of(read(content)) == [expected]


def test_a_table_may_give_start_and_end_and_parts_of_gpus_and_names_what_is_not_read(read):
    trace = read("cpu_milli,num_gpu,gpu_milli,qos,creation_time,scheduled_time,deletion_time\n500,2,250,LS,1,3,10\n")
    assert (trace.jobs[0].requests, trace.jobs[0].run_ms) == ({"cpu": 500, "gpu": 500}, 7000)
    assert trace.notes == ["These columns are not read: qos."]


@pytest.mark.parametrize("content", ["0,9,2", "when,secs,p95\n0,9,2", "My jobs\n\nwhen;a;b\n0;9;2", "0  9 2", "0|9|2|"])
def test_named_columns_are_read_with_or_without_a_header(read, content):
    trace = read(content, columns="submit, runtime, gpu")
    assert ([(job.run_ms, job.requests) for job in trace.jobs], causes(trace)) == ([(9000, {"gpu": 2000})], {})


def test_in_acmes_traces_the_queue_is_a_wait_and_a_duration_may_include_it(read):
    header = "job_id,node_num,gpu_num,cpu_num,submit_time,start_time,end_time,duration,queue\n"
    (job,) = read(header + "x,2,16,8,0,10,18,18,10.0").jobs
    assert (job.pods, job.requests, job.run_ms, job.queue) == (2, {"cpu": 8000, "gpu": 16_000}, 8000, "")
    assert read(header + "x,2,16,8,0,10,18,8,vision").jobs[0].queue == "vision"
    assert causes(read(header + "x,2,16,8,0,10,18,18,10\ny,2,16,8,0,,18,18,")) == {"it never started": 1}


@pytest.mark.parametrize(("earlier", "is_noted"), [(["8"] * 300, True), (["1,5"], True), (["0.5"], False)])
def test_a_point_that_may_mark_thousands_gets_a_note_wherever_it_comes(read, earlier, is_noted):
    trace = read("submit;runtime;cpu\n" + "".join(f"0;9;{cpu}\n" for cpu in [*earlier, "1.024"]))
    assert ["In cpu, 1.024 has a decimal point" in note for note in trace.notes] == [True] * is_noted


def test_a_job_that_two_exports_list_is_read_once_but_each_run_of_a_requeued_one(read):
    trace = read(SACCT + SACCT + ROW.replace("09:01:00", "11:00:00"))
    assert (len(trace.jobs), causes(trace)["it repeats an earlier row's job"]) == (2, 1)


def test_the_same_number_on_two_clusters_is_two_jobs_with_a_note(read):
    trace = read(f"Cluster|{HEADER}\na|{ROW}\nb|{ROW}")
    assert (len(trace.jobs), ["several clusters" in note for note in trace.notes]) == (2, [True])


def test_a_table_with_some_of_saccts_titles_keeps_its_gpus_and_their_types(read):
    (job,) = read("job_id,submit,elapsed,ncpus,gpus,gpu_spec\n1,0,60,4,1,V100|T4|T4").jobs
    assert (job.requests, job.gpu_types) == ({"cpu": 4000, "gpu": 1000}, ("T4", "V100"))


@pytest.mark.parametrize(
    ("cell", "written", "note"),
    [
        ("2026-01-05T09:00:00Z", "46027.375", "spreadsheet's days"),
        ("1:30:00", "5.400", "If it marks thousands"),
        ("2Gi", "2048", "title the column memory_mib"),
        ("2Gi", "n/a", "marked as unknown"),
    ],
)
def test_a_value_that_may_mean_something_else_gets_a_note(read, cell, written, note):
    assert [note in each for each in read(CSV.replace(cell, written)).notes] == [True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is no trace"),
        ("submit,runtime\n1,2\n", "no column cpu, gpu or memory"),
        ("JobID|JobName|AllocCPUS|State\n1|x|2|FAILED\n", "no column Submit; export it with sacct"),
        ('{"jobs": [{"job_id": "x"}]}', r"not what sacct --json prints .*jobs\[0\].job_id"),
        ("submit,runtime,cpu\n", "it has no rows"),
        ("submit,duration,elapsed,cpu\n", "'duration' and 'elapsed' each give the runtime"),
        (CSV.replace("2026-01-05T09:00:00Z", "01/02/2026"), r"submit is no time.*line 2: '01/02/2026'"),
        (SACCT.replace("2026-01-05T09:00:00", "46027.375"), "past any spreadsheet"),
        (SACCT.replace("|8|", "|1.024|"), "ncpus is no number that sacct prints"),
        (CSV.replace("2026-01-05T09:00:00Z", "1.77E+09"), "submit is no time"),
        (CSV.replace("1:30:00", "1:30"), "runtime is no duration"),
        (CSV.replace("0.5", "0,5"), "more cells than there are titles"),
        (CSV.replace("x,", '"x,'), "line 2: .* check the quotes"),
        (CSV.encode("latin-1"), "save the file as UTF-8"),
        (gzip.compress(CSV.encode())[:-12], "is damaged or cut short"),
        pytest.param("x" * 1_000_001, "reaches 1,000,000 characters", id="long"),
    ],
)
def test_what_cannot_be_read_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
