"""All that commands read and send goes through one backend: files, Kafka and Redis, or the HTTP API.

Each method imports its own libraries, since they take far longer to import than most answers take.
"""

from typing import TYPE_CHECKING

from fairlog.remote.address import api_url

if TYPE_CHECKING:
    from fairlog.cli.backends.interface import Backend, LiveBackend


def backend_for(files: tuple[str, ...]) -> "Backend":
    """The files after `--from` or, with none, the running system."""
    from fairlog.cli.backends.local import LocalBackend

    return LocalBackend(files) if files else live_backend()


def live_backend() -> "LiveBackend":
    if api_url():
        from fairlog.cli.backends.http import HttpBackend

        return HttpBackend()
    from fairlog.cli.backends.kafka import KafkaBackend
    from fairlog.settings import Settings

    return KafkaBackend(Settings.from_environment())
