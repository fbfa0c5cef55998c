// The pages by their name in the address. A page is a `section` of its `tab`, unless it shows `oneOf` another's rows.
import { approvalsPage } from "./approvals.js";
import { budgetPage } from "./budget.js";
import { budgetsPage } from "./budgets.js";
import { calendarPage } from "./calendar.js";
import { changesPage } from "./changes.js";
import { executorsPage } from "./executors.js";
import { nodePage } from "./node.js";
import { nodesPage } from "./nodes.js";
import { overviewPage } from "./overview.js";
import { peoplePage } from "./people.js";
import { queuePage } from "./queue.js";
import { queuesPage } from "./queues.js";
import { racksPage } from "./racks.js";
import { sharesPage } from "./shares.js";
import { usagePage } from "./usage.js";
import { workloadPage } from "./workload.js";
import { workloadsPage } from "./workloads.js";

export const PAGES = new Map([
  ["", { title: "Overview", tab: "", draw: overviewPage }],
  ["workloads", { title: "Workloads", section: "All work", tab: "workloads", draw: workloadsPage }],
  ["workload", { title: "Workload", tab: "workloads", draw: workloadPage, oneOf: "workloads" }],
  ["approvals", { title: "Approvals", tab: "workloads", draw: approvalsPage }],
  ["queues", { title: "Queues", tab: "queues", draw: queuesPage }],
  ["queue", { title: "Queue", tab: "queues", draw: queuePage, oneOf: "queues" }],
  ["nodes", { title: "Nodes", section: "Machines", tab: "nodes", draw: nodesPage }],
  ["node", { title: "Node", tab: "nodes", draw: nodePage, oneOf: "nodes" }],
  ["racks", { title: "Racks", tab: "nodes", draw: racksPage }],
  ["calendar", { title: "Calendar", tab: "nodes", draw: calendarPage }],
  ["executors", { title: "Executors", tab: "nodes", draw: executorsPage }],
  ["people", { title: "People", tab: "people", draw: peoplePage }],
  ["usage", { title: "Usage", section: "Over time", tab: "usage", draw: usagePage }],
  ["budgets", { title: "Budgets", tab: "usage", draw: budgetsPage }],
  ["budget", { title: "Budget", tab: "usage", draw: budgetPage, oneOf: "budgets" }],
  ["shares", { title: "Recent usage", tab: "usage", draw: sharesPage }],
  ["changes", { title: "Changes", tab: "changes", draw: changesPage }],
]);

export function pageAt({ page: name, name: named }) {
  const page = PAGES.get(name);
  return page?.oneOf && !named ? PAGES.get(page.oneOf) : page;
}
