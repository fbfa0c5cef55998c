"""`fairlog completion`, and what the shell is offered beyond commands and options."""

import asyncio
from contextlib import suppress

import click
from click.shell_completion import CompletionItem, get_completion_class

from fairlog.errors import FairlogError

_PATIENCE_S = 2


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that lets a shell complete commands, options, files and the names of live workloads.

    \b
      eval "$(fairlog completion bash)"    # in ~/.bashrc
      eval "$(fairlog completion zsh)"     # in ~/.zshrc, after compinit
    """
    kind = get_completion_class(shell)
    assert kind is not None
    click.echo(kind(context.find_root().command, {}, "fairlog", "_FAIRLOG_COMPLETE").source())


def offer_values(command: click.Command) -> None:
    """A parameter's name in the help says what it takes. Only for a process that completes, and runs nothing."""
    for parameter in command.params:
        shown = parameter.metavar or (parameter.human_readable_name if isinstance(parameter, click.Argument) else "")
        if "FILE" in shown or "TRACE" in shown:
            parameter.type = click.Path()
        elif "WORKLOAD" in shown:
            parameter.type = _LiveWorkload()


class _LiveWorkload(click.types.StringParamType):
    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        from fairlog.cli.backends import live_backend
        from fairlog.readmodel.reader import Reader, WorkloadQuery
        from fairlog.readmodel.states import STATE_WORDS

        written, slash, prefix = incomplete.rpartition("/")
        namespace = written or ctx.params.get("namespace") or "default"
        pool, found = ctx.params.get("pool") or "default", list[CompletionItem]()

        async def look(reader: Reader, _now_ms: int) -> None:
            query = WorkloadQuery(namespace=namespace, prefix=prefix, states=STATE_WORDS["live"], limit=1000)
            page = await reader.workloads(pool, query)
            found.extend(CompletionItem(f"{written}{slash}{view.name}") for view in page.items)

        with suppress(FairlogError, TimeoutError, UnicodeError):  # an error would be printed into the command line
            asyncio.run(asyncio.wait_for(live_backend().look(look, pool, None), _PATIENCE_S))
        return found
