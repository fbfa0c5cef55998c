// One cheap request, repeated, says whether anything has changed. Its rate does not depend on how busy a pool is.
import { get } from "./api.js";

const POLL_MS = 1500;
const STATUS_EVERY_MS = 20_000;
const PATIENCE_MS = 10_000;

export const system = { pools: null, view: {}, me: null, problems: [], error: null, needsToken: false, heardMs: null };
let listener;
let statusDueMs = 0;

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
    const { items, view } = await get("v1/pools", AbortSignal.timeout(PATIENCE_MS));
    Object.assign(system, { pools: items, view, error: null, heardMs: Date.now() });
    if (Date.now() >= statusDueMs) readStatus();
  } catch (error) {
    system.error = error;
    if (error.status === 401) Object.assign(system, { needsToken: true, me: null, pools: null, problems: [] });
  }
  listener();
}

/** A view can be up to date with a ledger that no scheduler writes. Only the status shows that. */
async function readStatus() {
  statusDueMs = Infinity;
  const status = await get("v1/status", AbortSignal.timeout(STATUS_EVERY_MS)).catch(() => null);
  system.problems = status?.problems ?? system.problems;
  statusDueMs = Date.now() + STATUS_EVERY_MS / (system.problems.length ? 4 : 1);
}
