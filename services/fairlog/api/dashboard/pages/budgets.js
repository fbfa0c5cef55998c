import { number } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { when } from "../core/times.js";
import { answered, empty, heading, muted, table, words } from "../parts/blocks.js";
import { budgetBar, budgetLegend, coveredBy } from "../parts/budget-bar.js";
import { filters, pageOf, pager, textFilter } from "../parts/controls.js";

const PAGE_SIZE = 50;

export function budgetsPage(context) {
  return [
    heading("Budgets", "The hours that each budget has left, emptiest first. Open one to see it burn down."),
    h("section", { class: "card" },
      filters(textFilter(context, "q", "Name or owner contains", "any")),
      answered(context.ask("budgets", {}, context.byTheClock), ({ items }) => budgetTable(context, items))),
  ];
}

function budgetTable(context, all) {
  if (!all.length) return empty("No budgets", "Give hours to a queue, a user or an account with ", h("code", {}, "budget.set"), ".");
  const text = context.route.q?.trim().toLowerCase() ?? "";
  const shareLeft = ({ left, hours }) => number(left) / (number(hours) || 1);
  const budgets = all
    .filter((each) => [each.name, coveredBy(each)[1]].some((name) => name.toLowerCase().includes(text)))
    .sort((a, b) => shareLeft(a) - shareLeft(b));
  if (!budgets.length) return empty("No budget matches");
  const name = (each) => {
    const [kind, owner] = coveredBy(each);
    return [
      h("a", { class: "name", href: context.link("budget", { name: each.name }) }, each.name),
      h("small", { class: "muted block" }, `${words(kind)} `, h("bdi", {}, owner)),
    ];
  };
  const columns = [
    ["Budget", name],
    ["Hours", budgetBar, "tree-bars"],
    ["Runs out", (each) => when(each.runs_out), "wide"],
    ["Renews", (each) => when(each.renews) ?? muted("never"), "wide"],
  ];
  const page = pageOf(context, budgets, PAGE_SIZE);
  return [table(columns, page.items, (each) => JSON.stringify([each.name, each.resource])), budgetLegend(), pager(context, page)];
}
