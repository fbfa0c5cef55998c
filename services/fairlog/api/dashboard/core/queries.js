// The answers that the page on screen needs. A drawing asks for them by name, and `settle` then fetches what is
// missing or old, and drops what nobody asked for. An old answer stays on screen until the new one is there.
import { get } from "./api.js";

const MOST_IN_FLIGHT = 4; // browsers allow six, and the poll must not wait behind slow answers
const MOST_SCANS_IN_FLIGHT = 2; // they may take minutes, and all tabs share those six
const BEHIND_AFTER_MS = 2000; // beyond a question's usual rest
const REST_PER_WORK = 10; // a question that took a second is not repeated for ten
const slots = new Map();
let listener;

export function onAnswer(callback) {
  listener = callback;
}

/**
 * Gives `{data, error}`. It is fetched again when `url` changes, or after a rest when `version` does.
 * `read` is also given the last answer from that `url`, so that it can add to it.
 */
export function ask(name, url, version, restMs, { isScan = false, read = get } = {}) {
  if (!slots.has(name)) slots.set(name, { loaded: {}, answeredMs: 0, tookMs: 0 });
  const slot = slots.get(name);
  slot.oldSinceMs = slot.loaded.version === version ? null : (slot.oldSinceMs ?? performance.now());
  return Object.assign(slot, { url, version, restMs, isScan, read, isWanted: true });
}

export function settle() {
  for (const [name, slot] of slots) {
    if (slot.flight && (!slot.isWanted || slot.flight.url !== slot.url)) abort(slot);
    if (!slot.isWanted) slots.delete(name);
    slot.isWanted = false;
  }
  const all = [...slots.values()];
  for (const slot of all.filter(isDue).sort((a, b) => a.answeredMs - b.answeredMs)) {
    const flying = all.filter((each) => each.flight);
    const mayScan = !document.hidden && flying.filter((each) => each.isScan).length < MOST_SCANS_IN_FLIGHT;
    if (flying.length < MOST_IN_FLIGHT && (mayScan || !slot.isScan)) load(slot);
  }
}

function abort(slot) {
  slot.flight.controller.abort();
  slot.flight = null;
}

// A hidden tab leaves its connections, and its share of the API's workers, to the one that is looked at.
document.addEventListener("visibilitychange", () => {
  if (document.hidden) [...slots.values()].filter((slot) => slot.flight && slot.isScan).forEach(abort);
  else listener();
});

/** Ends its rest. */
export function refresh(slot) {
  slot.answeredMs = -Infinity;
  listener();
}

export const isBehind = (slot) => slot.oldSinceMs != null && performance.now() - slot.oldSinceMs > slot.restMs + BEHIND_AFTER_MS;
export const isLoading = () => [...slots.values()].some(isOutrun);
export const isOutrun = (slot) => slot.loaded.url !== slot.url;
export const failedRefresh = () => [...slots.values()].find((slot) => slot.data && slot.error)?.error;

function isDue(slot) {
  if (slot.flight || isOutrun(slot)) return !slot.flight;
  const isOld = slot.loaded.version !== slot.version || slot.error?.mayPass;
  return isOld && performance.now() >= slot.answeredMs + Math.max(slot.restMs, REST_PER_WORK * slot.tookMs);
}

async function load(slot) {
  const { url, version } = slot;
  const controller = new AbortController();
  const startMs = performance.now();
  slot.flight = { url, controller };
  const { data, error } = await slot.read(url, controller.signal, isOutrun(slot) ? undefined : slot.data).then(
    (answer) => ({ data: answer }),
    (failure) => ({ error: failure, data: failure.mayPass && !isOutrun(slot) ? slot.data : undefined }),
  );
  if (controller.signal.aborted) return;
  const answeredMs = performance.now();
  // A first answer may be slow only because the server had to warm up.
  const tookMs = error || isOutrun(slot) ? 0 : answeredMs - startMs;
  Object.assign(slot, { data, error, answeredMs, tookMs, loaded: { url, version }, flight: null, oldSinceMs: null });
  listener();
}
