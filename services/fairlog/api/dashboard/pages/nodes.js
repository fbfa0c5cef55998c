import { amount, count, held, percent, resourcesText, sum } from "../core/amounts.js";
import { h, memo } from "../core/dom.js";
import { bar, meter } from "../parts/bars.js";
import { answered, capital, card, empty, heading, pill, table, tile } from "../parts/blocks.js";
import { capacityOf, nodeResources, taken } from "../parts/capacity.js";
import { choiceFilter, filters, pageOf, pager, textFilter } from "../parts/controls.js";
import { heatMap, marks } from "../parts/heat-map.js";
import { listed, nodeLink, queueLink, userLink, workloadLink } from "../parts/links.js";

const MOST_RESOURCES = 3;
const PAGE_SIZE = 50;
const STATES = ["open", "idle", "reserved", "cordoned", "unschedulable"];
const ORDERS = new Map([
  ["name", ["Name", () => 0]],
  ["free", ["Most free", (node, resource) => -held(node.free, resource)]],
  ["taken", ["Most taken", (node, resource) => -taken(node, resource)]],
  ["workloads", ["Most workloads", (node) => -node.workloads]],
]);
const keptFleet = memo();

export function nodesPage(context) {
  const query = context.ask("nodes");
  const reservations = context.ask("reservations");
  return [
    heading("Nodes", "How full each machine is, and which are kept for work that waits."),
    answered(query, ({ items }) => items.length
      ? keptFleet([items, location.hash], () => fleet(context, items))
      : h("section", { class: "card" }, noNodes())),
    card("Reservations", null, answered(reservations, ({ items }) => reservationTable(context, items))),
  ];
}

const noNodes = () => empty("This pool has no nodes", "It admits work on quota alone. To place pods too, send ",
  h("code", {}, "pool.set"), " with ", h("code", {}, "nodes: true"), ", and a ", h("code", {}, "node.set"), " for each machine.");

const namesOf = (node) => [node.name, ...Object.entries(node.labels ?? {}).map((pair) => pair.join("="))].map((name) => name.toLowerCase());

/** Every word must match. A whole label means itself alone, so that `rack=r1` does not bring `rack=r10`. */
function matching(nodes, text = "") {
  return text.toLowerCase().split(" ").filter(Boolean).reduce((found, word) => {
    const having = (isMatch) => found.filter((node) => namesOf(node).some(isMatch));
    const exactly = word.includes("=") ? having((name) => name === word) : [];
    return exactly.length ? exactly : having((name) => name.includes(word));
  }, nodes);
}

const statesOf = (node) => [...marks(node), node.schedulable && !node.cordoned && "open", !node.workloads && "idle"];

function fleet(context, all) {
  const { state, show = "map" } = context.route;
  const resources = nodeResources(all);
  const resource = context.route.resource ?? resources[0] ?? "cpu";
  const [, rank] = ORDERS.get(context.route.sort) ?? ORDERS.get("name");
  const nodes = matching(all, context.route.q)
    .filter((node) => !state || statesOf(node).includes(state))
    .sort((a, b) => rank(a, resource) - rank(b, resource));
  const marked = (mark) => `${count(nodes.filter((node) => marks(node).includes(mark)).length)} ${mark}`;
  const use = ([name, whole]) => {
    const used = sum(nodes, (node) => taken(node, name));
    return tile(`${name} taken`, percent(used / whole), [bar([["used", used]], whole), `${amount(used, name)} of ${amount(whole, name)}`]);
  };
  return h("div", { class: "stack" },
    h("div", { class: "tiles" },
      tile("Nodes", count(nodes.length), ["reserved", "cordoned", "unschedulable"].map(marked).join(", ")),
      [...capacityOf(nodes)].filter(([, whole]) => whole).slice(0, MOST_RESOURCES).map(use)),
    h("section", { class: "card" },
      filters(
        textFilter(context, "q", "Name or label contains", "any"),
        choiceFilter(context, "state", "State", [["", "Any state"], ...STATES.map((name) => [name, capital(name)])]),
        choiceFilter(context, "show", "Show as", [["map", "Map"], ["list", "List"]], show),
        choiceFilter(context, "sort", "Sort by", [...ORDERS].map(([name, [title]]) => [name, title]), context.route.sort ?? "name"),
        choiceFilter(context, "resource", "Resource", resources, resource)),
      nodes.length ? (show === "list" ? nodeList : heatMap)(context, nodes, resource) : empty("No node matches", "A label is written key=value.")));
}

function nodeList(context, nodes, resource) {
  const use = (node) => {
    const [used, whole] = [taken(node, resource), held(node.capacity, resource)];
    return meter(resource, `${amount(used, resource)} of ${amount(whole, resource)}`, bar([["used", used]], whole));
  };
  const columns = [
    ["Node", (node) => nodeLink(context, node.name)],
    ["State", (node) => marks(node).map(pill)],
    ["Taken", use, "tree-bars"],
    ["Workloads", (node) => count(node.workloads), "number wide"],
  ];
  const page = pageOf(context, nodes, PAGE_SIZE);
  return [table(columns, page.items, (node) => node.name), pager(context, page)];
}

function reservationTable(context, reservations) {
  if (!reservations.length) return empty("Nothing is reserved", "Room is kept for work that has waited long, or that has preempted others.");
  const columns = [
    ["For", (each) => workloadLink(context, each.workload)],
    ["Kind", (each) => pill(each.kind)],
    ["Queue", (each) => queueLink(context, each.cluster_queue), "wide"],
    ["User", (each) => userLink(context, each.user), "wide"],
    ["Requests", (each) => resourcesText(each.requests), "wide"],
    ["Nodes", (each) => listed(each.nodes, (name) => nodeLink(context, name))],
  ];
  return table(columns, reservations, (each) => each.workload);
}
