"""Whether commands go through the API. This module is quick to import."""

import os


def api_url() -> str | None:
    return os.environ.get("FAIRLOG_URL", "").strip() or None
