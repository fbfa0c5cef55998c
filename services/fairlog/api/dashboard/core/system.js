// One cheap request, repeated, says whether anything has changed. Its rate does not depend on how busy a pool is.
import { sum } from "./amounts.js";
import { get, isIssuedToken, poolPath } from "./api.js";
import { findIssuer, goToIssuer } from "./oidc.js";
import { currentRoute } from "./route.js";

const POLL_MS = 1500;
const STATUS_EVERY_MS = 2000;
const STALLED_AFTER_MS = 4000;
const PATIENCE_MS = 10_000;

export const system = { pools: null, view: {}, me: null, problems: [], undecided: 0, error: null, needsToken: false, heardMs: null };
let listener;
let statusDueMs = 0;
let waitingSinceMs = new Map(); // by partition and the end of its ledger

export function watchSystem(callback) {
  listener = callback;
  repeat();
}

async function repeat() {
  if (!document.hidden && !system.needsToken) await poll();
  setTimeout(repeat, POLL_MS);
}

export async function poll() {
  try {
    system.me ??= await get("v1/me", AbortSignal.timeout(PATIENCE_MS));
    system.needsToken = false;
    const { items, view } = await (isOnlyForChecks() ? poolOfChecks() : get("v1/pools", AbortSignal.timeout(PATIENCE_MS)));
    Object.assign(system, { pools: items, view, error: null, heardMs: Date.now() });
    if (Date.now() >= statusDueMs && !isOnlyForChecks()) readStatus();
  } catch (error) {
    system.error = error;
    if (error.status === 401 || (error.status === 403 && !system.me)) await askForToken();
  }
  listener();
}

/** A token of the issuer's that held until now has expired. While its own session lasts, it sends a new one unasked. */
async function askForToken() {
  await findIssuer();
  if (system.me && isIssuedToken()) await goToIssuer();
  Object.assign(system, { needsToken: true, me: null, pools: null, problems: [] });
}

/** Such a caller may read nothing but their admission checks, not even the names of the pools. */
export const isOnlyForChecks = () => system.me?.checks.length > 0 && !system.me.admin && !system.me.executors.length;

async function poolOfChecks() {
  const { pool: name = "default" } = currentRoute();
  try {
    const { view } = await get(poolPath(name, "checks"), AbortSignal.timeout(PATIENCE_MS));
    return { items: [{ name, seq: view.seq, time: view.time, head: view.seq }], view };
  } catch (error) {
    if (error.status === 404) return { items: [], view: {} };
    throw error;
  }
}

/** A view can be up to date with a ledger that no scheduler writes. Only the status shows that. */
async function readStatus() {
  statusDueMs = Infinity;
  const status = await get("v1/status?recent=true", AbortSignal.timeout(2 * PATIENCE_MS)).catch(() => null);
  if (status) Object.assign(system, { problems: status.problems, undecided: undecided(status) });
  statusDueMs = Date.now() + STATUS_EVERY_MS;
  listener();
}

/** The events that wait where no scheduler runs, or where none has written for a while. */
function undecided({ schedulers, partitions }) {
  const waiting = partitions.filter(({ events }) => events > 0);
  const place = (each) => `${each.partition} ${each.ledger_end}`;
  waitingSinceMs = new Map(waiting.map((each) => [place(each), waitingSinceMs.get(place(each)) ?? Date.now()]));
  const isStalled = (each) => !schedulers.length || Date.now() - waitingSinceMs.get(place(each)) >= STALLED_AFTER_MS;
  return sum(waiting.filter(isStalled), ({ events }) => events);
}
