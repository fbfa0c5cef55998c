"""What the API tells Prometheus."""

import time

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import Histogram

_REQUEST_SECONDS = Histogram("fairlog_api_request_seconds", "How long requests took.", ["route", "status"])


@web.middleware
async def measured(request: web.Request, handler: Handler) -> web.StreamResponse:
    start_s = time.monotonic()
    response = await handler(request)
    resource = request.match_info.route.resource
    _REQUEST_SECONDS.labels(resource.canonical if resource else "", response.status).observe(time.monotonic() - start_s)
    return response
