import { amount, count, percent, resourcesText, sum } from "../core/amounts.js";
import { h, memo } from "../core/dom.js";
import { bar } from "../parts/bars.js";
import { answered, card, empty, heading, pill, table, tile } from "../parts/blocks.js";
import { capacityOf, nodeResources, taken } from "../parts/capacity.js";
import { choiceFilter, filters, textFilter } from "../parts/controls.js";
import { heatMap, isClosed, isKept } from "../parts/heat-map.js";
import { listed, nodeLink, queueLink, userLink, workloadLink } from "../parts/links.js";

const MOST_RESOURCES = 3;
const keptFleet = memo();

export function nodesPage(context) {
  const query = context.ask("nodes");
  const reservations = context.ask("reservations");
  return [
    heading("Nodes", "How full each machine is, and which are kept for work that waits."),
    answered(query, ({ items }) => items.length
      ? keptFleet([items, context.here({})], () => fleet(context, items))
      : h("section", { class: "card" }, noNodes())),
    card("Reservations", null, answered(reservations, ({ items }) => reservationTable(context, items))),
  ];
}

const noNodes = () => empty("This pool has no nodes", "It admits work on quota alone. To place pods too, send ",
  h("code", {}, "pool.set"), " with ", h("code", {}, "nodes: true"), ", and a ", h("code", {}, "node.set"), " for each machine.");

function matches(node, text) {
  const names = [node.name, ...Object.entries(node.labels ?? {}).map((pair) => pair.join("="))];
  return names.some((name) => name.toLowerCase().includes(text));
}

function fleet(context, all) {
  const text = context.route.q?.trim().toLowerCase();
  const nodes = text ? all.filter((node) => matches(node, text)) : all;
  const resources = nodeResources(all);
  const resource = context.route.resource ?? resources[0] ?? "cpu";
  const use = ([name, whole]) => {
    const used = sum(nodes, (node) => taken(node, name));
    return tile(`${name} taken`, percent(used / whole), [bar([["used", used]], whole), `${amount(used, name)} of ${amount(whole, name)}`]);
  };
  return h("div", { class: "stack" },
    h("div", { class: "tiles" },
      tile("Nodes", count(nodes.length), `${count(nodes.filter(isKept).length)} reserved, ${count(nodes.filter(isClosed).length)} cordoned`),
      [...capacityOf(nodes)].filter(([, whole]) => whole).slice(0, MOST_RESOURCES).map(use)),
    h("section", { class: "card" },
      filters(
        textFilter(context, "q", "Name or label contains", "any"),
        choiceFilter(context, "resource", "Colour by", resources, resource)),
      nodes.length ? heatMap(context, nodes, resource) : empty("No node matches", "A label is written key=value.")));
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
