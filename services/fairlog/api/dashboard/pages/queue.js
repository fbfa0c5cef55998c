// One cohort or ClusterQueue.
import { amount, count, number, resourcesText } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { answered, card, chips, empty, facts, heading, more } from "../parts/blocks.js";
import { askCapacity } from "../parts/capacity.js";
import { queueLink, workloadKey } from "../parts/links.js";
import { queueTree, treeRows } from "../parts/queue-tree.js";
import { story } from "../parts/story.js";
import { workloadTable } from "../parts/workload-table.js";

const MOST_IN_LINE = 10;
const MOST_QUEUES = 100;

export function queuePage(context) {
  const { name, kind = "cluster_queue" } = context.route;
  return [
    heading(h("bdi", {}, name), kind === "cohort" ? "Cohort" : "ClusterQueue"),
    answered(context.ask("queues"), ({ items }) => {
      const queue = items.find((each) => each.kind === kind && each.name === name);
      return queue?.quotas ? sections(context, queue, items) : empty("There is no such queue at this moment");
    }),
    card("Changes", null, story(context, { kind: "queue", name, changes: true })),
  ];
}

function sections(context, queue, queues) {
  const rows = treeRows(queues, [queue]);
  return h("div", { class: "with-side" },
    h("div", { class: "stack" },
      card("Quota", rows.length > MOST_QUEUES && more(context.link("queues"), `The first ${MOST_QUEUES}; see all queues`),
        queueTree(context, rows.slice(0, MOST_QUEUES), { capacity: askCapacity(context) })),
      queue.kind === "cluster_queue" && line(context, queue.name)),
    card("Settings", null, settings(context, queue, queues)));
}

function line(context, name) {
  return card("First in line", more(context.link("workloads", { queue: name }), "All its workloads"),
    answered(context.ask("workloads", { line: name, limit: MOST_IN_LINE }), ({ items }) =>
      items.length ? workloadTable(context, items) : empty("Nothing is in line")));
}

function settings(context, queue, queues) {
  const limits = (field) => queue.quotas.filter((quota) => quota[field] != null).map((quota) =>
    h("div", {}, `${amount(number(quota[field]), quota.resource)} ${quota.resource} of ${quota.flavor}`));
  const ways = queue.kind === "cohort" ? [] : queues.filter((each) => each.cluster_queue === queue.name);
  return facts([
    ["Cohort", queueLink(context, queue.parent, "cohort")],
    ["Strategy", queue.strategy],
    ["Weight", count(number(queue.weight))],
    ["Fair share", queue.share],
    ["Borrowing limit", limits("borrowing_limit")],
    ["Lending limit", limits("lending_limit")],
    ["Max", resourcesText(queue.max)],
    ["Max workloads", queue.max_workloads],
    ["Made by", queue.created_by_rule && "a placement rule"],
    ["LocalQueues", chips(ways.map((each) => workloadKey(each) + (each.inactive ? ` (${each.inactive})` : "")))],
  ]);
}
