// An action on its way: it is tried on a copy of the pool, shown, and sent only when the reader confirms it.
import { get, poolPath, post, withQuery } from "./api.js";
import { TYPING_PAUSE_MS } from "./route.js";
import { poll } from "./system.js";

/** Besides what `propose` was given, it gains `tried` (the dry run), `error`, `warning`, `isBusy`, `sent` and `entry`. */
export let proposal = null;
let listener;

export function onProposal(callback) {
  listener = callback;
}

/**
 * `title` asks the question, and `verb` is on the button. The reader may edit the event's field `editable`, and
 * their reason goes into its field `reasonField`. `madeAt` is the entry from whose configuration the event was made.
 */
export function propose(context, { event, ...about }) {
  dismiss();
  // With this key, a second try after a lost answer cannot act twice.
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  proposal = { reasonField: "comment", ...about, key, event: { ...event, pool: context.pool.name } };
  work(tryOut);
}

/** Without `fields`, what was typed cannot be used, so there is nothing to try or to send. */
export function amend(fields) {
  Object.assign(proposal, { event: { ...proposal.event, ...fields }, tried: null, warning: null });
  work(async (current, signal) => {
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
    if (fields) await tryOut(current, signal);
  });
}

export function dismiss() {
  if (!proposal) return;
  proposal.controller.abort();
  proposal = null;
  listener();
}

export const rejectionOf = (tried) => tried?.verdicts[0].rejection;

export function confirm(reason) {
  work(async (current, signal) => {
    if (!current.sent) {
      current.warning = await whatHasChanged(current, signal);
      if (current.warning) return;
      current.sent = { ...current.event, [current.reasonField]: reason || null };
    }
    current.entry = await post("v1/events", current.sent, { headers: { "Idempotency-Key": current.key } });
    poll();
  });
}

async function tryOut(current, signal) {
  current.tried = await post("v1/dry-run", current.event, { signal });
}

/** A dry run grows old while it is read. Nobody is evicted whom the reader has not seen, and no newer setting is undone. */
async function whatHasChanged(current, signal) {
  if (current.madeAt && (await isOverwriting(current, signal))) {
    throw new Error("the configuration that this would replace has changed since; close this and choose again");
  }
  const victims = ({ effects }) => effects.filter(({ outcome }) => outcome === "evicted").map(({ workload }) => workload);
  const shown = new Set(victims(current.tried));
  await tryOut(current, signal);
  const isWorse = rejectionOf(current.tried) || victims(current.tried).some((workload) => !shown.has(workload));
  return isWorse && "The pool has changed, and so has the outcome. Nothing was sent.";
}

async function isOverwriting({ event, madeAt }, signal) {
  const identity = (each) => JSON.stringify([each.type, each.namespace ?? "default", each.name ?? [each.cluster_queue, each.cohort]]);
  const replaced = new Set(event.events.filter(({ type }) => type.endsWith(".set")).map(identity));
  const specs = async (at) => {
    const { items } = await get(withQuery(poolPath(event.pool, "config"), { at }), signal);
    return JSON.stringify(items.filter((each) => replaced.has(identity(each))));
  };
  return replaced.size > 0 && (await specs(madeAt)) !== (await specs(null));
}

async function work(step) {
  const current = proposal;
  current.controller?.abort();
  const { signal } = (current.controller = new AbortController());
  Object.assign(current, { isBusy: true, error: null });
  listener();
  const error = await step(current, signal).catch((failure) => failure);
  if (signal.aborted) return;
  Object.assign(current, { isBusy: false, error });
  listener();
}
