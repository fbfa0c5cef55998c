// The times for which nodes are kept: a month at a time, and as a list.
import { h } from "../core/dom.js";
import { clockTime, localInput, periodStarts, when } from "../core/times.js";
import { legend } from "../parts/bars.js";
import { answered, card, chips, empty, heading, muted, pill, table } from "../parts/blocks.js";
import { pageOf, pager } from "../parts/controls.js";
import { listed, nodeLink } from "../parts/links.js";

const PAGE_SIZE = 50;
const MOST_IN_A_DAY = 4;
const MONTH = new Intl.DateTimeFormat("en", { year: "numeric", month: "long" });
const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

const owners = ({ users = [], groups = [] }) => [...users.map((name) => `user ${name}`), ...groups.map((name) => `group ${name}`)];
const kindOf = (window) => (owners(window).length ? "used" : "borrowed");

export function calendarPage(context) {
  const query = context.ask("windows");
  const windows = query.data?.items.toSorted((a, b) => Date.parse(a.from) - Date.parse(b.from));
  return [
    heading("Calendar", "Windows in which nodes are kept for some people, or for maintenance. One that is over goes by itself."),
    h("section", { class: "card" }, answered(query, () => !Number.isNaN(context.nowMs) && month(context, windows))),
    card("Windows", null, answered(query, () => windowTable(context, windows))),
  ];
}

function month(context, windows) {
  const shown = new Date(Date.parse(`${context.route.month}-01T00:00`) || context.nowMs);
  const startMs = (months) => new Date(shown.getFullYear(), shown.getMonth() + months).getTime();
  const step = (text, months) => h("a", { href: context.here({ month: localInput(startMs(months)).slice(0, 7) }) }, text);
  const bounds = [...periodStarts(startMs(0), startMs(1), "day"), startMs(1)];
  return [
    h("div", { class: "pager" }, h("h2", {}, MONTH.format(shown)), step("Earlier", -1), step("Later", 1)),
    h("div", { class: "calendar", "aria-hidden": "true" }, WEEKDAYS.map((name) => h("small", { class: "muted" }, name))),
    h("ol", { class: "calendar days" }, bounds.slice(1).map((endMs, index) => day(context, windows, bounds[index], endMs))),
    legend([["used", "Kept for some people"], ["borrowed", "Maintenance"]]),
  ];
}

function day(context, windows, startMs, endMs) {
  const date = new Date(startMs);
  const open = windows.filter(({ from, until }) => Date.parse(from) < endMs && Date.parse(until) > startMs);
  const entry = (window) => {
    const [fromMs, untilMs] = [Date.parse(window.from), Date.parse(window.until)];
    const hours = fromMs <= startMs && untilMs >= endMs ? "all day"
      : `${clockTime(Math.max(fromMs, startMs))}–${untilMs >= endMs ? "24:00" : clockTime(untilMs)}`;
    const tip = () => [h("strong", {}, window.name), h("p", {}, when(window.from), " to ", when(window.until)), muted(window.reason)];
    return h("div", { class: `window ${kindOf(window)}`, tip }, h("b", {}, window.name), " ", h("span", { class: "wide" }, hours));
  };
  const isToday = startMs <= context.nowMs && context.nowMs < endMs;
  return h("li", { key: startMs, "aria-current": isToday && "date", style: { "grid-column": date.getDay() || 7 } },
    h("time", { datetime: localInput(startMs).slice(0, 10) }, date.getDate()),
    open.slice(0, MOST_IN_A_DAY).map(entry),
    open.length > MOST_IN_A_DAY && muted(`+${open.length - MOST_IN_A_DAY}`));
}

function windowTable(context, windows) {
  if (!windows.length) return empty("No window is planned", "Keep nodes for a course or for maintenance with ", h("code", {}, "window.set"), ".");
  const columns = [
    ["Window", (each) => [h("b", {}, each.name), " ", each.is_open && pill("open"), h("small", { class: "muted block" }, each.reason)]],
    ["When", (each) => [when(each.from), " to ", when(each.until)]],
    ["For", (each) => (owners(each).length ? chips(owners(each)) : "maintenance")],
    ["Nodes", (each) => listed(each.nodes, (name) => nodeLink(context, name), 6), "wide"],
  ];
  const page = pageOf(context, windows, PAGE_SIZE);
  return [table(columns, page.items, (each) => each.name), pager(context, page)];
}
