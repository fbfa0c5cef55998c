// The domains of a topology, such as its racks, and the room in each.
import { amount, count, held, inOrder } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { bar, legend, meter } from "../parts/bars.js";
import { answered, empty, heading, table } from "../parts/blocks.js";
import { choiceFilter, filters, pageOf, pager } from "../parts/controls.js";

const PAGE_SIZE = 50;
const ORDERS = [["free", "Most free"], ["name", "Name"]];

export function racksPage(context) {
  return [
    heading("Racks", "The room that is free in each domain of a topology. Closed nodes are cordoned, unschedulable or reserved."),
    h("section", { class: "card" }, answered(context.ask("topology"), ({ items }) => items.length
      ? domains(context, items)
      : empty("No node is in a topology", "Name the labels of its levels in ", h("code", {}, "topology.set"), ", and give the nodes those labels."))),
  ];
}

function domains(context, all) {
  const { topology = all[0].topology, sort = "free" } = context.route;
  const inside = all.filter((each) => each.topology === topology);
  const levels = [...new Set(inside.map((each) => each.level))];
  // The narrowest level is often the host, which the page of nodes shows better.
  const grouping = levels.findLast((name) => inside.some((each) => each.level === name && each.nodes > 1)) ?? levels[0];
  const level = levels.includes(context.route.level) ? context.route.level : grouping;
  const resources = inOrder(inside.flatMap((each) => Object.keys(each.capacity)));
  const resource = context.route.resource ?? resources[0];
  const rows = inside.filter((each) => each.level === level && held(each.capacity, resource) > 0);
  if (sort === "free") rows.sort((a, b) => held(b.free, resource) - held(a.free, resource));
  const page = pageOf(context, rows, PAGE_SIZE);
  const labels = ({ domain }) => domain.map((value, depth) => `${levels[depth]}=${value}`).join(" ");
  const columns = [
    ["Domain", (each) => h("a", { class: "name", href: context.link("nodes", { q: labels(each), resource }) }, each.domain.join(" / "))],
    ["Nodes", (each) => count(each.nodes), "number"],
    ["Closed", (each) => count(each.closed), "number wide"],
    ["Free room", (each) => room(each, resource), "tree-bars"],
  ];
  return [
    filters(
      choiceFilter(context, "topology", "Topology", [...new Set(all.map((each) => each.topology))], topology),
      level && choiceFilter(context, "level", "Level", levels, level),
      resource && choiceFilter(context, "resource", "Resource", resources, resource),
      choiceFilter(context, "sort", "Sort by", ORDERS, sort)),
    table(columns, page.items, labels),
    legend([["used", "Taken or closed"], ["free", "Free"]]),
    pager(context, page),
  ];
}

function room(domain, resource) {
  const [free, whole] = [held(domain.free, resource), held(domain.capacity, resource)];
  const figures = h("span", {}, h("b", {}, amount(free, resource)), ` free of ${amount(whole, resource)}`);
  return meter(resource, figures, bar([["used", whole - free], ["free", free]], whole));
}
