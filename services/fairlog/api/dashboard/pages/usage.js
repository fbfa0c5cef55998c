import { amount, inOrder, percent, sum } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { bar } from "../parts/bars.js";
import { answered, capital, card, empty, heading, muted, table } from "../parts/blocks.js";
import { columnChart } from "../parts/column-chart.js";
import { choiceFilter, filters } from "../parts/controls.js";
import { RANGES, askUsage, seriesOf, totalsOf } from "../parts/usage-series.js";

const DIMENSIONS = ["queue", "user", "group", "flavor"];
const MOST_ROWS = 100;

export function usagePage(context) {
  const by = DIMENSIONS.includes(context.route.by) ? context.route.by : "queue";
  const { query, range } = askUsage(context, by, context.route.range);
  const resources = inOrder(query.data?.items.map((row) => row.resource) ?? []);
  const resource = context.route.resource ?? resources[0];
  const totals = query.data ? totalsOf(query.data, by, resource) : [];
  return [
    heading("Usage", `The average held in each ${RANGES.get(range).every}, added up from the ledger.`),
    h("section", { class: "card" },
      filters(
        choiceFilter(context, "range", "Period", [...RANGES].map(([name, { text }]) => [name, text]), range),
        choiceFilter(context, "by", "By", DIMENSIONS.map((name) => [name, capital(name)]), by),
        resource && choiceFilter(context, "resource", "Resource", resources, resource)),
      answered(query, (usage) => totals.length
        ? h("div", { class: "tall" }, columnChart(seriesOf(usage, by, resource, range), resource))
        : empty("No usage in this period", "Usage counts from a workload's admission to its release."))),
    totals.length > 0 && card("Totals", totals.length > MOST_ROWS && muted(`The largest ${MOST_ROWS}`), totalsTable(totals, by, resource)),
  ];
}

function totalsTable(totals, by, resource) {
  const whole = sum(totals, ({ hours }) => hours) || 1;
  const columns = [
    [capital(by), ({ name }) => name || muted(`no ${by}`)],
    ["Share", ({ hours }) => h("div", { class: "counted" }, percent(hours / whole), bar([["used", hours]], whole)), "tree-bars"],
    [`${resource} hours`, ({ hours }) => amount(hours, resource), "number"],
    ["Of those, preempted", ({ preemptedHours }) => amount(preemptedHours, resource), "number wide"],
  ];
  return table(columns, totals.slice(0, MOST_ROWS), ({ name }) => name);
}
