import pytest

from fairlog.stack import programs
from tests.support.servers import require


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """A folder that is all of PATH, and an empty cache."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    return folder


def install(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def test_up_names_everything_that_is_missing_at_once_and_an_old_java_does_not_count(bare_machine, offline):
    install(bare_machine, "java", "echo '    java.specification.version = 1.8' >&2")
    result = offline("up")
    assert result.returncode == 1
    for cure in ("apt install default-jre-headless", "Java 17", "apt install maven", "apt install redis-server"):
        assert cure in result.stderr
    assert "Traceback" not in result.stderr


def test_a_failed_fetch_says_why_and_is_tried_again_and_a_good_one_is_kept(bare_machine):
    install(bare_machine, "micromamba", "echo 'no route to host' >&2; exit 1")
    with pytest.raises(programs.MissingProgramError, match=r"(?s)apt install redis-server.*no route to host"):
        programs.redis_server()

    install(bare_machine, "micromamba", '/bin/mkdir -p "$4/bin" && echo > "$4/bin/redis-server"')
    assert programs.redis_server().exists()

    (bare_machine / "micromamba").unlink()
    assert programs.redis_server().exists()


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_missing_server_skips_with_the_cure_but_fails_in_ci(bare_machine, monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="apt install redis-server") as raised:
        require(programs.redis_server)
    assert raised.type is outcome


def test_a_home_that_cannot_be_made_and_a_bad_setting_are_refused_before_anything_starts(offline, tmp_path):
    (tmp_path / "file").touch()
    for name, value in {"FAIRLOG_HOME": tmp_path / "file" / "home", "FAIRLOG_PARTITIONS": "many"}.items():
        result = offline("up", "--detach", env={name: value})
        assert result.returncode == 2
        assert name in result.stderr
        assert len(result.stderr.splitlines()) == 1
