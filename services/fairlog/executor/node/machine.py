"""What this machine has to offer."""

import os
import socket
from dataclasses import dataclass

import psutil
import pynvml
import structlog

from fairlog.errors import FairlogError, InputError, UnavailableError
from fairlog.executor.payload import CannotRunError
from fairlog_schemas.quantity import Quantity, Resources

GPU_RESOURCES = ("gpu", "nvidia.com/gpu")


@dataclass(frozen=True)
class Machine:
    """`devices` are its GPUs, as CUDA_VISIBLE_DEVICES names them."""

    capacity: Resources
    devices: tuple[str, ...]


def survey_machine(given: Resources) -> Machine:
    """What is `given` replaces what is found."""
    capacity = {
        "cpu": Quantity(len(os.sched_getaffinity(0))),
        "memory": Quantity(psutil.virtual_memory().total),
    } | given
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    listed = None if visible is None else list(dict.fromkeys(filter(None, map(str.strip, visible.split(",")))))
    named = [name for name in GPU_RESOURCES if name in given]
    if len(named) > 1 or any(given[name].milli % 1000 for name in named):
        raise InputError(f"--capacity takes a whole number of GPUs, as one of {' and '.join(GPU_RESOURCES)}")
    count = given[named[0]].milli // 1000 if named else _count_gpus() if listed is None else len(listed)
    if listed is not None and count > len(listed):
        raise InputError(f"--capacity gives {count} GPUs, and CUDA_VISIBLE_DEVICES only {len(listed)}; change one")
    if count and not named:
        capacity["gpu"] = Quantity(count)
    return Machine(capacity, tuple(map(str, range(count)) if listed is None else listed[:count]))


def gpus_in(requests: Resources) -> int:
    milli = sum(requests[name].milli for name in GPU_RESOURCES if name in requests)
    if milli % 1000:
        raise CannotRunError("a pod asks for part of a GPU, and no two pods share one; ask for whole GPUs")
    return milli // 1000


def address_towards(host: str) -> str:
    """This machine's own address on its route to that host. Nothing is sent."""
    try:
        family, kind, _, _, target = socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(target)
            return str(probe.getsockname()[0])
    except OSError as error:
        raise UnavailableError(f"cannot find a route to {host} ({error.strerror}); give --address") from None


def _count_gpus() -> int:
    try:
        pynvml.nvmlInit()
        try:
            return int(pynvml.nvmlDeviceGetCount())
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        if error.value not in (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED):
            raise FairlogError(f"NVIDIA's library fails ({error}); mend the driver, or give --capacity gpu=N") from None
        structlog.get_logger().info("no GPUs are registered", cause=str(error))
        return 0
