import os
import signal
import sys

import msgspec
import pytest

from fairlog.stack.child import Child
from fairlog.stack.home import Addresses
from fairlog.stack.started import Started

SLEEP = "import time; print('asleep', flush=True); time.sleep(600)"


@pytest.fixture
def sleeper(tmp_path):
    with Child("sleeper", [sys.executable, "-c", SLEEP], tmp_path / "sleeper.log") as child:
        yield child


def test_down_spares_a_process_that_has_inherited_a_noted_pid(home, offline, sleeper):
    home.create()
    noted = Started.of("supervisor", sleeper.process.pid)
    earlier = msgspec.structs.replace(noted, birth=Started.of("older", os.getpid()).birth)
    home.note_processes([earlier, msgspec.structs.replace(earlier, name="kafka")])
    home.publish(Addresses("gone", "gone"))
    assert "Nothing runs" in offline("down", check=True).stdout
    assert sleeper.running
    assert home.addresses() is None


def test_down_stops_a_noted_process_even_if_it_is_paused(home, offline, sleeper):
    home.create()
    home.note_processes([Started.of("kafka", sleeper.process.pid)])
    sleeper.pause()
    assert "Stopped" in offline("down", check=True).stdout
    assert sleeper.process.poll() == -signal.SIGTERM


def test_a_process_that_ignores_sigterm_is_killed_after_its_grace(tmp_path):
    deaf = f"import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); {SLEEP}"
    with Child("deaf", [sys.executable, "-c", deaf], tmp_path / "deaf.log") as child:
        child.wait_until(child.output)
        Started.of("deaf", child.process.pid).stop(grace_s=0.2)
        assert child.process.wait(10) == -signal.SIGKILL


@pytest.mark.parametrize("text", ["", "1234\n", "\xff", '[{"name": "kafka", "pid": -1, "birth": ""}]'])
def test_damaged_notes_are_cleared(home, offline, text):
    home.create()
    notes = [home.folder / "processes.json", home.folder / "stack.json"]
    for note in notes:
        note.write_text(text, encoding="latin-1")
    assert "Nothing runs" in offline("down", check=True).stdout
    assert not any(note.exists() for note in notes)


def test_down_makes_no_home(home, offline):
    offline("down", check=True)
    assert not home.folder.exists()
