// What a budget has spent, has committed and has left.
import { amount, number } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { bar, legend, meter } from "./bars.js";
import { muted } from "./blocks.js";

export const budgetLegend = () => legend([["used", "Spent"], ["starting", "Committed to running work"]]);

/** [kind, name] */
export const coveredBy = ({ covers }) => covers.split(/\/(.*)/s, 2);

export function budgetBar({ resource, ...budget }) {
  const [hours, spent, committed, left] = [budget.hours, budget.spent, budget.committed, budget.left].map((each) => number(each));
  const text = (value) => amount(value, resource);
  const figures = [
    muted(`${text(spent)} spent`),
    committed > 0 && muted(`${text(committed)} committed`),
    h("span", { class: left ? null : "bad" }, h("b", {}, text(left)), ` left of ${text(hours)}`),
  ];
  return meter(`${resource} hours`, figures, bar([["used", spent], ["starting", committed]], Math.max(hours, spent + committed)));
}
