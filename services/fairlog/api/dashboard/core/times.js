// Times are shown in the browser's zone.
import { h } from "./dom.js";

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
const UNITS = [["d", DAY_MS], ["h", HOUR_MS], ["min", MINUTE_MS], ["s", 1000]];
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const SHORT = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", ...CLOCK });
const FULL = new Intl.DateTimeFormat("en", { year: "numeric", month: "short", day: "numeric", ...CLOCK, timeZoneName: "short" });
const MINUTES = new Intl.DateTimeFormat("en", { ...CLOCK, second: undefined });
const RFC_3339 = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z/g;
export const ZONE = FULL.resolvedOptions().timeZone;

export const fullTime = (time) => FULL.format(new Date(time));
export const clockTime = (ms) => MINUTES.format(ms);
export const when = (time) => time && h("time", { datetime: time, title: fullTime(time) }, SHORT.format(new Date(time)));
/** The API's messages hold times in UTC. */
export const withLocalTimes = (text) => text.replace(RFC_3339, (time) => (Number.isNaN(Date.parse(time)) ? time : fullTime(time)));

export function duration(ms) {
  const index = UNITS.findIndex(([, size]) => ms >= size);
  if (index < 0) return Number.isNaN(ms) ? "" : "0 s";
  const [[unit, size], [smaller, smallerSize] = []] = UNITS.slice(index);
  const rest = size > MINUTE_MS && Math.floor((ms % size) / smallerSize);
  return `${Math.floor(ms / size)} ${unit}${rest ? ` ${rest} ${smaller}` : ""}`;
}

/** From the start of one date to the end of another. Either is null if it is not given. */
export function dayBounds(from, to) {
  return [[from, 0], [to, 1]].map(([text, days]) => {
    const date = new Date(`${text}T00:00`);
    return date.setDate(date.getDate() + days) || null;
  });
}

/** Where each minute, hour, day, week or month begins that the period touches. */
export function periodStarts(sinceMs, untilMs, every) {
  const since = new Date(sinceMs);
  const [year, month, day] = [since.getFullYear(), since.getMonth(), since.getDate()];
  const fixed = (stepMs) => (index) => sinceMs - ((sinceMs - since.getTimezoneOffset() * MINUTE_MS) % stepMs) + index * stepMs;
  const start = {
    minute: fixed(MINUTE_MS),
    hour: fixed(HOUR_MS),
    day: (index) => new Date(year, month, day + index).getTime(),
    week: (index) => new Date(year, month, day - ((since.getDay() + 6) % 7) + 7 * index).getTime(),
    month: (index) => new Date(year, month + index).getTime(),
  }[every];
  const starts = [];
  while (start(starts.length) < untilMs) starts.push(start(starts.length));
  return starts;
}

/** The value of a `datetime-local` field. */
export function localInput(ms) {
  return Number.isNaN(ms) ? "" : new Date(ms - new Date(ms).getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 19);
}
