// Why a workload waits, and what would start it.
import { amount, count, number, resourcesText } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { when } from "../core/times.js";
import { remedyAction } from "./actions.js";
import { bar, meter } from "./bars.js";
import { code, muted, pill, sentence, table } from "./blocks.js";
import { listed, queueLink, userLink, workloadLink } from "./links.js";

export function outlook({ outlook: kind, estimated_start: start }) {
  if (kind === "never") return h("p", { class: "bad" }, "Waiting will not help: it cannot start until something is changed.");
  return start && h("p", {}, "It would start at ", when(start), muted(", if nothing new arrives and all work runs to its time limit."));
}

/** A flavor that has none of what is needed, not even in use, says least. */
function withUselessFlavorsLast(reasons) {
  const useless = reasons.filter(({ code, free, holders }) => code === "quota" && number(free) === 0 && !holders).map(({ flavor }) => flavor);
  const isUseless = ({ flavor }) => useless.includes(flavor);
  return reasons.some((each) => each.flavor && !isUseless(each)) ? reasons.toSorted((a, b) => isUseless(a) - isUseless(b)) : reasons;
}

export function reasonList(context, reasons) {
  return h("ol", { class: "points" }, withUselessFlavorsLast(reasons).map((reason) => h("li", {},
    h("p", {}, sentence(reason.message), " ", reason.permanent && pill("permanent")),
    shortage(reason),
    reason.workloads && h("p", {}, listed(reason.workloads, (key) => workloadLink(context, key))),
    reason.holders && holders(context, reason))));
}

function shortage({ need, free, resource }) {
  if (need == null || free == null || !resource) return null;
  const [needed, there] = [number(need), Math.max(0, number(free))];
  const figures = `${amount(there, resource)} free of the ${amount(needed, resource)} that it needs`;
  return meter(resource, figures, bar([["used", there], ["short", needed - there]], needed));
}

function holders(context, reason) {
  const columns = [
    ["Held by", (holder) => workloadLink(context, holder.workload)],
    ["User", (holder) => userLink(context, holder.user), "wide"],
    ["Queue", (holder) => queueLink(context, holder.cluster_queue)],
    ["State", (holder) => pill(holder.state), "wide"],
    ["Holds", (holder) => resourcesText(holder.holds)],
    ["Until", (holder) => when(holder.until) ?? muted("no limit"), "wide"],
  ];
  const others = reason.count - reason.holders.length;
  return [table(columns, reason.holders, (holder) => holder.workload), others > 0 && h("p", { class: "muted" }, `and ${count(others)} more`)];
}

export function remedyList(context, { remedies, seq }) {
  const link = (key) => workloadLink(context, key);
  return h("ol", { class: "points remedies" }, remedies.map((remedy) => h("li", { key: remedy.summary },
    h("p", {}, sentence(remedy.summary)),
    remedy.evicts && h("p", { class: "muted" }, "It evicts ", listed(remedy.evicts, link), "."),
    remedy.also_starts && h("p", { class: "muted" }, "It also starts ", listed(remedy.also_starts, link), "."),
    remedyAction(context, remedy, seq),
    h("details", {}, h("summary", {}, "The event that does it"),
      code(JSON.stringify({ ...remedy.event, pool: context.pool.name }))))));
}
