"""`fairlog up`."""

import os
from functools import partial

import click

from fairlog.errors import UnavailableError
from fairlog.settings import Settings
from fairlog.stack import control, programs
from fairlog.stack.home import Home
from fairlog.stack.members import SERVICES
from fairlog.stack.ports import LOOPBACK
from fairlog.stack.supervisor import Supervisor

_PORT = click.IntRange(1024, 65535)
_NEXT_STEPS = """
Try:
  fairlog status          see the services
  fairlog apply FILE...   add queues and work, from Kueue manifests or events
  fairlog get queues      see who runs and who waits
  fairlog down            stop, and keep the data"""

_say = partial(click.echo, err=True)


@click.command()
@click.option("-d", "--detach", is_flag=True, help="Return once everything is ready, and leave it running.")
@click.option("--kafka-port", type=_PORT, metavar="PORT", help="Kafka's port. By default the last one, or a free one.")
@click.option("--redis-port", type=_PORT, metavar="PORT", help="Redis' port. By default the last one, or a free one.")
def up(detach: bool, kafka_port: int | None, redis_port: int | None) -> None:
    """Start Kafka, Redis and the services on this machine, on loopback.

    Data and logs stay in FAIRLOG_HOME, by default ~/.local/share/fairlog. Ctrl-C or `fairlog down` stops it all.
    """
    demanded_ports = {name: port for name, port in {"kafka": kafka_port, "redis": redis_port}.items() if port}
    # Refuse a bad setting now, not once Kafka is up. The addresses are not used, and keep stack.json from being read.
    Settings.from_environment({**os.environ, "FAIRLOG_KAFKA": LOOPBACK, "FAIRLOG_REDIS": ""})
    home = Home.from_environment()
    home.create()
    programs.fetch_all()
    _say(f"Starting Kafka, Redis, {', '.join(SERVICES)}...")
    if detach:
        control.start_detached(home, demanded_ports, _say)
        if unready := control.unready_services(home):
            raise UnavailableError("\n".join([*unready, "The stack is left running; `fairlog down` stops it."]))
        _greet(home)
    else:
        Supervisor(home, _say).run(demanded_ports, partial(_greet_in_foreground, home))
        _say(f"Stopped. The data is kept in {home.folder}")


def _greet_in_foreground(home: Home) -> None:
    _greet(home)
    for line in control.unready_services(home):
        _say(line)


def _greet(home: Home) -> None:
    ports = home.ports()
    # A stack that an older version started may run fewer.
    services = [(name, service) for name, service in SERVICES.items() if name in ports]
    places = {
        "kafka": f"{LOOPBACK}:{ports['kafka']}",
        "redis": f"redis://{LOOPBACK}:{ports['redis']}",
        **{name: f"http://{LOOPBACK}:{ports[name]}{service.page}" for name, service in services},
        "data, logs": home.folder,
    }
    click.echo("\n".join(["fairlog is up.", *(f"  {name:<12}{place}" for name, place in places.items()), _NEXT_STEPS]))
    if elsewhere := [name for name in ("FAIRLOG_KAFKA", "FAIRLOG_REDIS") if os.environ.get(name)]:
        _say(f"\nCommands in this shell will not use this stack until you run: unset {' '.join(elsewhere)}")
