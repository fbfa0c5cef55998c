"""The browsers, driven by Playwright."""

from benchmarks.chromium import chromium_path, launch_chromium
from tests.support.servers import require


def chromium(playwright):
    require(chromium_path)
    return launch_chromium(playwright)
