"""Answering `fairlog get` through the API."""

import time

from fairlog.audit.moments import Moment
from fairlog.cli.show.answers import Answer, Question
from fairlog.readmodel.reader import NODES
from fairlog.remote.moments import as_the_ledger_says, written
from fairlog.remote.reader import RemoteReader
from fairlog.remote.session import open_session
from fairlog_schemas.times import parse_time


async def answer_through_the_api(question: Question, at: Moment | None) -> None:
    async with open_session() as session:
        if at is None:
            return await Answer(RemoteReader(session), question, int(time.time() * 1000)).show()
        if question.kind == "pools" and at.time_ms is not None:
            return await Answer(RemoteReader(session, written(at)), question, at.time_ms).show()
        pool = (question.name if question.kind == "pools" else None) or question.pool  # a seq is one pool's
        reader = RemoteReader(session, written(at), only_pool=pool)
        with as_the_ledger_says(pool):
            then = (await reader.rows(pool, NODES, "")).view
        return await Answer(reader, question, at.time_ms or parse_time(then.time or "")).show()
