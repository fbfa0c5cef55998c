"""`fairlog logs`."""

import asyncio
import time
from dataclasses import dataclass

import click
from msgspec.structs import replace

from fairlog.cli.backends import live_backend
from fairlog.cli.output import note, note_outage
from fairlog.cli.sending import namespace_and_name, namespace_option, pool_option
from fairlog.errors import FairlogError
from fairlog.heartbeats.reading import Output, OutputQuery, PodOutput, ReadOutput
from fairlog.service.patience import Patience

_PAUSE_S = 0.5
_LAST_OUTPUT_S = 3  # for how long after a workload's end its output may still be on its way
_NO_POD = 2**63 - 1  # asking for it lists the pods, with no text


@click.command()
@click.argument("workload")
@click.option("-f", "--follow", is_flag=True, help="Go on until the workload has ended, through later attempts too.")
@click.option("--attempt", type=click.IntRange(1, 2**63 - 1), metavar="N", help="This attempt.  [default: the last]")
@click.option("--pod", type=click.IntRange(0, _NO_POD), metavar="N", help="Only this pod of a gang, counted from 0.")
@namespace_option
@pool_option
def logs(workload: str, follow: bool, attempt: int | None, pod: int | None, namespace: str | None, pool: str) -> None:
    """Print what a workload's command has written to stdout and stderr.

    Each line of a gang begins with its pod's number. Only those who may see the workload's payload may see this.
    """
    query = OutputQuery(workload="/".join(namespace_and_name(workload, namespace)), attempt=attempt, pod=pod)

    async def run() -> None:
        async with live_backend().output(pool) as read:
            await Printer(read, query, follow=follow).run()

    asyncio.run(run())


@dataclass
class _Place:
    """How far one pod's output has been printed. `rest` is a line that has not ended yet."""

    node: str | None
    offset: int = 0
    rest: str = ""


class Printer:
    def __init__(self, read: ReadOutput, query: OutputQuery, *, follow: bool) -> None:
        self._read = read
        self._query = query
        self._follow = follow
        self._patience = Patience(None if follow else 0, note_outage if follow else None)
        self._places: dict[int, _Place] = {}

    async def run(self) -> None:
        first = found = await self._read(replace(self._query, pod=_NO_POD))
        active_s = time.monotonic()
        while found.uid == first.uid:
            pods = [each for each in found.pods if self._query.pod in (None, each.pod)]
            if any([await self._print(found, each) for each in pods]) or not found.has_ended:
                active_s = time.monotonic()
            later = [each for each in found.attempts if self._query.attempt is None and each > (found.attempt or 0)]
            if self._follow and later:
                self._end_lines()
                note(f"fairlog: attempt {later[0]} begins")
            elif self._is_over(found, pods, time.monotonic() - active_s):
                break
            else:
                await asyncio.sleep(_PAUSE_S)
            found = await self._ask(replace(self._query, attempt=later[0] if later else found.attempt, pod=_NO_POD))
        has_printed = bool(self._places)
        self._end_lines()
        if not has_printed:
            self._explain_nothing(found)

    def _is_over(self, found: Output, pods: list[PodOutput], idle_s: float) -> bool:
        is_whole = bool(pods) and len(pods) >= (found.pod_count if self._query.pod is None else 1)
        is_closed = is_whole and all(each.is_closed for each in pods)
        if found.has_ended:
            return is_closed or idle_s > _LAST_OUTPUT_S
        return not self._follow or (is_closed and self._query.attempt is not None)

    async def _print(self, found: Output, pod: PodOutput) -> bool:
        """Whether there was anything new."""
        place = self._places.get(pod.pod)
        if place is None or place.node != pod.node or place.offset > pod.end:  # it was moved, or its file was emptied
            place = self._places[pod.pod] = _Place(pod.node)
        before = place.offset
        while place.offset < pod.end:
            page = await self._ask(replace(self._query, attempt=found.attempt, pod=pod.pod, after=place.offset))
            if page.uid != found.uid or page.next <= place.offset:
                break
            if page.offset > place.offset:
                note(f"fairlog: {page.offset - place.offset:,} bytes are left out here; see {pod.file} on {pod.host}")
            place.offset = page.next
            if found.pod_count > 1 and self._query.pod is None:
                *lines, place.rest = (place.rest + page.text).split("\n")
                _write("".join(f"[{pod.pod}] {line}\n" for line in lines))
            else:
                _write(page.text)
        return place.offset > before

    async def _ask(self, query: OutputQuery) -> Output:
        return await self._patience.ride_out(lambda: self._read(query))

    def _end_lines(self) -> None:
        _write("".join(f"[{pod}] {place.rest}\n" for pod, place in self._places.items() if place.rest))
        self._places = {}

    def _explain_nothing(self, found: Output) -> None:
        if not found.has_ended and not found.attempts:
            return note(f"fairlog: {found.workload} has written nothing yet; add --follow to wait for it")
        if found.attempts:
            cure = f"the attempts that have output are {', '.join(map(str, found.attempts))}"
            raise FairlogError(f"{found.workload} has no output of that attempt and pod; {cure}")
        cause = "it never ran under `fairlog executor`, or its output has been removed"
        raise FairlogError(f"{found.workload} has no output here: {cause}; look in its executor's folder")


def _write(text: str) -> None:
    """As it was written, colours and all."""
    click.echo(text.encode(), nl=False)
