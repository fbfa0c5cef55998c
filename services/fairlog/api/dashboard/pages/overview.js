// The front page: how full the pool is, the reader's work or else the longest waits, and who has what.
import { amount, count, counted, inOrder, number, percent, resourcesText, sum } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { go } from "../core/route.js";
import { system } from "../core/system.js";
import { bar } from "../parts/bars.js";
import { answered, card, empty, heading, loading, more, pill, sentence, tile } from "../parts/blocks.js";
import { askCapacity } from "../parts/capacity.js";
import { columnChart } from "../parts/column-chart.js";
import { workloadKey, workloadLink } from "../parts/links.js";
import { noQueues, queueTree, resourcesOf, rootsOf, treeRows } from "../parts/queue-tree.js";
import { askUsage, seriesOf } from "../parts/usage-series.js";
import { ageOf } from "../parts/workload-table.js";

const HOLDING = "running,admitted,evicting";
const MOST_WORKLOADS = 6;
const MOST_QUEUES = 10;
const MOST_RESOURCES = 3;
const MOST_ENTRIES_TO_CHART = 20_000; // usage reads the whole ledger, which a front page must not cost a large pool

export function overviewPage(context) {
  const queues = context.ask("queues");
  const waiting = context.ask("workloads", { state: "waiting", limit: 1 }, { slot: "waiting" });
  const running = context.ask("workloads", { state: HOLDING, limit: 1 }, { slot: "running" });
  const capacity = askCapacity(context);
  const all = queues.data?.items ?? [];
  const resources = inOrder([...resourcesOf(all), ...capacity.keys()]).slice(0, MOST_RESOURCES);
  const total = ({ data }) => (data ? count(data.total) : "–");
  const busyQueues = (kind) => counted(all.filter((each) => each.kind === "cluster_queue" && each.workloads[kind]).length, "queue");
  return [
    heading(["Pool ", h("bdi", {}, context.pool.name)], null, search(context)),
    h("div", { class: "tiles" },
      tile("Running", total(running), `in ${busyQueues("admitted")}`, context.link("workloads", { state: HOLDING })),
      tile("Waiting", total(waiting), `in ${busyQueues("waiting")}`, context.link("workloads", { state: "waiting" })),
      resources.map((resource) => resourceTile(rootsOf(all), resource, capacity))),
    h("div", { class: "halves" },
      workCard(context),
      card("Queues", more(context.link("queues"), "All queues"), answered(queues, () => tree(context, all, resources[0], capacity)))),
    resources.length > 0 && context.pool.seq <= MOST_ENTRIES_TO_CHART && usageCard(context, resources[0]),
  ];
}

function search(context) {
  const onsubmit = (event) => {
    event.preventDefault();
    go(context.link("workloads", { q: event.target.elements.q.value || null }));
  };
  return h("form", { class: "search", role: "search", onsubmit },
    h("input", { type: "search", name: "q", placeholder: "Find a workload by name", "aria-label": "Find a workload by name", autocapitalize: "none" }),
    h("button", { class: "primary" }, "Find"));
}

function resourceTile(roots, resource, capacity) {
  const quotas = roots.flatMap((root) => root.quotas).filter((quota) => quota.resource === resource);
  const used = sum(quotas, (quota) => number(quota.used));
  const whole = capacity.get(resource) || sum(quotas, (quota) => number(quota.nominal));
  if (!whole) return tile(`${resource} in use`, amount(used, resource), "with no quota");
  const figures = `${amount(used, resource)} of ${amount(whole, resource)}${capacity.get(resource) ? "" : " in all quotas"}`;
  return tile(`${resource} in use`, percent(used / whole), [bar([["used", used]], whole), figures]);
}

function tree(context, queues, resource, capacity) {
  const rows = treeRows(queues);
  if (!rows.length) return noQueues();
  // Of a large tree, the upper levels say more than the first branch.
  const upper = new Set(rows.toSorted((a, b) => a.depth - b.depth).slice(0, MOST_QUEUES));
  return [
    queueTree(context, rows.filter((row) => upper.has(row)), { resource: rows.length > 2 ? resource : null, capacity, isBrief: true }),
    rows.length > upper.size && h("p", { class: "muted" }, `and ${counted(rows.length - upper.size, "more queue")}`),
  ];
}

/** The reader's own live work, or else everyone's longest waits. */
function workCard(context) {
  const { user } = system.me;
  const own = user && context.ask("workloads", { state: "live", user, limit: MOST_WORKLOADS }, { slot: "own" });
  if (own && !own.data && !own.error) return h("section", { class: "card" }, loading());
  const isOwn = own?.data?.total > 0;
  const waits = context.ask("waits", { user: isOwn ? user : null, limit: MOST_WORKLOADS }, { slot: isOwn });
  if (!isOwn) {
    return card("Longest waits", more(context.link("workloads", { state: "waiting" }), "All that wait"), answered(waits, ({ items }) => items.length
      ? h("ul", { class: "waiting-list" }, items.map((wait) => waitItem(context, wait)))
      : empty("Nothing is waiting", "Work that cannot start appears here, with the reason.")));
  }
  const others = own.data.items.filter(({ state }) => state !== "waiting");
  return card("Your work", more(context.link("workloads", { user }), `All yours, ${count(own.data.total)} live`), answered(waits, ({ items }) =>
    h("ul", { class: "waiting-list" },
      items.map((wait) => waitItem(context, wait)),
      others.map((each) => workItem(context, workloadKey(each), each, each.state)))));
}

const waitItem = (context, wait) => workItem(context, wait.workload, wait, "waiting", sentence(wait.reason.message));

function workItem(context, key, workload, state, reason) {
  const about = [workload.user !== system.me.user && workload.user, resourcesText(workload.requests), ageOf(context, workload)];
  return h("li", { key: `${state} ${key}` },
    h("div", {}, h("span", {}, workloadLink(context, key), " ", pill(state)), h("small", { class: "muted" }, about.filter(Boolean).join(" · "))),
    reason && h("p", {}, reason));
}

function usageCard(context, resource) {
  const { query, every } = askUsage(context, "queue");
  return card(`${resource} held, by queue`, more(context.link("usage"), "All usage"), answered(query, (usage) => {
    const chart = seriesOf(usage, "queue", resource, every);
    return chart.series.length ? columnChart(chart, resource) : empty("No usage yet", "The chart begins when work is admitted.");
  }));
}
