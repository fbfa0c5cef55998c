"""`fairlog uncordon`."""

from fairlog.cli.steering import node_command
from fairlog_schemas.events import NodeUncordoned

uncordon = node_command(NodeUncordoned, "uncordoned", "Let pods onto cordoned nodes again.")
