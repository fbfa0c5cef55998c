"""What a pool has now, through the API."""

from fairlog.configuration.current import read_current
from fairlog.configuration.plan import Plan, make_plan, workloads_named
from fairlog.formats.statements import Statement
from fairlog.remote.reader import RemoteReader
from fairlog.remote.session import open_session
from fairlog_schemas.events import ConfigEvent


async def make_plans(pools: dict[str, list[Statement]], *, prune: bool) -> list[Plan]:
    async with open_session() as session:
        reader = RemoteReader(session, current=True)
        return [
            make_plan(statements, *await read_current(reader, pool, workloads_named(statements)), prune=prune)
            for pool, statements in pools.items()
        ]


async def configuration(pool: str) -> list[ConfigEvent]:
    async with open_session() as session:
        return (await RemoteReader(session, current=True).config(pool)).items
