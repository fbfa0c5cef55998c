"""Says who made a change, so that `history` can."""

import getpass

from fairlog.formats.lines import with_field
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.records import Record, read_record


def local_user() -> str | None:
    try:
        return getpass.getuser().encode(errors="replace").decode()
    except (KeyError, OSError):  # a container may run as a number without a name
        return None


def signed(record: Record, actor: str | None) -> Record:
    """An event that names an actor keeps it, and one that has no room for it goes without."""
    if actor is None or isinstance(record.event, Rejected) or record.event.actor:
        return record
    with_actor = read_record(with_field(record.json, "actor", actor))
    return record if isinstance(with_actor.event, Rejected) else with_actor
