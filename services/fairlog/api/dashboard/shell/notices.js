// Says so whenever the page is not the present.
import { count, counted } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { failedRefresh } from "../core/queries.js";
import { system } from "../core/system.js";
import { fullTime } from "../core/times.js";
import { sentence } from "../parts/blocks.js";

const FAR_BEHIND_RECORDS = 1000; // a busy pool is always a few behind

export function staleness() {
  const { error, heardMs, view } = system;
  if (error) return `${sentence(error.message)} ${heardMs ? `This is as of ${fullTime(heardMs)}. ` : ""}Trying again.`;
  if (view.silent_s) return "No projector is keeping the view up to date. Run `fairlog projector`.";
  if (view.rebuilding) return "The view is being rebuilt, and some pools are missing until that is done.";
  if (view.behind >= FAR_BEHIND_RECORDS) return `The view is ${count(view.behind)} ledger records behind.`;
  return failedRefresh() && `Part of the page could not be updated: ${failedRefresh().message}.`;
}

export function notices(context) {
  if (system.needsToken) return null;
  const stale = staleness();
  return [
    context?.at && notice("past", "You are looking at the past.",
      Number.isNaN(context.nowMs) || context.badMoment ? "" : `This is the pool as of ${fullTime(context.nowMs)}.`,
      h("a", { href: context.here({ at: null }) }, "Back to now")),
    system.undecided > 0 && notice("stalled", "What is sent is not being decided.", `A scheduler has yet to take ${counted(system.undecided, "event")}.`),
    stale ? notice("stale", system.pools ? "This data may be stale." : "There is no data to show.", stale)
      : system.problems.length > 0 && notice("stale", "The system needs attention.", system.problems.map(sentence).join(" ")),
  ];
}

function notice(kind, title, text, action) {
  const parts = text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
  return h("div", { class: `notice ${kind}`, key: kind }, h("p", {}, h("strong", {}, title), " ", parts, " ", action));
}
