// Asks for usage over a period, and arranges it for a chart.
import { sum } from "../core/amounts.js";
import { COSTLY_REST_MS } from "../core/context.js";
import { DAY_MS, HOUR_MS, ZONE, dayBounds, periodStarts } from "../core/times.js";

const monthStartMs = (nowMs, months) => new Date(new Date(nowMs).getFullYear(), new Date(nowMs).getMonth() + months).getTime();
/** A period reaches back `lastMs` from the moment, or has `bounds`. */
export const RANGES = new Map([
  ["hour", { text: "Last hour", lastMs: HOUR_MS }],
  ["day", { text: "Last 24 hours", lastMs: DAY_MS }],
  ["week", { text: "Last 7 days", lastMs: 7 * DAY_MS }],
  ["month", { text: "Last 30 days", lastMs: 30 * DAY_MS }],
  ["year", { text: "Last 365 days", lastMs: 365 * DAY_MS }],
  ["this-month", { text: "This month", bounds: ({ nowMs }) => [monthStartMs(nowMs, 0), monthStartMs(nowMs, 1)] }],
  ["last-month", { text: "Last month", bounds: ({ nowMs }) => [monthStartMs(nowMs, -1), monthStartMs(nowMs, 0)] }],
  ["dates", { text: "Between two dates", bounds: ({ route }) => dayBounds(route.from, route.to) }],
]);
const STEPS = [["minute", HOUR_MS], ["hour", 7 * DAY_MS], ["day", 100 * DAY_MS], ["week", 800 * DAY_MS], ["month", Infinity]];
const FEWEST_COLUMNS = 24;
const MOST_SERIES = 6;

export const stepFor = (periodMs) => STEPS.find(([, longestMs]) => periodMs <= longestMs)[0];
/** Running work adds to its usage without any entry. */
export const usagePace = (context, slot) => ({ slot, ...context.byTheClock, restMs: 3 * COSTLY_REST_MS });

/** Gives the query, the `range`'s name and its step, `every`. Without a range, it is the shortest that covers the pool's life. */
export function askUsage(context, by, chosenRange) {
  const [firstMs, { nowMs }] = [context.firstMs(), context];
  if (Number.isNaN(firstMs + nowMs)) return { query: {}, range: chosenRange ?? "hour", every: "minute" };
  const covering = [...RANGES].find(([, { lastMs }]) => nowMs - firstMs < lastMs);
  const range = RANGES.has(chosenRange) ? chosenRange : (covering?.[0] ?? "year");
  const { lastMs, bounds } = RANGES.get(range);
  const [sinceMs, endMs] = bounds?.(context) ?? [];
  const untilMs = Math.min(endMs ?? Infinity, context.at ? nowMs + 1 : Infinity);
  const every = stepFor(lastMs ?? (endMs ?? nowMs) - (sinceMs ?? firstMs));
  const time = (ms) => (Number.isFinite(ms) ? new Date(ms).toISOString() : null);
  const period = { since: time(sinceMs), until: time(untilMs), last_s: lastMs && lastMs / 1000, time_zone: ZONE };
  return { query: context.ask("usage", { by, every, ...period, at: null }, usagePace(context, `${by} ${range} ${every}`)), range, every };
}

/** Each name with its rows and hours, largest first. */
export function totalsOf(usage, by, resource) {
  const groups = Map.groupBy(usage.items.filter((row) => row.resource === resource), (row) => row[by]);
  const hours = (rows, field) => sum(rows, (row) => Number(row[field])) / 3600;
  return [...groups]
    .map(([name, rows]) => ({ name, rows, hours: hours(rows, "seconds"), preemptedHours: hours(rows, "preempted_seconds") }))
    .sort((a, b) => b.hours - a.hours);
}

/** `values` are the average held in each step. The first and the last count only as far as they lie in the period. */
export function seriesOf(usage, by, resource, every) {
  const firstUseMs = Date.parse(usage.items[0]?.start ?? usage.until);
  const [sinceMs, untilMs] = [usage.since ? Date.parse(usage.since) : firstUseMs, Date.parse(usage.until)];
  const all = periodStarts(sinceMs, untilMs, every);
  // A young pool's chart is not mostly empty.
  const startsMs = all.slice(Math.max(0, Math.min(all.findLastIndex((ms) => ms <= firstUseMs), all.length - FEWEST_COLUMNS)));
  const totals = totalsOf(usage, by, resource);
  // By name, so that colours stay put while the sizes change.
  const shown = totals.slice(0, MOST_SERIES).sort((a, b) => a.name.localeCompare(b.name));
  const rest = totals.slice(MOST_SERIES);
  if (rest.length) shown.push({ name: rest.length > 1 ? `${rest.length} others` : rest[0].name, rows: rest.flatMap(({ rows }) => rows) });
  const series = shown.map(({ name, rows }) => {
    const values = startsMs.map(() => 0);
    for (const row of rows) {
      const startMs = Date.parse(row.start);
      const index = Math.max(0, startsMs.findLastIndex((ms) => ms <= startMs));
      values[index] += (1000 * row.seconds) / ((startsMs[index + 1] ?? untilMs) - Math.max(sinceMs, startsMs[index]));
    }
    return { name: name || `no ${by}`, values };
  });
  return { startsMs, every, series };
}
