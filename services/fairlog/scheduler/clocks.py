"""The time at which an event counts: the broker's stamp, unless that is far ahead of this machine's clock.

A pool's time never falls. One that is already far ahead would stand still until the clocks caught up, with no timer
firing and nothing billed. So it runs on a clock of its own, which is this machine's plus the pool's lead.
"""

import structlog

from fairlog.log.arrivals import MOST_LEAD_MS
from fairlog.scheduler.pools import Pools

logger = structlog.get_logger()


class Clocks:
    def __init__(self, pools: Pools) -> None:
        self.leads_ms: dict[str, int] = {}  # of the pools that are ahead
        self._pools = pools
        self._warned: set[str] = set()

    def time_ms(self, name: str, stamp_ms: int, now_ms: int) -> int:
        lead_ms = self.leads_ms.get(name, 0)
        if stamp_ms > now_ms + lead_ms + MOST_LEAD_MS:
            self._warn(
                name, "an event's stamp is far ahead of this machine's clock, which counts instead", stamp_ms - now_ms
            )
            return now_ms + lead_ms
        return now_ms + lead_ms if lead_ms and stamp_ms < self._pools[name].time_ms - MOST_LEAD_MS else stamp_ms

    def measure(self, name: str, now_ms: int) -> None:
        """Call it when the pool has moved, and when this machine's clock may have jumped."""
        if (lead_ms := self._pools[name].time_ms - now_ms) > MOST_LEAD_MS:
            self._warn(name, "the pool's time is far ahead of this machine's clock, and runs on from there", lead_ms)
            self.leads_ms[name] = lead_ms
        else:
            self.leads_ms.pop(name, None)

    def _warn(self, name: str, text: str, lead_ms: int) -> None:
        if name not in self._warned:
            self._warned.add(name)
            logger.warning(f"{text}; check this clock and the brokers'", pool=name, ahead_s=lead_ms // 1000)
