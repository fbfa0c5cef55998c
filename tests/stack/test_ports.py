import subprocess
import sys

from fairlog.stack.ports import free_port, is_free


def test_a_port_whose_server_is_down_is_not_given_to_another_process():
    port = free_port()
    claiming = f"from fairlog.stack.ports import claim; print(claim({port}))"
    assert subprocess.check_output([sys.executable, "-c", claiming], text=True) == "False\n"
    assert is_free(port)
