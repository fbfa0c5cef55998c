import { amount, count, held, inOrder } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { bar, legend, meter } from "../parts/bars.js";
import { answered, card, chips, empty, facts, heading, labelChips, muted, pill } from "../parts/blocks.js";
import { taken } from "../parts/capacity.js";
import { marks } from "../parts/heat-map.js";
import { workloadLink } from "../parts/links.js";
import { story } from "../parts/story.js";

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
    heading([h("bdi", {}, name), " ", node && marks(node).map(pill)], "Node"),
    answered(query, () => (node ? sections(context, node) : empty("There is no such node at this moment"))),
    query.data && card("History", null, story(context, { kind: "node", name }, JSON.stringify(node ?? null))),
  ];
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
