"""`fairlog cordon`."""

from fairlog.cli.steering import node_command
from fairlog_schemas.events import NodeCordoned

cordon = node_command(NodeCordoned, "cordoned", "Keep new pods off nodes. What runs there stays.")
