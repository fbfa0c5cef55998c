"""GET /v1/verification."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from fairlog.api.calls import Call, Query, Route
from fairlog.api.engines import Engines
from fairlog.audit.findings import Verification
from fairlog.audit.verify import verify
from fairlog_schemas.codec import decoder

_WITHHELD = "what differs may hold anyone's payload, so only an administrator is shown it; ask one to verify"


class VerificationQuery(Query, frozen=True, kw_only=True):
    pool: Annotated[str, Meta(description="This pool alone.")] | None = None
    heads: Annotated[str, Meta(description="Hashes that must still be there, with commas between.")] | None = None
    plain: Annotated[bool, Meta(description="Decide every entry with the plain pass, not a sample. Slow.")] = False


async def verification(call: Call, query: VerificationQuery) -> Verification:
    """Decide every event again, and compare with the ledger, the archive, the events and the view. It is slow."""
    found = decoder(Verification).decode(await call.scan(query.pool, _verify, query))
    if found.difference is None or found.difference.check == "head" or call.caller.admin:
        return found
    return replace(found, difference=replace(found.difference, message=_WITHHELD))


async def _verify(engines: Engines, query: VerificationQuery) -> Verification:
    heads = () if query.heads is None else query.heads.split(",")
    return await verify(engines.origin, pool=query.pool, heads=heads, plain=query.plain)


ROUTES = (Route("/v1/verification", verification, VerificationQuery, Verification),)
