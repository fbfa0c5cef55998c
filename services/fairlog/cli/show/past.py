"""Answering `fairlog get` from a ledger."""

from fairlog.audit.moments import Moment
from fairlog.audit.source import view_at, views_at
from fairlog.cli.past import reading
from fairlog.cli.show.answers import Answer, Question
from fairlog.readmodel.memory import MemoryReader


async def answer_about_the_past(question: Question, files: tuple[str, ...], at: Moment | None) -> None:
    """Ages are counted up to that moment."""
    with reading(files) as origin:
        if question.kind == "pools" and (at is None or at.seq is None):
            views = await views_at(origin, at)
        else:  # a seq is one pool's
            pool = question.name if question.kind == "pools" else None
            views = [await view_at(origin, pool or question.pool, at)]
    last_ms = max((viewed.pool.time_ms for viewed in views), default=0)
    await Answer(MemoryReader(views), question, at.time_ms if at and at.time_ms else last_ms).show()
