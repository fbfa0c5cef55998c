"""One page of workloads from Redis, at a cost that follows the page and not the pool.

Each combination of filters has its own sorted set of `namespace/name`, so a namespace and a name prefix are a range
of it. A name in any namespace takes one seek per namespace.
"""

from typing import Any

import msgspec

from fairlog.readmodel.keys import WORKLOADS, Keys
from fairlog.readmodel.reader import WorkloadQuery
from fairlog.readmodel.views import WorkloadView
from fairlog_schemas.codec import decoder

# Lua's own < follows the server's locale, so every comparison of names is left to the sorted sets.
QUESTION = r"""
local total, rows = 0, {}
if not has(query.workloads) then return end

local function take(section, low, high)
  local count = redis.call('ZLEXCOUNT', section.index, low, high)
  total = total + count
  if count == 0 or section.passed or #rows > query.limit then return end
  if section.after then
    local unseen = redis.call('ZLEXCOUNT', section.index, '(' .. section.after, high)
    if unseen < count then low = '(' .. section.after end
  end
  for _, member in ipairs(redis.call('ZRANGEBYLEX', section.index, low, high, 'LIMIT', 0, query.limit + 1 - #rows)) do
    local key = section.name == 'line' and string.sub(member, 33) or member
    local stored = redis.call('HGET', query.workloads, key)
    local line, rank = string.match(stored, '^([^ ]*) ([^ ]*) ')
    local place = line ~= '' and has(query.lines .. line) and redis.call('ZRANK', query.lines .. line, rank .. key) + 1
    rows[#rows + 1] = {section.name .. ':' .. member, stored, place}
  end
end

local function take_in(section, namespace)
  local low = '[' .. namespace .. '/' .. query.name
  take(section, low, query.exact and low or low .. '\255')
end

for _, section in ipairs(query.sections) do
  if not has(section.index) then
    return
  elseif query.namespace then
    take_in(section, query.namespace)
  elseif query.name == '' and not query.exact then
    take(section, '-', '+')
  else
    local first = redis.call('ZRANGEBYLEX', section.index, '-', '+', 'LIMIT', 0, 1)[1]
    while first do
      local namespace = string.match(first, '^[^/]*')
      take_in(section, namespace)
      first = redis.call('ZRANGEBYLEX', section.index, '(' .. namespace .. '/\255', '+', 'LIMIT', 0, 1)[1]
    end
  end
end
return {total, rows}
"""
_VIEW = decoder(WorkloadView)


def script_query(keys: Keys, pool: str, query: WorkloadQuery) -> dict[str, Any]:
    """What QUESTION knows as `query`."""
    names = query.sections
    resume_in, _, after = (query.after or "").partition(":")
    sections = [
        {
            "name": name,
            "index": keys.index(pool, name, query.queue, query.user, query.group)
            if query.line is None
            else keys.line(pool, query.line),
            "passed": bool(resume_in) and number < names.index(resume_in),
            "after": after if name == resume_in else None,
        }
        for number, name in enumerate(names)
    ]
    return {
        "workloads": keys.table(pool, WORKLOADS),
        "sections": sections,
        "lines": keys.line(pool, ""),
        "namespace": query.namespace,
        "name": query.name or query.prefix,
        "exact": query.name is not None,
        "limit": query.limit,
    }


def read_reply(reply: Any, limit: int) -> tuple[list[WorkloadView], int, str | None]:
    """The page's workloads, the number on all pages, and where the next page starts."""
    total, rows = reply
    views = [
        msgspec.structs.replace(_VIEW.decode(stored.split(b" ", 2)[2]), place=place)
        for _, stored, place in rows[:limit]
    ]
    return views, total, rows[limit - 1][0].decode() if len(rows) > limit else None
