// The executors that send heartbeats, and the work that waits for one that is not heard.
import { count } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { duration } from "../core/times.js";
import { answered, card, empty, heading, muted, pill, table } from "../parts/blocks.js";
import { pageOf, pager } from "../parts/controls.js";
import { nodeLink, workloadLink } from "../parts/links.js";

const PAGE_SIZE = 50;
const STATES = ["given_up", "silent", "up", "off"]; // those that need attention first

export function executorsPage(context) {
  const title = heading("Executors", "What runs the admitted work, and when each was last heard.");
  if (context.at) return [title, h("section", { class: "card" }, empty("Heartbeats are not in the ledger", "Go back to now to see the executors."))];
  const query = context.ask("executors", {}, context.byTheClock);
  return [
    title,
    query.data?.unserved.length > 0 && card("Work whose executor is not heard", null, unservedTable(context, query.data.unserved)),
    h("section", { class: "card" }, answered(query, ({ items }) => executorTable(context, items))),
  ];
}

function executorTable(context, executors) {
  if (!executors.length) return empty("No executor is heard", "Start one with ", h("code", {}, "fairlog executor"), ". The Kubernetes bridge sends no heartbeats.");
  const columns = [
    ["Executor", ({ kind, name }) => (kind === "node" ? [nodeLink(context, name), h("small", { class: "muted" }, " node")] : h("b", {}, name))],
    ["State", ({ state }) => pill(state)],
    ["Host", ({ host, address }) => [h("bdi", {}, host), address && muted(` ${address}`)], "wide"],
    ["Pods", ({ pods }) => pods != null && count(pods), "number"],
    ["Last heard", ({ silent_s: silentS }) => (silentS == null ? muted("not known") : `${duration(1000 * silentS)} ago`), "number"],
  ];
  const page = pageOf(context, executors.toSorted((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state)), PAGE_SIZE);
  return [table(columns, page.items, ({ kind, name }) => `${kind} ${name}`), pager(context, page)];
}

function unservedTable(context, unserved) {
  const columns = [
    ["Needs", ({ executor, node }) => (node ? ["the executor of node ", nodeLink(context, node)] : `executor ${executor}`)],
    ["Such as", ({ example }) => workloadLink(context, example)],
    ["Workloads", ({ workloads }) => count(workloads), "number"],
  ];
  return table(columns, unserved, ({ executor, node }) => `${executor} ${node}`);
}
