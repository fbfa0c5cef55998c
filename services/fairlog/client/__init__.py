"""The public Python API: send events, await their verdicts, and follow an executor's attempts. See docs/python.md."""

from fairlog.client.attempts import Attempt, Eviction, Pods, Update
from fairlog.client.checks import CheckRequest, CheckUpdate
from fairlog.client.client import Client, connect
from fairlog.client.watching import Change, Workload
from fairlog.errors import FairlogError, InputError, UnavailableError
from fairlog.log.publisher import NoVerdictError

__all__ = [
    "Attempt",
    "Change",
    "CheckRequest",
    "CheckUpdate",
    "Client",
    "Eviction",
    "FairlogError",
    "InputError",
    "NoVerdictError",
    "Pods",
    "UnavailableError",
    "Update",
    "Workload",
    "connect",
]
