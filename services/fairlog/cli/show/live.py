"""Answering `fairlog get` from Redis."""

import asyncio
import time

from fairlog.cli.show.answers import Answer, Question
from fairlog.readmodel.reader import ViewNotReadyError
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.settings import Settings

_REBUILD_PATIENCE_S = 5


async def answer_from_redis(question: Question) -> None:
    deadline_s = time.monotonic() + _REBUILD_PATIENCE_S
    async with RedisReader.open(Settings.from_environment()) as reader:
        while True:
            try:
                if question.kind == "pools" and time.monotonic() < deadline_s:
                    progress = await reader.progress()
                    if not progress.whole:  # part of the list is the last resort
                        raise progress.not_ready()
                return await Answer(reader, question, int(time.time() * 1000)).show()
            except ViewNotReadyError:
                if time.monotonic() >= deadline_s + (question.kind == "pools"):
                    raise
                await asyncio.sleep(0.1)
