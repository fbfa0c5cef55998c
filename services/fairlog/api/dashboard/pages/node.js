import { amount, count, held, inOrder, resourcesText, sum } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { nodeActions } from "../parts/actions.js";
import { bar, legend, meter } from "../parts/bars.js";
import { answered, card, chips, empty, facts, heading, labelChips, muted, pill, table } from "../parts/blocks.js";
import { taken } from "../parts/capacity.js";
import { marks } from "../parts/heat-map.js";
import { queueLink, userLink, workloadKey, workloadLink } from "../parts/links.js";
import { story } from "../parts/story.js";

const MOST_WORKLOADS = 500;
const PARTS = [
  ["allocated", "used", "Running"],
  ["allocating", "starting", "Admitted"],
  ["preempting", "borrowed", "Being evicted"],
  ["occupied", "lent", "Used by others"],
];

export function nodePage(context) {
  const { name } = context.route;
  const query = context.ask("nodes", { name });
  const node = query.data?.items[0];
  return [
    heading([h("bdi", {}, name), " ", node && marks(node).map(pill)], "Node", node && nodeActions(context, node)),
    answered(query, () => (node ? sections(context, node) : empty("There is no such node at this moment"))),
    node && card("On this node", null, answered(context.ask("workloads", { node: name, limit: MOST_WORKLOADS }), (page) => occupants(context, name, page))),
    query.data && card("History", null, story(context, { kind: "node", name }, JSON.stringify(node ?? null))),
  ];
}

function occupants(context, node, { items, total }) {
  if (!items.length) return empty("Nothing runs here");
  const columns = [
    ["Workload", (each) => workloadLink(context, workloadKey(each))],
    ["State", (each) => pill(each.state), "wide"],
    ["User", (each) => userLink(context, each.user)],
    ["Queue", (each) => queueLink(context, each.cluster_queue), "wide"],
    ["Holds here", (each) => resourcesText(heldOn(each, node))],
  ];
  return [table(columns, items, (each) => each.uid), total > items.length && h("p", { class: "muted" }, `and ${count(total - items.length)} more`)];
}

function heldOn({ pod_sets: podSets, assignments }, node) {
  const pods = ({ name = "main" }) => held(assignments.find((each) => each.name === name)?.nodes, node);
  const names = podSets.flatMap(({ requests = {} }) => Object.keys(requests));
  return Object.fromEntries(names.map((name) => [name, sum(podSets, (podSet) => pods(podSet) * held(podSet.requests, name))]));
}

function sections(context, node) {
  const use = (resource) => {
    const text = (value) => amount(value, resource);
    const capacity = held(node.capacity, resource);
    const figures = [muted(`${text(held(node.free, resource))} free`), h("span", {}, h("b", {}, text(taken(node, resource))), ` of ${text(capacity)}`)];
    return meter(resource, figures, bar(PARTS.map(([field, kind]) => [kind, held(node[field], resource)]), capacity));
  };
  const taint = ({ key, value, effect }) => `${key}${value ? `=${value}` : ""}${effect ? `:${effect}` : ""}`;
  return h("div", { class: "with-side" },
    card("Capacity", null, inOrder(Object.keys(node.capacity)).map(use), legend(PARTS.map(([, kind, text]) => [kind, text]))),
    card("Details", null, facts([
      ["Workloads", count(node.workloads)],
      ["Reserved for", node.reserved_for && workloadLink(context, node.reserved_for)],
      ["Labels", labelChips(node.labels)],
      ["Taints", chips((node.taints ?? []).map(taint))],
    ])));
}
