// Cohorts and ClusterQueues as a tree of bars.
import { amount, count, held, inOrder, largest, number, resourcesText, sum } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { bar, legend, meter } from "./bars.js";
import { empty, muted, table } from "./blocks.js";
import { queueLink } from "./links.js";

export const isTreeQueue = (queue) => queue.kind !== "local_queue";
export const resourcesOf = (queues) => inOrder(queues.flatMap(({ quotas = [] }) => quotas.map((quota) => quota.resource)));

export function rootsOf(queues) {
  const cohorts = new Set(queues.filter(({ kind }) => kind === "cohort").map(({ name }) => name));
  return queues.filter((queue) => isTreeQueue(queue) && !cohorts.has(queue.parent));
}

/** Each queue with its `depth`, parents first. */
export function treeRows(queues, roots = rootsOf(queues)) {
  const children = Map.groupBy(queues.filter(isTreeQueue), (queue) => queue.parent);
  const walk = (queue, depth) => [
    { ...queue, depth },
    ...(queue.kind === "cohort" ? (children.get(queue.name) ?? []) : []).flatMap((child) => walk(child, depth + 1)),
  ];
  return roots.flatMap((root) => walk(root, 0));
}

export const noQueues = () => empty("No queues yet",
  "Describe them in a file and send it with ", h("code", {}, "fairlog apply cluster.yaml"), ".");

/** `capacity` maps resources to what the nodes hold. It is the scale of a queue that has no guarantee. `isBrief` sums the flavors. */
export function queueTree(context, rows, { resource, capacity, isBrief }) {
  const mostWaiting = largest(rows, (queue) => queue.workloads.waiting);
  const columns = [
    ["Queue", (queue) => nameCell(context, queue), "tree-name"],
    ["Used of guaranteed", (queue) => quotaMeters(isBrief ? withFlavorsSummed(queue) : queue, resource, capacity), "tree-bars"],
    ["Running", ({ workloads }) => count(workloads.admitted + workloads.evicting), "number wide"],
    ["Waiting", (queue) => waitingCell(queue, mostWaiting), "tree-waiting"],
  ];
  return [
    table(columns, rows, (queue) => `${queue.kind} ${queue.name}`),
    legend([["used", "Used"], ["borrowed", "Borrowed"], ["lent", "Lent"], ["mark", "Guaranteed"], ["waiting", "Waiting"]]),
  ];
}

function nameCell(context, queue) {
  return h("div", { class: `branch ${queue.kind}${queue.depth ? " child" : ""}`, style: { "--depth": queue.depth } },
    queueLink(context, queue.name, queue.kind),
    queue.kind === "cohort" && h("small", { class: "muted wide" }, " cohort"),
    queue.inactive && h("small", { class: "bad block" }, `Inactive: ${queue.inactive}`));
}

function waitingCell({ workloads }, mostWaiting) {
  return h("div", { class: "counted" }, count(workloads.waiting), bar([["waiting", workloads.waiting]], mostWaiting));
}

function withFlavorsSummed(queue) {
  const total = (quotas) => Object.fromEntries(["used", "nominal", "borrowed", "lent"].map((field) => [field, sum(quotas, (each) => number(each[field]))]));
  const summed = ([resource, quotas]) => (quotas.length > 1 ? { resource, flavor: `${quotas.length} flavors`, ...total(quotas) } : quotas[0]);
  return { ...queue, quotas: [...Map.groupBy(queue.quotas, (quota) => quota.resource)].map(summed) };
}

/** A quota of nothing, of which nothing is used, is left out if the resource has another. */
function telling(quotas) {
  const some = quotas.filter((quota) => number(quota.nominal) || number(quota.used));
  return some.length ? some : quotas;
}

function quotaMeters(queue, only, capacity) {
  const quotas = (only ? [only] : resourcesOf([queue])).flatMap((name) => telling(queue.quotas.filter(({ resource }) => resource === name)));
  if (quotas.length) return quotas.map((quota) => quotaMeter(quota, held(queue.max, quota.resource), capacity));
  const used = (name) => sum(queue.quotas.filter(({ resource }) => resource === name), (quota) => number(quota.used));
  const others = resourcesText(Object.fromEntries(resourcesOf([queue]).map((name) => [name, used(name)])));
  return muted(others ? `Holds ${others}, and no ${only}` : "Holds nothing");
}

function quotaMeter(quota, cap, capacity) {
  const text = (value) => amount(value, quota.resource);
  const [used, nominal, lent] = [quota.used, quota.nominal, quota.lent].map((each) => number(each));
  const isUnmetered = !quota.flavor && !nominal;
  const borrowed = isUnmetered ? 0 : Math.min(used, number(quota.borrowed));
  const scale = Math.max(used + lent, isUnmetered ? cap || (capacity?.get(quota.resource) ?? 0) : nominal);
  const figures = [
    borrowed > 0 && h("span", { class: "borrowed-text" }, `${text(borrowed)} borrowed`),
    lent > 0 && muted(`${text(lent)} lent`),
    isUnmetered && muted("no guarantee"),
    cap > 0 && muted(`max ${text(cap)}`),
    h("span", {}, h("b", {}, text(used)), !isUnmetered && ` of ${text(nominal)}`),
  ];
  const parts = [["used", used - borrowed], ["borrowed", borrowed], ["lent", lent]];
  return meter([quota.resource, quota.flavor && ` · ${quota.flavor}`].filter(Boolean), figures, bar(parts, scale, nominal));
}
