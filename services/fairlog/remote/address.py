"""Whether commands go through the API. This module is quick to import."""

import os
from collections.abc import Mapping


def api_url(environment: Mapping[str, str] = os.environ) -> str | None:
    return environment.get("FAIRLOG_URL", "").strip() or None
