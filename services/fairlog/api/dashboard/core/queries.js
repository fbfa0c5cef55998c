// The answers that the page on screen needs. A drawing asks for them by name, and `settle` then fetches what is
// missing or old, and drops what nobody asked for. An old answer stays on screen until the new one is there.
import { get } from "./api.js";

const MOST_IN_FLIGHT = 4; // browsers allow six, and the poll must not wait behind slow answers
const REST_PER_WORK = 10; // a question that took a second is not repeated for ten
const slots = new Map();
let listener;

export function onAnswer(callback) {
  listener = callback;
}

/** Gives `{data, error}`. It is fetched again when `url` changes, or after a rest when `version` does. */
export function ask(name, url, version, restMs) {
  if (!slots.has(name)) slots.set(name, { loaded: {}, answeredMs: 0, tookMs: 0 });
  return Object.assign(slots.get(name), { url, version, restMs, isWanted: true });
}

export function settle() {
  for (const [name, slot] of slots) {
    if (slot.flight && (!slot.isWanted || slot.flight.url !== slot.url)) {
      slot.flight.controller.abort();
      slot.flight = null;
    }
    if (!slot.isWanted) slots.delete(name);
    slot.isWanted = false;
  }
  const all = [...slots.values()];
  const room = MOST_IN_FLIGHT - all.filter((slot) => slot.flight).length;
  all.filter(isDue).sort((a, b) => a.answeredMs - b.answeredMs).slice(0, room).forEach(load);
}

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
  const { data, error } = await get(url, controller.signal).then(
    (answer) => ({ data: answer }),
    (failure) => ({ error: failure, data: failure.mayPass && !isOutrun(slot) ? slot.data : undefined }),
  );
  if (controller.signal.aborted) return;
  const answeredMs = performance.now();
  // A first answer may be slow only because the server had to warm up.
  const tookMs = error || isOutrun(slot) ? 0 : answeredMs - startMs;
  Object.assign(slot, { data, error, answeredMs, tookMs, loaded: { url, version }, flight: null });
  listener();
}
