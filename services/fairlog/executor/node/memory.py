"""What a node's executor remembers across restarts, beside its pods."""

import secrets
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from fairlog.executor.files import write_whole
from fairlog.heartbeats.wire import Peer


class Remembered(Struct, kw_only=True):
    """`juries` are the lists of peers of which Redis may hold any as this node's. `contacts` say where those are.

    `log` and `seq` are those of orders that it has acted on, so that it never acts on older ones.
    """

    machine: str = field(default_factory=lambda: secrets.token_hex(8))
    key: str = field(default_factory=lambda: secrets.token_hex(16))
    boot: str = ""
    port: int = 0
    juries: list[tuple[str, ...]] = []
    contacts: dict[str, Peer] = {}
    vouched_s: float = 0
    log: str = ""
    seq: int = 0


class Memory:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "memory.json"
        self.of = Remembered()
        with suppress(FileNotFoundError, ValueError):
            self.of = msgspec.json.decode(self._path.read_bytes(), type=Remembered)
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        self.is_same_boot = boot == self.of.boot
        if not self.is_same_boot:
            self.of.boot, self.of.vouched_s = boot, 0

    def save(self) -> bool:
        """Whether it could. A full disk must not stop the pods."""
        with suppress(OSError):
            write_whole(self._path, msgspec.json.encode(self.of))
            return True
        return False
