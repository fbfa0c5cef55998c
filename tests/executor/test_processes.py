import os
import subprocess
import time

from fairlog.executor.journal import Note


def test_a_stranger_that_has_a_noted_process_id_is_not_taken_for_a_survivor(tmp_path):
    note = Note(tmp_path / "1-1-0")
    note.make()
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as process:
        try:
            (tmp_path / "1-1-0/0.pid").write_text(str(process.pid))
            (tmp_path / "1-1-0/1.pid").write_bytes(b"\0\0\0")  # as after a power cut
            assert note.surviving_sessions() == {process.pid}
            an_hour_ago_s = time.time() - 3600
            os.utime(tmp_path / "1-1-0/0.pid", (an_hour_ago_s, an_hour_ago_s))
            assert note.surviving_sessions() == set()
        finally:
            process.kill()
