"""The variables that tell a pod where it stands in its gang."""

from collections.abc import Sequence

from fairlog.dispatch.orders import Order
from fairlog.executor.launching import pod_variables
from fairlog.executor.node.pods import MARK_VARIABLE
from fairlog.heartbeats.wire import Meeting


def torch_variables(rank: int, size: int, meeting: Meeting, gpus: int) -> dict[str, str]:
    """torchrun reads the options that it is not given from PET_*. To it, each pod is a node."""
    where = {"MASTER_ADDR": meeting.address, "MASTER_PORT": meeting.port, "NODE_RANK": rank}
    options = where | {"NNODES": size, "NPROC_PER_NODE": gpus or 1}
    # Several libraries take these as a sign that they are distributed, so a single pod does not get them.
    direct = where | {"RANK": rank, "WORLD_SIZE": size, "LOCAL_RANK": 0} if size > 1 else {}
    return {name: str(value) for name, value in ({f"PET_{name}": options[name] for name in options} | direct).items()}


def fixed_variables(
    order: Order, rank: int, pod_set: str, node: str, mark: str, devices: Sequence[str]
) -> dict[str, str]:
    """Those that a payload cannot change."""
    return pod_variables(order.attempt, rank, order.pod_count, pod_set, node) | {
        MARK_VARIABLE: mark,
        "CUDA_VISIBLE_DEVICES": ",".join(devices),
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",  # as NVIDIA's library and nvidia-smi number them
    }
