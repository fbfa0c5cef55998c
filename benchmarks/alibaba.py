"""A real fleet filling up, and the same with ten of every node and pod."""

import json
from collections.abc import Iterator

from benchmarks.results import Options, Row, compared
from benchmarks.rig import Event, Rig


def alibaba(options: Options) -> Iterator[Row]:
    work = "Alibaba's trace → ten times its nodes and pods"
    if options.alibaba is None:
        yield Row(work, "give --alibaba to measure")
        return
    events = [json.loads(line) for line in options.alibaba.read_text().splitlines()]
    yield compared(work, _seconds(events, 1), _seconds(events, 10), at_most=15)


def _seconds(events: list[Event], copies: int) -> float:
    rig = Rig()
    for event in events:
        if event["type"] in ("node.set", "workload.submitted"):
            rig.send_all(event | {"name": f"{event['name']}-{copy}"} for copy in range(copies))
        else:
            rig.send(event)
    return rig.elapsed_s
