// What a page is given: its pool, its moment, links that keep both, and a way to ask about them.
import { poolPath, withQuery } from "./api.js";
import { ask, isOutrun } from "./queries.js";
import { address, currentRoute } from "./route.js";
import { isOnlyForChecks } from "./system.js";

export const COSTLY_REST_MS = 5000;

export function poolContext(route, pool, place) {
  const { at } = route;
  const url = (path, parameters) => withQuery(poolPath(pool.name, path), parameters);
  // Every listing says which entry it shows, and this is the shortest.
  const then = at && ask(`${pool.name} moment`, url("reservations", { at, limit: 1 }), at, COSTLY_REST_MS);
  const moment = at ? then.data?.view : pool;
  const pastMs = Date.parse(/^\d+$/.test(at) ? moment?.time : at);
  return {
    route,
    pool,
    at,
    seq: moment?.seq,
    badMoment: then?.error && !then.error.mayPass && !isOutrun(then) ? then.error : null,
    nowMs: at ? pastMs : Math.max(Date.now(), Date.parse(pool.time)),
    link: (page, parameters) => !isOnlyForChecks() && address({ page, pool: pool.name, at, ...parameters }),
    // Of the address as it is when called, since typing calls it after a pause.
    here: (changes) => address({ ...currentRoute(), pool: pool.name, after: null, before: null, ...changes }),
    firstMs: () => Date.parse(ask(`${pool.name} extent`, url("extent", {}), "", COSTLY_REST_MS).data?.first.time),
    /** The pace of an answer that changes with time, and not only with entries. */
    byTheClock: { version: `${pool.head} ${Math.floor(Date.now() / COSTLY_REST_MS)}` },
    /** `slot` tells apart two questions to one path. Without a `version`, any new entry makes the answer old. */
    ask: (path, parameters = {}, { slot = "", version = pool.head, restMs = 1000, read } = {}) =>
      ask(`${place} ${path} ${slot}`, url(path, { at, ...parameters }), at ?? version, restMs, { isScan: isScan(path, parameters), read }),
  };
}

const isScan = (path, { quick, timeline }) => (path === "explanation" ? !quick || timeline : ["history", "usage"].includes(path));
