// One budget, and how it burns down through its period.
import { inOrder, number, sum } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { DAY_MS, HOUR_MS, ZONE, fullTime, periodStarts } from "../core/times.js";
import { answered, card, empty, heading, words } from "../parts/blocks.js";
import { budgetBar, budgetLegend, coveredBy } from "../parts/budget-bar.js";
import { columnChart } from "../parts/column-chart.js";
import { stepFor, usagePace } from "../parts/usage-series.js";

const MONTHS = { month: 1, quarter: 3, year: 12 };
const DAYS = { day: 1, week: 7 };
const WITHOUT_PERIOD_MS = 30 * DAY_MS; // shown on each side of the moment
const MOST_EAST_MS = 24 * HOUR_MS; // no zone is further ahead of UTC

export function budgetPage(context) {
  const { name } = context.route;
  const query = context.ask("budgets", {}, context.byTheClock);
  const named = new Map(query.data?.items.filter((each) => each.name === name).map((each) => [each.resource, each]));
  const budgets = inOrder(named.keys()).map((resource) => named.get(resource));
  const [kind, owner] = budgets.length ? coveredBy(budgets[0]) : [];
  return [
    heading(h("bdi", {}, name), kind ? [`Budget of ${words(kind)} `, h("bdi", {}, owner)] : "Budget"),
    answered(query, () => (budgets.length ? budgets.map((each) => resourceCard(context, each)) : empty("There is no such budget at this moment"))),
  ];
}

function resourceCard(context, budget) {
  const { resource, runs_out: runsOut, renews } = budget;
  return card(resource, null, budgetBar(budget), budgetLegend(),
    h("p", {}, runsOut && `If as much goes on being held, it runs out at ${fullTime(runsOut)}. `,
      renews ? `It renews at ${fullTime(renews)}.` : "It does not renew."),
    !Number.isNaN(context.nowMs) && burnDown(context, budget));
}

/** A period is in the budget's own zone, which is not known here. Its length is the same in every zone. */
function periodOf({ period, renews }, nowMs) {
  if (!period) return [-1, 1].map((side) => (Math.floor(nowMs / DAY_MS) * DAY_MS) + side * WITHOUT_PERIOD_MS);
  const endMs = Date.parse(renews);
  const next = new Date(endMs + MOST_EAST_MS);
  const monthMs = (back) => Date.UTC(next.getUTCFullYear(), next.getUTCMonth() - back);
  return [endMs - (period in DAYS ? DAYS[period] * DAY_MS : monthMs(0) - monthMs(MONTHS[period])), endMs];
}

/** The past is worked back from what is unspent now, so it holds whatever balance the budget began with. */
function burnDown(context, budget) {
  const { nowMs } = context;
  const { resource } = budget;
  const [sinceMs, untilMs] = periodOf(budget, nowMs);
  const every = stepFor(untilMs - sinceMs);
  const [kind, owner] = coveredBy(budget);
  const wanted = { by: "flavor", every, resource, since: new Date(sinceMs).toISOString(), time_zone: ZONE, [kind.replace("cluster_", "")]: owner };
  return answered(context.ask("usage", wanted, usagePace(context, resource)), ({ items }) => {
    const [hours, balance] = [number(budget.hours), number(budget.hours) - number(budget.spent)];
    const spentSince = (ms) => sum(items.filter((row) => Date.parse(row.start) >= ms), (row) => Number(row.seconds)) / 3600;
    const outMs = Date.parse(budget.runs_out);
    const startsMs = periodStarts(sinceMs, untilMs, every);
    const endOf = (index) => startsMs[index + 1] ?? untilMs;
    const within = (value) => Math.min(hours, Math.max(0, value));
    const past = startsMs.map((ms, index) => (ms <= nowMs ? within(balance + spentSince(endOf(index))) : 0));
    const ahead = startsMs.map((ms, index) => (ms > nowMs ? within((balance * (outMs - endOf(index))) / (outMs - nowMs)) : 0));
    const series = [{ name: "Unspent", values: past }, ...(outMs > nowMs ? [{ name: "If as much goes on being held", values: ahead }] : [])];
    return h("div", { class: "tall" }, columnChart({ startsMs, every, series }, resource, `hours unspent at the end of each ${every}`));
  });
}
