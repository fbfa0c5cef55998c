// Asks for usage over a stretch of time, and arranges it for a chart.
import { sum } from "../core/amounts.js";
import { COSTLY_REST_MS } from "../core/context.js";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../core/times.js";

export const RANGES = new Map([
  ["hour", { text: "Last hour", every: "minute", stepMs: MINUTE_MS, steps: 60 }],
  ["day", { text: "Last 24 hours", every: "hour", stepMs: HOUR_MS, steps: 24 }],
  ["week", { text: "Last 7 days", every: "hour", stepMs: HOUR_MS, steps: 168 }],
  ["month", { text: "Last 30 days", every: "day", stepMs: DAY_MS, steps: 30 }],
  ["year", { text: "Last 365 days", every: "day", stepMs: DAY_MS, steps: 365 }],
]);
const FEWEST_COLUMNS = 24;
const MOST_SERIES = 6;

/** Gives the query, with the `range`'s name. Without one, it is the shortest that covers the pool's life. */
export function askUsage(context, by, chosenRange) {
  const [firstMs, { nowMs }] = [context.firstMs(), context];
  if (Number.isNaN(firstMs + nowMs)) return { query: {}, range: "hour" };
  const covering = [...RANGES].find(([, { stepMs, steps }]) => nowMs - firstMs < stepMs * (steps - 1));
  const range = RANGES.has(chosenRange) ? chosenRange : (covering?.[0] ?? "year");
  const { every, stepMs, steps } = RANGES.get(range);
  const last = Math.floor(nowMs / stepMs);
  const first = Math.max(last - steps + 1, Math.min(Math.floor(firstMs / stepMs), last - FEWEST_COLUMNS + 1));
  const period = { since: new Date(first * stepMs).toISOString(), until: context.at && new Date(nowMs + 1).toISOString() };
  // Running work adds to its usage without any entry.
  const pace = { slot: `${by} ${range}`, version: Math.floor(nowMs / COSTLY_REST_MS), restMs: 3 * COSTLY_REST_MS };
  return { query: context.ask("usage", { by, every, ...period, at: null }, pace), range };
}

/** Each name with its rows and hours, largest first. */
export function totalsOf(usage, by, resource) {
  const groups = Map.groupBy(usage.items.filter((row) => row.resource === resource), (row) => row[by]);
  const hours = (rows, field) => sum(rows, (row) => Number(row[field])) / 3600;
  return [...groups]
    .map(([name, rows]) => ({ name, rows, hours: hours(rows, "seconds"), preemptedHours: hours(rows, "preempted_seconds") }))
    .sort((a, b) => b.hours - a.hours);
}

/** `values` are the average held in each period. The last period counts only as far as it has come. */
export function seriesOf(usage, by, resource, range) {
  const { stepMs } = RANGES.get(range);
  const [sinceMs, untilMs] = [Date.parse(usage.since), Date.parse(usage.until)];
  const startsMs = Array.from({ length: Math.ceil((untilMs - sinceMs) / stepMs) }, (_, index) => sinceMs + index * stepMs);
  const totals = totalsOf(usage, by, resource);
  // By name, so that colours stay put while the sizes change.
  const shown = totals.slice(0, MOST_SERIES).sort((a, b) => a.name.localeCompare(b.name));
  const rest = totals.slice(MOST_SERIES);
  if (rest.length) shown.push({ name: rest.length > 1 ? `${rest.length} others` : rest[0].name, rows: rest.flatMap(({ rows }) => rows) });
  const series = shown.map(({ name, rows }) => {
    const values = startsMs.map(() => 0);
    for (const row of rows) {
      const startMs = Date.parse(row.start);
      values[(startMs - sinceMs) / stepMs] += (1000 * row.seconds) / Math.min(stepMs, untilMs - startMs);
    }
    return { name: name || `no ${by}`, values };
  });
  return { startsMs, stepMs, series };
}
