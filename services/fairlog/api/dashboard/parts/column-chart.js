// Stacked columns over time.
import { amount, isBytes, largest, sum } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { DAY_MS } from "../core/times.js";
import { legend } from "./bars.js";
import { facts } from "./blocks.js";

const MOST_GRID_STEPS = 4;
const MOST_TIME_LABELS = 5;
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DATE = { month: "short", day: "numeric" };

function gridStep(most, resource) {
  const unit = isBytes(resource) && most >= 1 ? 1024 ** Math.floor(Math.log2(most) / 10) : 1;
  const rough = most / unit / MOST_GRID_STEPS;
  const power = 10 ** Math.floor(Math.log10(rough));
  return unit * power * [1, 2, 2.5, 4, 5, 8, 10].find((factor) => factor * power >= rough * (1 - 1e-9));
}

function timeFormat(every, startsMs) {
  if (every === "month") return new Intl.DateTimeFormat("en", { year: "numeric", month: "short" });
  if (every === "day" || every === "week") return new Intl.DateTimeFormat("en", DATE);
  return new Intl.DateTimeFormat("en", startsMs.at(-1) - startsMs[0] > DAY_MS ? { ...DATE, ...CLOCK } : CLOCK);
}

/** `measure` says what the values are, after the name of the resource. */
export function columnChart({ startsMs, every, series }, resource, measure = "held on average") {
  const totals = startsMs.map((_, index) => sum(series, ({ values }) => values[index]));
  const most = largest(totals, (total) => total) || 1;
  const step = gridStep(most, resource);
  const steps = Math.ceil(most / step - 1e-9);
  const height = (value) => `${(100 * value) / (step * steps)}%`;
  const time = timeFormat(every, startsMs);
  const labelEvery = Math.ceil(startsMs.length / MOST_TIME_LABELS);
  const tip = (index) => [
    h("strong", {}, time.format(startsMs[index])),
    h("p", { class: "muted" }, `${amount(totals[index], resource)} ${resource} ${measure}`),
    facts(series.map(({ name, values }) => [name, values[index] > 0 && amount(values[index], resource)]).reverse()),
  ];
  const column = (startMs, index) => h("div", { class: "column", key: startMs, tip: () => tip(index) },
    series.map(({ values }, order) => h("span", { class: `series-${order}`, style: { height: height(values[index]) } })),
    index % labelEvery === Math.floor(labelEvery / 3) && h("small", {}, time.format(startMs)));
  const gridLine = (_, index) =>
    h("div", { class: "grid-line", style: { bottom: height(index * step) } }, h("small", {}, amount(index * step, resource)));
  return [
    h("div", { class: "chart", role: "img", "aria-label": `${resource} ${measure}, over time, at most ${amount(most, resource)}` },
      Array.from({ length: steps + 1 }, gridLine),
      h("div", { class: startsMs.length > 90 ? "columns dense" : "columns", key: "columns" }, startsMs.map(column))),
    legend(series.map(({ name }, order) => [`series-${order}`, name])),
  ];
}
