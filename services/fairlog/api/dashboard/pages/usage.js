import { amount, inOrder, percent, sum } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { fullTime } from "../core/times.js";
import { bar } from "../parts/bars.js";
import { answered, capital, card, empty, heading, muted, table } from "../parts/blocks.js";
import { columnChart } from "../parts/column-chart.js";
import { choiceFilter, dateFilters, filters } from "../parts/controls.js";
import { RANGES, askUsage, seriesOf, totalsOf } from "../parts/usage-series.js";

const DIMENSIONS = ["queue", "user", "group", "flavor"];
const MOST_ROWS = 100;

export function usagePage(context) {
  const by = DIMENSIONS.includes(context.route.by) ? context.route.by : "queue";
  const { query, range, every } = askUsage(context, by, context.route.range);
  const resources = inOrder(query.data?.items.map((row) => row.resource) ?? []);
  const resource = context.route.resource ?? resources[0];
  const totals = query.data ? totalsOf(query.data, by, resource) : [];
  const download = h("button", { onclick: () => saveCsv(query.data, by, resources) }, "Download CSV");
  return [
    heading("Usage", `The average held in each ${every}, added up from the ledger.`),
    h("section", { class: "card" },
      filters(
        choiceFilter(context, "range", "Period", [...RANGES].map(([name, { text }]) => [name, text]), range),
        range === "dates" && dateFilters(context),
        choiceFilter(context, "by", "By", DIMENSIONS.map((name) => [name, capital(name)]), by),
        resource && choiceFilter(context, "resource", "Resource", resources, resource)),
      answered(query, (usage) => [
        h("p", { class: "muted period" }, `From ${usage.since ? fullTime(usage.since) : "the beginning"} to ${fullTime(usage.until)}`),
        totals.length
          ? h("div", { class: "tall" }, columnChart(seriesOf(usage, by, resource, every), resource))
          : empty("No usage in this period", "Usage counts from a workload's admission to its release."),
      ])),
    totals.length > 0 && card("Totals", download, answered(query, () => totalsTable(totals, by, resource))),
  ];
}

function totalsTable(totals, by, resource) {
  const whole = sum(totals, ({ hours }) => hours);
  const columns = [
    [capital(by), ({ name }) => name || muted(`no ${by}`)],
    ["Share", ({ hours }) => h("div", { class: "counted" }, percent(hours / (whole || 1)), bar([["used", hours]], whole)), "tree-bars"],
    [`${resource} hours`, ({ hours }) => amount(hours, resource), "number"],
    ["Of those, preempted", ({ preemptedHours }) => amount(preemptedHours, resource), "number wide"],
  ];
  return [
    h("p", {}, h("b", {}, `${amount(whole, resource)} ${resource} hours in all`), totals.length > MOST_ROWS && muted(`; here are the largest ${MOST_ROWS}`)),
    table(columns, totals.slice(0, MOST_ROWS), ({ name }) => name),
  ];
}

/** Every name and every resource. A spreadsheet would run a cell that begins like a formula, so that gets a quote. */
function saveCsv(usage, by, resources) {
  const text = (value) => `"${value.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`;
  const rows = resources.flatMap((resource) => totalsOf(usage, by, resource).map(({ name, hours, preemptedHours }) =>
    [usage.since, usage.until, text(name), text(resource), hours.toFixed(6), preemptedHours.toFixed(6)]));
  const lines = [["since", "until", by, "resource", "hours", "preempted_hours"], ...rows].map((row) => `${row.join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" })); // the mark tells Excel that it is UTF-8
  Object.assign(document.createElement("a"), { href, download: `usage-${usage.pool}-by-${by}.csv` }).click();
  URL.revokeObjectURL(href);
}
