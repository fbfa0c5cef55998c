"""Stock Chromium, driven by Playwright. It looks up no name and does not call home."""

import shutil

from playwright.sync_api import Browser, Playwright

from fairlog.stack.programs import MissingProgramError

_QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]


def chromium_path() -> str:
    if path := shutil.which("chromium") or shutil.which("chromium-browser"):
        return path
    raise MissingProgramError("there is no `chromium` on PATH; install it, as with `apt-get install chromium`")


def launch_chromium(playwright: Playwright) -> Browser:
    return playwright.chromium.launch(executable_path=chromium_path(), args=_QUIET_FLAGS)
