"""The options of commands that look at the past: `--from FILE...` and `--at TIME|SEQ`."""

import os

import click

from fairlog.audit.moments import Moment, read_moment
from fairlog.errors import InputError

_FROM = "--from"


class PastCommand(click.Command):
    """Its `--from` takes every word up to the next option, so that the shell's wildcards work."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _with_from_repeated(args))


def _with_from_repeated(args: list[str]) -> list[str]:
    spelled: list[str] = []
    follows_a_file = False
    for place, word in enumerate(args):
        if word == "--":
            return spelled + args[place:]
        if follows_a_file and (word == "-" or not word.startswith("-")):
            spelled.append(_FROM)
        follows_a_file = spelled[-1:] == [_FROM] or word.startswith(f"{_FROM}=")
        spelled.append(word)
    return spelled


def _existing(_context: click.Context, _option: click.Parameter, files: tuple[str, ...]) -> tuple[str, ...]:
    for place, file in enumerate(files):
        if file != "-" and not file.startswith("s3://") and not os.path.exists(file):  # noqa: PTH110 - pathlib raises for some text that is no path
            cure = f"if it is meant as an argument, put it before {_FROM}" if place else "name a ledger or events"
            raise InputError(f"{file}: there is no such file; {cure}")
    return files


def _moment(_context: click.Context, _option: click.Parameter, text: str | None) -> Moment | None:
    return None if text is None else read_moment(text)


from_option = click.option(
    _FROM,
    "files",
    multiple=True,
    metavar="FILE...",
    callback=_existing,
    help="Read an exported ledger or an archive, or decide files of events and manifests, with no server.",
)
at_option = click.option(
    "--at", metavar="TIME|SEQ", callback=_moment, help="As it was at that time, or just after that entry."
)
