// The front page: how full the pool is, who waits and why, and who has what.
import { amount, count, counted, inOrder, number, percent, resourcesText, sum } from "../core/amounts.js";
import { COSTLY_REST_MS } from "../core/context.js";
import { h } from "../core/dom.js";
import { go } from "../core/route.js";
import { system } from "../core/system.js";
import { bar } from "../parts/bars.js";
import { answered, card, empty, heading, more, muted, sentence, tile } from "../parts/blocks.js";
import { askCapacity } from "../parts/capacity.js";
import { columnChart } from "../parts/column-chart.js";
import { workloadKey, workloadLink } from "../parts/links.js";
import { noQueues, queueTree, resourcesOf, rootsOf, treeRows } from "../parts/queue-tree.js";
import { askUsage, seriesOf } from "../parts/usage-series.js";
import { ageOf } from "../parts/workload-table.js";

const HOLDING = "running,admitted,evicting";
const MOST_WAITING = 4;
const MOST_QUEUES = 10;
const MOST_RESOURCES = 3;
const MOST_ENTRIES_TO_CHART = 20_000; // usage reads the whole ledger, which a front page must not cost a large pool

export function overviewPage(context) {
  const queues = context.ask("queues");
  const waiting = context.ask("workloads", { state: "waiting", limit: MOST_WAITING }, { slot: "waiting" });
  const { user } = system.me;
  const own = user && context.ask("workloads", { state: "waiting", user, limit: MOST_WAITING }, { slot: "own" }).data?.items;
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
      card("Queues", more(context.link("queues"), "All queues"), answered(queues, () => tree(context, all, resources[0], capacity))),
      card("Why is my job waiting?", more(context.link("workloads", { state: "waiting" }), "All that wait"),
        answered(waiting, ({ items }) => waitingList(context, [...(own || []), ...items])))),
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
    queueTree(context, rows.filter((row) => upper.has(row)), { resource: rows.length > 2 ? resource : null, capacity }),
    rows.length > upper.size && h("p", { class: "muted" }, `and ${counted(rows.length - upper.size, "more queue")}`),
  ];
}

function waitingList(context, workloads) {
  if (!workloads.length) return empty("Nothing is waiting", "Work that cannot start appears here, with the reason.");
  const firstFew = [...new Map(workloads.map((workload) => [workloadKey(workload), workload]))].slice(0, MOST_WAITING);
  return h("ul", { class: "waiting-list" }, firstFew.map(([key, workload]) => {
    const { data } = context.ask("explanation", { workload: key, quick: true }, { slot: key, restMs: COSTLY_REST_MS });
    const about = [workload.user, resourcesText(workload.requests), ageOf(context, workload)].filter(Boolean);
    return h("li", { key },
      h("div", {}, workloadLink(context, key), h("small", { class: "muted" }, about.join(" · "))),
      h("p", {}, data?.reasons ? sentence(data.reasons[0].message) : muted("…")));
  }));
}

function usageCard(context, resource) {
  const { query, every } = askUsage(context, "queue");
  return card(`${resource} held, by queue`, more(context.link("usage"), "All usage"), answered(query, (usage) => {
    const chart = seriesOf(usage, "queue", resource, every);
    return chart.series.length ? columnChart(chart, resource) : empty("No usage yet", "The chart begins when work is admitted.");
  }));
}
