"""A Redis primary, its replica, and a Sentinel that promotes one when the other is gone. All are real, on loopback."""

from contextlib import ExitStack, suppress

import redis

from fairlog.stack.child import Child
from fairlog.stack.ports import LOOPBACK, free_port
from fairlog.stack.redis import RedisServer
from tests.support.waiting import eventually

NAME = "Main"


class RedisGroup:
    """Give `url` as FAIRLOG_REDIS. `program` is another server than Redis, such as Valkey.

    `servers` and `sentinel` are Children. A server that is started again is made a replica within some 15 seconds.
    """

    def __init__(self, folder, program=None, sentinel_password=None):
        self.servers = [RedisServer(folder / f"redis-{number}") for number in range(2)]
        for server in self.servers:
            server.command[0] = str(program or server.command[0])
            server.command += ["--repl-diskless-sync-delay", "0"]
        self.port = free_port()
        self.url = f"redis+sentinel://{LOOPBACK}:{self.port}/{NAME}"
        self._password = sentinel_password
        self._file = folder / "sentinel.conf"
        command = [self.servers[0].command[0], str(self._file), "--sentinel"]
        self.sentinel = Child("sentinel", command, folder / "sentinel.log")

    def __enter__(self):
        primary, replica = self.servers
        with ExitStack() as stack:
            for server in self.servers:
                stack.enter_context(server)
            _ask(replica.port, "REPLICAOF", LOOPBACK, primary.port)
            eventually(lambda: _ask(replica.port, "INFO")["master_link_status"] == "up")
            lines = [
                f"bind {LOOPBACK}",
                f"port {self.port}",
                f"dir {self._file.parent}",
                f'requirepass "{self._password or ""}"',
                f"sentinel monitor {NAME} {LOOPBACK} {primary.port} 1",
                f"sentinel down-after-milliseconds {NAME} 2000",
                f"sentinel failover-timeout {NAME} 5000",
            ]
            self._file.write_text("\n".join(lines) + "\n")
            stack.enter_context(self.sentinel)
            self.wait_for_replica()
            self._closing = stack.pop_all()
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.kill()  # a primary that is asked to stop waits for its replica
        self._closing.close()

    @property
    def primary(self):
        """The server that the Sentinel names."""
        _, port = self._ask_sentinel("GET-MASTER-ADDR-BY-NAME")
        return next(server for server in self.servers if server.port == int(port))

    def wait_for_replica(self):
        """Until the Sentinel has one that it could promote."""

        def has_one():
            with suppress(redis.ConnectionError):
                replicas = [dict(zip(one[::2], one[1::2], strict=True)) for one in self._ask_sentinel("REPLICAS")]
                return any((one["flags"], one["master-link-status"]) == ("slave", "ok") for one in replicas)

        eventually(has_one)

    def fail_over(self):
        """Promote the replica. The former primary keeps its connections, and takes writes for some seconds more."""
        self.wait_for_replica()
        former = self.primary

        def has_moved():
            if self.primary is former:
                with suppress(redis.ResponseError):  # one is under way
                    self._ask_sentinel("FAILOVER")
            return self.primary is not former

        eventually(has_moved)

    def _ask_sentinel(self, subcommand):
        return _ask(self.port, "SENTINEL", subcommand, NAME, password=self._password)


def _ask(port, *command, password=None):
    with redis.Redis(LOOPBACK, port, password=password, protocol=2, decode_responses=True, retry=None) as client:
        return client.execute_command(*command)
