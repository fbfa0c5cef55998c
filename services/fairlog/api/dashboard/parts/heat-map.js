// A square for each node. The map is one tab stop, and the arrow keys move within it.
import { amount, counted, held, inOrder, percent } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { legend } from "./bars.js";
import { facts } from "./blocks.js";
import { taken } from "./capacity.js";

const HEATS = ["Idle", "Under 25%", "Under 50%", "Under 75%", "Under 100%", "Full"];
const MOST_LARGE_SQUARES = 100;

const isKept = (node) => Boolean(node.reserved_for) || Object.keys(node.held).length > 0;

export function heatMap(context, nodes, resource) {
  const focused = document.activeElement.closest(".heat-map a")?.sketch.given.key;
  const stop = nodes.find(({ name }) => name === focused) ?? nodes[0];
  const isLarge = nodes.length <= MOST_LARGE_SQUARES;
  return [
    h("div", { class: isLarge ? "heat-map large" : "heat-map", role: "group", "aria-label": "Nodes; the arrow keys move", onkeydown: move },
      nodes.map((node) => square(context, node, resource, { isLarge, isTabStop: node === stop }))),
    legend([
      ...HEATS.map((text, heat) => [`heat-${heat}`, text]),
      ["lacking", `No ${resource}`], ["kept", "Reserved"], ["closed", "Cordoned"], ["unready", "Unschedulable"],
    ]),
  ];
}

function square(context, node, resource, { isLarge, isTabStop }) {
  const capacity = held(node.capacity, resource);
  const share = Math.round((1e9 * taken(node, resource)) / capacity) / 1e9; // sums of thousandths are not exact
  const heat = capacity ? `heat-${share && Math.min(5, 1 + Math.floor(4 * share))}` : "lacking";
  const label = [node.name, capacity ? `${percent(share)} of ${resource}` : `no ${resource}`, ...marks(node)];
  return h("a", {
    key: node.name,
    class: `${heat}${isKept(node) ? " kept" : ""}${node.cordoned ? " closed" : node.schedulable ? "" : " unready"}`,
    href: context.link("node", { name: node.name }),
    tabindex: isTabStop ? 0 : -1,
    "aria-label": label.join(", "),
    tip: () => tip(node),
  }, isLarge && [h("b", {}, node.name), h("bdi", {}, label[1])]);
}

export function marks(node) {
  return [isKept(node) && "reserved", node.cordoned && "cordoned", !node.schedulable && "unschedulable"].filter(Boolean);
}

function tip(node) {
  const use = (name) => [name, `${amount(taken(node, name), name)} of ${amount(held(node.capacity, name), name)}`];
  return [
    h("strong", {}, node.name),
    h("p", { class: "muted" }, [counted(node.workloads, "workload"), ...marks(node)].join(", ")),
    facts([...inOrder(Object.keys(node.capacity)).map(use), ["Reserved for", node.reserved_for]]),
  ];
}

function move(event) {
  const squares = [...event.currentTarget.children];
  const perRow = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const from = squares.indexOf(event.target);
  const to = {
    ArrowLeft: from - 1, ArrowRight: from + 1, ArrowUp: from - perRow, ArrowDown: from + perRow,
    Home: 0, End: squares.length - 1,
  }[event.key];
  if (to === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  if (!squares[to]) return;
  for (const [each, tabindex] of [[event.target, -1], [squares[to], 0]]) each.tabIndex = each.sketch.given.tabindex = tabindex;
  squares[to].focus();
}
