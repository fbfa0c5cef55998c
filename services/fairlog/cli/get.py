"""`fairlog get`. This module reads the command line; `show` asks and prints."""

import click

from fairlog.audit.moments import Moment
from fairlog.cli.backends import backend_for, live_backend
from fairlog.cli.output import output_option, printable
from fairlog.cli.past import PastCommand, at_option, from_option
from fairlog.cli.show.answers import Answer, Question
from fairlog.errors import InputError
from fairlog.readmodel.reader import DEFAULT_PAGE_SIZE, Reader
from fairlog.readmodel.states import STATE_WORDS, read_states

_KINDS = {
    "pools": ("pool",),
    "queues": ("queue", "q"),
    "cohorts": ("cohort",),
    "clusterqueues": ("clusterqueue", "cq"),
    "localqueues": ("localqueue", "lq"),
    "workloads": ("workload", "wl"),
    "nodes": ("node", "no"),
    "users": ("user",),
    "groups": ("group",),
    "reservations": ("reservation", "rsv"),
    "budgets": ("budget",),
    "shares": ("share",),
    "windows": ("window",),
    "topology": ("topologies",),
    "checks": ("check", "admissionchecks", "admissioncheck"),
    "config": (),
    "dead": (),
}
_SPELLINGS = {spelling: kind for kind, others in _KINDS.items() for spelling in (kind, *others)}
_ONLY_FOR = {
    "level": ("topology",),
    "namespace": ("workloads", "reservations", "queues", "localqueues"),
    "queue": ("workloads", "reservations", "shares"),
    "user": ("workloads", "reservations"),
    "limit": ("workloads", "nodes", "users", "groups", "dead"),
    "after": ("workloads", "nodes", "users", "groups"),
    **dict.fromkeys(("group", "state", "prefix", "line", "node"), ("workloads",)),
}


@click.command(cls=PastCommand)
@click.argument("kind", shell_complete=lambda _context, _kind, text: [kind for kind in _KINDS if kind.startswith(text)])
@click.argument("name", required=False)
@click.option("--pool", default="default", show_default=True, help="The pool to look at.")
@click.option("-n", "--namespace", help="Only this namespace.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Every namespace, which is the default.")
@click.option("-q", "--queue", help="Only workloads in this ClusterQueue, or submitted to this queue.")
@click.option("-u", "--user", help="Only this user's workloads.")
@click.option("--group", help="Only workloads that are charged to this group now.")
@click.option("--state", multiple=True, help=f"Only workloads in these states: {', '.join(STATE_WORDS)}.")
@click.option("--prefix", help="Only workloads whose name begins so.")
@click.option("--node", help="Only workloads that have a pod on this node now.")
@click.option("--line", metavar="CLUSTERQUEUE", help="The workloads in this line, from its head.")
@click.option("--level", metavar="LABEL", help="Only the domains of this level of a topology.")
@click.option("--limit", type=click.IntRange(min=1), help=f"The size of a page.  [default: {DEFAULT_PAGE_SIZE}]")
@click.option("--after", metavar="NEXT", help="The page that follows, as the last one names it.")
@click.option("-w", "--watch", is_flag=True, help="Show it again whenever it changes, until interrupted.")
@at_option
@from_option
@output_option
@click.pass_context
def get(context: click.Context, /, kind: str, name: str | None, **_: object) -> None:
    """Show a table of one KIND of thing, or the details of the one called NAME.

    \b
    KIND is one of these, or its singular:
      pools, workloads (wl), nodes (no), users, groups, reservations (rsv)
      queues (q), or only cohorts, clusterqueues (cq) or localqueues (lq)
      budgets, windows, shares (recent usage)
      topology free capacity by domain
      checks   admission checks, and the work that awaits them
      config   the events that would recreate the configuration, for `apply`
      dead     records that belong to no pool, and why
    """
    options = dict(context.params)
    files, at, watch = options.pop("files"), options.pop("at"), options.pop("watch")
    if name is None and "/" in kind:
        kind, name = kind.split("/", 1)
    kind = _kind(kind)
    if options.pop("all_namespaces"):
        options["namespace"] = None
    for option, kinds in _ONLY_FOR.items():
        if options[option] not in (None, ()) and kind not in kinds:
            raise InputError(f"--{option} does not apply to {kind}; leave it out, or ask for {' or '.join(kinds)}")
    if options["node"] is not None and (name, options["line"], options["limit"], options["after"]) != (None,) * 4:
        raise InputError("--node lists all the work on a node; leave out NAME, --line, --limit and --after")
    if name is not None and kind in ("config", "dead"):
        raise InputError(f"`get {kind}` takes no name; leave it out")
    _require_text(name, *options.values())
    options.update(kind=kind, name=name, states=read_states(options.pop("state")))

    if kind == "dead" and (files or at):
        raise InputError("dead records are no part of any ledger; leave out --at and --from")
    if watch and (files or at or kind == "dead"):
        raise InputError("--watch is for a pool's present; leave it out with --at, --from and dead records")

    import asyncio

    asyncio.run(_answer(Question(**options), files, at, watch))


async def _answer(question: Question, files: tuple[str, ...], at: Moment | None, watch: bool) -> None:
    if question.kind == "dead":
        from fairlog.cli.show.dead import show_dead

        return show_dead(await live_backend().dead(question.limit or DEFAULT_PAGE_SIZE), question.output)
    pool: str | None = question.pool
    if question.kind == "pools":  # of all pools, unless a seq is given, which is one pool's
        pool = None if at is None or at.seq is None else question.name or pool

    async def look(reader: Reader, now_ms: int) -> None:
        await Answer(reader, question, now_ms).show()

    if watch:
        from fairlog.cli.show.watching import Watcher

        await Watcher(look, pool).run(live_backend())
    return await backend_for(files).look(look, pool, at)


def _kind(spelling: str) -> str:
    if kind := _SPELLINGS.get(spelling.lower()):
        return kind
    from difflib import get_close_matches

    near = get_close_matches(spelling.lower(), _KINDS, n=1)
    cure = f"did you mean {near[0]}?" if near else f"choose one of {', '.join(_KINDS)}"
    raise InputError(f'there is no kind "{printable(spelling)}"; {cure}')


def _require_text(*values: object) -> None:
    for value in values:
        if isinstance(value, str) and value.encode(errors="replace").decode() != value:
            raise InputError(f'"{printable(value)}" is not UTF-8, as every name is; check the terminal\'s encoding')
