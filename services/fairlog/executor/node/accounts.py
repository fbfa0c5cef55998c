"""As whom a command runs."""

import os
import pwd
from pathlib import Path
from typing import NamedTuple

import msgspec
import yaml

from fairlog.errors import InputError
from fairlog.executor.launching import inherited_environment
from fairlog.executor.node.keeper import Account
from fairlog.executor.payload import CannotRunError

_SHARED_VARIABLES = ("PATH", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH")


class Login(NamedTuple):
    """Without an `account` it is the executor's own."""

    account: Account | None
    env: dict[str, str]


class Accounts:
    """The map is read anew for each attempt, so that a user can be added with no restart."""

    def __init__(self, map_file: Path | None) -> None:
        self._map_file = map_file
        if map_file:
            if os.geteuid():
                raise InputError("only root can start commands as other users; run this as root, or drop --users")
            _read_map(map_file)

    def login_of(self, user: str | None) -> Login:
        if self._map_file is None:
            return Login(None, inherited_environment())
        try:
            entry = pwd.getpwnam(_read_map(self._map_file)[user or ""])
        except (KeyError, ValueError):
            raise CannotRunError(f"user {user!r} has no account here; ask an administrator to map one") from None
        groups = tuple(os.getgrouplist(entry.pw_name, entry.pw_gid))
        if 0 in (entry.pw_uid, *groups):
            raise CannotRunError(f"user {user!r} is mapped to root or into its group, and nothing runs so; map another")
        env = {name: os.environ[name] for name in _SHARED_VARIABLES if name in os.environ}
        env |= {"HOME": entry.pw_dir, "USER": entry.pw_name, "LOGNAME": entry.pw_name, "SHELL": entry.pw_shell}
        return Login(Account(entry.pw_uid, entry.pw_gid, groups), env)


def _read_map(path: Path) -> dict[str, str]:
    try:
        return msgspec.convert(yaml.load(path.read_bytes(), Loader=yaml.BaseLoader) or {}, dict[str, str])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give --users a file that can be read") from None
    except (yaml.YAMLError, msgspec.ValidationError):
        raise InputError(f"{path} is no map of users; write a line `SUBMITTER: ACCOUNT` for each") from None
