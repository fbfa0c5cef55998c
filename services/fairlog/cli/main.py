"""The command group. A command's module is imported only when it runs, so that the CLI starts quickly."""

from importlib import import_module
from typing import Any

import click

from fairlog.errors import FairlogError
from fairlog.service.build import engine_build

# Each is the click command of that name in the module of that name.
SECTIONS = {
    "Look": {
        "get": "Show pools, queues, workloads, nodes and more",
        "explain": "Say why a workload waits, and what would start it",
        "wait": "Wait until workloads have ended, and exit as they did",
        "logs": "Print what a workload's command has written",
        "status": "Show the services and how far behind they are",
        "ledger": "Print the live ledger",
    },
    "Change": {
        "apply": "Send what differs from these files, and wait for each verdict",
        "publish": "Send files to Kafka as they are",
        "submit": "Submit a workload",
        "cancel": "Stop workloads for good",
        "suspend": "Evict workloads and keep them out of line",
        "resume": "Put suspended workloads back in line",
        "update": "Change the priority or the queue of workloads",
        "check": "Answer an admission check",
        "cordon": "Keep new pods off nodes",
        "drain": "Cordon nodes, and move or evict what runs there",
        "uncordon": "Let pods onto nodes again",
        "upgrade": "Move a pool to a newer version of the rules",
    },
    "The past": {
        "verify": "Decide everything again, and compare with the ledger",
        "history": "Tell the story of a workload, queue, node, user or group",
        "usage": "Add up resource-hours",
        "whatif": "Rerun history under other policies",
        "advise": "Search for a better policy, or for the least hardware",
    },
    "Without a server": {
        "simulate": "Run a trace under a policy, in virtual time",
        "demo": "Schedule a small example cluster",
        "replay": "Decide files of events and manifests, and print the ledger",
        "completion": "Print the script that lets a shell complete commands and names",
    },
    "Run": {
        "up": "Start Kafka, Redis and the services on this machine",
        "down": "Stop what `up` started",
        "scheduler": "Turn events into the ledger",
        "projector": "Turn the ledger into the state in Redis",
        "archiver": "Copy the ledger to the archive, and sign it",
        "trim": "Delete from Kafka what is old and in the archive",
        "redact": "Erase the payloads of workloads",
        "api": "Serve the HTTP API and the dashboard",
        "executor": "Run admitted commands as processes on this machine",
        "kubernetes": "Run a Kubernetes cluster's jobs",
        "webhook": "Hold new jobs for that bridge, on older versions of Kubernetes",
        "restore": "Fill an empty broker from the archive or an exported ledger",
        "salvage": "Save what is sound of a damaged log",
    },
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in SECTIONS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(import_module(f"fairlog.cli.{cmd_name}"), cmd_name)
        if ctx.resilient_parsing:  # a shell is completing
            import_module("fairlog.cli.completion").offer_values(command)
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        """click would import every command for its summary."""
        from click.shell_completion import CompletionItem

        summaries = (each for section in SECTIONS.values() for each in section.items())
        names = [CompletionItem(name, help=summary) for name, summary in summaries if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(list(section.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FairlogError as error:
            from fairlog.cli.output import printable

            for line in error.lines:
                click.echo(f"fairlog: {printable(line)}", err=True)
            ctx.exit(error.exit_status)


@click.group(cls=Commands, name="fairlog", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fairlog", message=f"%(prog)s, version %(version)s ({engine_build()} engine)")
def main() -> None:
    """A quota and fair-share scheduler whose whole history is a log."""
    from fairlog.service.noise import silence_kafka_client

    silence_kafka_client()
