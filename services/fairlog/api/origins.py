"""Keeping other sites' pages out."""

from ipaddress import ip_address

from aiohttp import web
from yarl import URL

from fairlog.api.problems import ProblemError


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_safe_url(text: str) -> bool:
    """Whether nobody on the network can change what is fetched from it."""
    url = _url(text)
    return bool(url.host) and (url.scheme == "https" or (url.scheme == "http" and is_loopback(url.host)))


def refuse_other_sites(request: web.Request, *, loopback_only: bool) -> None:
    host = request.headers.get("Host", "localhost").lower()
    if loopback_only and not is_loopback(_url(f"http://{host}").host):  # a name that its owner points at 127.0.0.1
        raise _refusal("without --identity the API answers only to localhost and 127.0.0.1; use one of those names")
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    is_foreign = site not in (None, "same-origin", "none") and not _is_link_to_the_dashboard(request)
    # A proxy may change the Host, so the browser's own word counts for more.
    if origin is not None and (loopback_only or site is None):
        is_foreign |= origin.lower().partition("://")[2] != host
    if is_foreign:
        raise _refusal("this request comes from another site's page; call the API from a program, or use its dashboard")


def _is_link_to_the_dashboard(request: web.Request) -> bool:
    return (request.method, request.path, request.headers.get("Sec-Fetch-Dest")) == ("GET", "/", "document")


def _url(text: str) -> URL:
    try:
        url = URL(text)
        _ = url.host
    except ValueError:
        return URL()
    return url


def _refusal(detail: str) -> ProblemError:
    return ProblemError(403, "cross_site", detail)
