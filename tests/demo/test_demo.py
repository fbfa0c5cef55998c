import pytest

from fairlog.demo.example import FOLDER
from tests.support.commands import ROOT


def test_the_demo_shows_who_runs_borrows_and_waits_and_ends_with_a_comparison(offline, tmp_path):
    output = offline("demo", "--html", tmp_path / "week.html", check=True).stdout
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert "09:30:00 robotics submits grasp, 8 GPUs robotics takes its GPUs back: caption is evicted" in lines
    assert "vision 8 16 8 detect, segment caption" in lines
    assert any(line.startswith("vision loses") for line in lines)
    assert max(map(len, output.splitlines())) <= 100
    assert (tmp_path / "week.html").read_text(encoding="utf-8").count("<polyline") == 4


@pytest.mark.parametrize("name", ["cluster.yaml", "jobs.jsonl", "no-borrowing.yaml", "week.csv"])
def test_the_wheels_example_is_the_one_in_the_examples_folder(name):
    assert (FOLDER / name).read_bytes() == (ROOT / "examples" / name).read_bytes()
