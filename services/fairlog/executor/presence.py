"""A named executor's heartbeats. They only inform `status` and `logs`, so it works the same without them."""

import asyncio
import os
import socket
from contextlib import suppress

import structlog

from fairlog.client.client import has_only_the_api
from fairlog.errors import FairlogError
from fairlog.executor.link import open_link
from fairlog.executor.shipping import Shipper
from fairlog.heartbeats.wire import DEFAULT_TIMEOUT_S, Heartbeat, Timing

_TIMING = Timing(DEFAULT_TIMEOUT_S)


async def be_present(name: str, pool: str, shipper: Shipper, changed: asyncio.Event, keep_output_s: int) -> None:
    has_told = False
    with suppress(FairlogError):  # nothing says where Redis is
        async with open_link(pool, through_api=has_only_the_api(os.environ)) as link:
            while True:
                changed.clear()
                beat = Heartbeat(
                    name=name, host=socket.gethostname(), keep_output_s=keep_output_s, output=shipper.chunks()
                )
                try:
                    shipper.note_answer(is_stored=(await link.hear(beat, _TIMING.lease_s / 3)).took_output)
                except FairlogError as error:
                    shipper.note_answer(is_stored=False)
                    if not has_told:
                        has_told = True
                        structlog.get_logger().info(
                            "`status` and `logs` cannot see this executor now", cause=str(error)
                        )
                await shipper.wait(changed, _TIMING.beat_s)
