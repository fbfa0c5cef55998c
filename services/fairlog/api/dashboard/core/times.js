// Times are shown in the browser's zone.
import { h } from "./dom.js";

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
const UNITS = [["d", DAY_MS], ["h", HOUR_MS], ["min", MINUTE_MS], ["s", 1000]];
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const SHORT = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", ...CLOCK });
const FULL = new Intl.DateTimeFormat("en", { year: "numeric", month: "short", day: "numeric", ...CLOCK, timeZoneName: "short" });

export const fullTime = (time) => FULL.format(new Date(time));
export const when = (time) => time && h("time", { datetime: time, title: fullTime(time) }, SHORT.format(new Date(time)));

export function duration(ms) {
  const index = UNITS.findIndex(([, size]) => ms >= size);
  if (index < 0) return Number.isNaN(ms) ? "" : "0 s";
  const [[unit, size], [smaller, smallerSize] = []] = UNITS.slice(index);
  const rest = size > MINUTE_MS && Math.floor((ms % size) / smallerSize);
  return `${Math.floor(ms / size)} ${unit}${rest ? ` ${rest} ${smaller}` : ""}`;
}

/** The value of a `datetime-local` field. */
export function localInput(ms) {
  return Number.isNaN(ms) ? "" : new Date(ms - new Date(ms).getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 19);
}
