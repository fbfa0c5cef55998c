"""Answers the admission check `approval`, until it is interrupted: work that asks for up to 8 GPUs may start."""

import asyncio
from contextlib import aclosing

from fairlog.client import CheckRequest, connect
from fairlog_schemas.events import WorkloadChecked

MOST_GPUS = 8


def answer(request: CheckRequest) -> WorkloadChecked:
    gpus = sum(pods.count * pods.requests["gpu"].milli for pods in request.pod_sets if "gpu" in pods.requests) / 1000
    return request.ready() if gpus <= MOST_GPUS else request.rejected(f"{gpus:g} GPUs are more than {MOST_GPUS}")


async def main() -> None:
    async with connect(patience_s=None) as client, aclosing(client.follow_check("approval")) as updates:
        async for update in updates:
            await client.publish(map(answer, update.awaited))


if __name__ == "__main__":
    asyncio.run(main())
