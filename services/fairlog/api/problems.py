"""Every error as an RFC 9457 problem."""

from collections.abc import Mapping
from http import HTTPStatus

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Raw

from fairlog.errors import FairlogError, InputError, UnavailableError
from fairlog.log.publisher import NoVerdictError
from fairlog.readmodel.reader import NoSuchPoolError, NotFoundError, ViewNotReadyError
from fairlog.remote.wire import NO_ENTRY, PROBLEM_TYPE, Problem
from fairlog_schemas.codec import encode

logger = structlog.get_logger()


class TookTooLongError(UnavailableError):
    """A costly question was stopped."""


_KINDS: tuple[tuple[type[FairlogError], int, str], ...] = (  # the first that fits
    (NoSuchPoolError, 404, "no_such_pool"),
    (NotFoundError, 404, "not_found"),
    (InputError, 400, "bad_request"),
    (NoVerdictError, 504, "no_verdict"),
    (ViewNotReadyError, 503, "view_not_ready"),
    (TookTooLongError, 503, "took_too_long"),
    (UnavailableError, 503, "unavailable"),
    (FairlogError, 500, "internal_error"),
)
_FROM_AIOHTTP = {
    404: ("not_found", "there is nothing at this path; /openapi.json lists the routes"),
    405: ("method_not_allowed", "this path does not take that method; use one that the Allow header names"),
}


class ProblemError(Exception):
    def __init__(self, status: int, reason: str, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.problem = problem(status, reason, detail)
        self.headers = headers or {}


def forbidden(detail: str) -> ProblemError:
    return ProblemError(403, "forbidden", detail)


def problem(status: int, reason: str, detail: str, entry: Raw = NO_ENTRY) -> Problem:
    printable = detail.encode(errors="backslashreplace").decode()
    return Problem(title=HTTPStatus(status).phrase, status=status, reason=reason, detail=printable, entry=entry)


def problem_of(error: FairlogError) -> Problem:
    status, reason = next((status, reason) for kind, status, reason in _KINDS if isinstance(error, kind))
    return problem(status, reason, str(error))


def problem_response(found: Problem, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.Response(body=encode(found), status=found.status, content_type=PROBLEM_TYPE, headers=headers)


@web.middleware
async def as_problems(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ProblemError as error:
        return problem_response(error.problem, error.headers)
    except FairlogError as error:
        return problem_response(problem_of(error))
    except web.HTTPClientError as error:
        reason, detail = _FROM_AIOHTTP.get(error.status, ("bad_request", error.reason))
        allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        return problem_response(problem(error.status, reason, detail), allowed)
    except Exception:
        logger.exception("a request met a bug", method=request.method, path=request.raw_path)
        return problem_response(problem(500, "internal_error", "a bug in fairlog; report it with the API's log"))
