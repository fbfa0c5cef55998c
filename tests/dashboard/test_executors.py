"""The pages beside a real `fairlog executor`, which runs real commands."""

import re
import sys

from playwright.sync_api import expect

from tests.dashboard.browsing import job, one_queue

TRAINING = r"""
import pathlib, sys, time
print("an early line\n" + "." * 300_000)
print("<b>step</b> 1\r\x1b[32m<b>step</b> 2\x1b[0m", flush=True)
while not pathlib.Path(sys.argv[1]).exists():
    time.sleep(0.05)
print("loss 0.25", flush=True)
time.sleep(600)
"""


def test_a_job_is_run_followed_and_cancelled_and_its_executor_is_listed(system, api, tab, tmp_path):
    page, title, go_on = tab.page, tab.page.get_by_role("heading", level=1), tmp_path / "go-on"
    payload = {"command": [sys.executable, "-S", "-c", TRAINING, str(go_on)]}
    api.send("executed", *one_queue(gpus=2), job("train", 1, executor="local", payload=payload))
    tab.open("executors", pool="executed")
    expect(tab.card("Work whose executor is not heard")).to_contain_text("train")
    executor = system.spawn("executor", "--pool", "executed")
    try:
        tab.open("workload", pool="executed", name="train")
        expect(title).to_have_text("default/train running")
        output = tab.card("Output").locator("pre")
        expect(output).to_have_text(re.compile(r"^\.+\s<b>step</b> 2\s*$"))
        expect(tab.card("Output")).to_contain_text("This is only its end")
        go_on.touch()
        expect(output).to_have_text(re.compile(r"\.\s<b>step</b> 2\sloss 0.25\s*$"))

        tab.open("executors", pool="executed")
        expect(page.locator("tbody tr")).to_have_text(re.compile(r"localup.* s ago"))
        page.go_back()
        assert "train would be evicted" in tab.act("Cancel", "Cancel it")
        expect(title).to_have_text("default/train cancelled")
        expect(output).to_contain_text("loss 0.25")
    finally:
        executor.stop()
