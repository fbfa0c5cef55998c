"""An executor as the first release's manual has it. It must go on working unchanged: `python runner.py POOL`."""

import asyncio
import sys
from contextlib import aclosing

from fairlog.client import connect


async def main(pool):
    async with connect(patience_s=None) as client, aclosing(client.follow("runner", pool=pool)) as updates:
        async for update in updates:
            await client.publish(attempt.released() for attempt in update.evicted)
            await client.publish(report for one in update.admitted for report in (one.started(), one.finished()))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
