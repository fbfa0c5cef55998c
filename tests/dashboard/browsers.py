"""Stock Chromium and stock Firefox, both driven by Playwright. Neither looks up a name or calls home."""

import os

from benchmarks.chromium import chromium_path, launch_chromium
from fairlog.stack.programs import from_conda_forge
from tests.support.servers import require

_QUIET_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,  # no DNS over HTTPS
    "network.captive-portal-service.enabled": False,
    "dom.push.connection.enabled": False,
    "browser.region.network.url": "",
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
_PREFERENCES = _QUIET_PREFERENCES | {
    "layout.css.prefers-color-scheme.content-override": 0,  # dark, as Chromium is light
    "dom.ipc.processPrelaunch.enabled": False,  # these spare it a new process for each page
    "dom.ipc.keepProcessesAlive.web": 1,
    "fission.webContentIsolationStrategy": 0,
}


def _firefox_path():
    return from_conda_forge("firefox=157.0", "bin/FirefoxApp/firefox", "micromamba, mamba or conda")


def chromium(playwright):
    require(chromium_path)
    return launch_chromium(playwright)


def firefox(playwright):
    """The channel makes Playwright speak WebDriver BiDi, for which Firefox needs no patch and no driver."""
    [path] = require(_firefox_path)
    env = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}  # or a release ignores `services.settings.server`
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=path, firefox_user_prefs=_PREFERENCES, env=env
    )
