// The pages by their name in the address. `tab` is the page whose tab is marked.
import { changesPage } from "./changes.js";
import { nodePage } from "./node.js";
import { nodesPage } from "./nodes.js";
import { overviewPage } from "./overview.js";
import { peoplePage } from "./people.js";
import { queuePage } from "./queue.js";
import { queuesPage } from "./queues.js";
import { usagePage } from "./usage.js";
import { workloadPage } from "./workload.js";
import { workloadsPage } from "./workloads.js";

export const PAGES = new Map([
  ["", { title: "Overview", tab: "", draw: overviewPage }],
  ["workloads", { title: "Workloads", tab: "workloads", draw: workloadsPage }],
  ["workload", { title: "Workload", tab: "workloads", draw: named(workloadPage, workloadsPage) }],
  ["queues", { title: "Queues", tab: "queues", draw: queuesPage }],
  ["queue", { title: "Queue", tab: "queues", draw: named(queuePage, queuesPage) }],
  ["nodes", { title: "Nodes", tab: "nodes", draw: nodesPage }],
  ["node", { title: "Node", tab: "nodes", draw: named(nodePage, nodesPage) }],
  ["people", { title: "People", tab: "people", draw: peoplePage }],
  ["usage", { title: "Usage", tab: "usage", draw: usagePage }],
  ["changes", { title: "Changes", tab: "changes", draw: changesPage }],
]);

function named(one, all) {
  return (context) => (context.route.name ? one : all)(context);
}
