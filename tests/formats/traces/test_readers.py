import gzip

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


def test_times_that_may_be_a_spreadsheets_days_get_a_note(read):
    assert "spreadsheet's days" in read(CSV.replace("2026-01-05T09:00:00Z", "46027.375")).notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is no trace"),
        ("submit,runtime\n1,2\n", "no column cpu, gpu or memory"),
        ("submit,runtime,cpu\n", "it has no rows"),
        ("submit,duration,elapsed,cpu\n", "'duration' and 'elapsed' each give the runtime"),
        (CSV.replace("2026-01-05T09:00:00Z", "01/02/2026"), r"submit is no time.*line 2: '01/02/2026'"),
        (SACCT.replace("2026-01-05T09:00:00", "46027.375"), "past any spreadsheet"),
        (CSV.replace("1:30:00", "1:30"), "runtime is no duration"),
        (CSV.replace("0.5", "0,5"), "more cells than the header"),
        (CSV.replace("x,", '"x,'), "line 2: .* check the quotes"),
        (CSV.encode("latin-1"), "save the file as UTF-8"),
        (gzip.compress(CSV.encode())[:-12], "the archive is damaged"),
        pytest.param("x" * 1_000_001, "reaches 1,000,000 characters", id="long"),
    ],
)
def test_what_cannot_be_read_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
