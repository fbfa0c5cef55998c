// Filters and paging. Each keeps its value in the address.
import { count, sum } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { afterPause, replace } from "../core/route.js";
import { muted } from "./blocks.js";

export const filters = (...fields) => h("div", { class: "filters" }, fields);
const field = (key, label, control) => h("label", { class: "field", key }, h("span", {}, label), control);

export function textFilter(context, name, label, placeholder, type = "search") {
  // All fields are read, as two may be filled within one pause.
  const apply = () => {
    const typed = [...document.querySelectorAll(".filters input")].map((input) => [input.name, input.value || null]);
    replace(context.here(Object.fromEntries(typed)));
  };
  return field(name, label, h("input", {
    type, name, placeholder, spellcheck: "false", autocapitalize: "none", autocomplete: "off",
    value: context.route[name] ?? "", oninput: () => afterPause(apply),
  }));
}

export const dateFilters = (context) => [textFilter(context, "from", "From", null, "date"), textFilter(context, "to", "To", null, "date")];

/** `options` are [value, text], or one string for both. */
export function choiceFilter(context, name, label, options, value = context.route[name] ?? "") {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  if (!pairs.some(([each]) => each === value)) pairs.push([value, value]);
  const onchange = ({ target }) => replace(context.here({ [name]: target.value || null }));
  return field(name, label, h("select", { value, onchange },
    pairs.map(([each, text]) => h("option", { key: `=${each}`, value: each }, text))));
}

/** A page of rows that are all at hand. */
export function pageOf(context, rows, size) {
  const first = Number(context.route.after) || 0;
  return { items: rows.slice(first, first + size), total: rows.length, next: first + size < rows.length ? first + size : null };
}

/** The API only pages forward, so the address keeps in `before` where each earlier page began, and how long it was. */
export function pager(context, { items, total, next }, [firstText, backText, nextText] = ["First page", "Previous", "Next page"]) {
  const { after = null } = context.route;
  const before = pagesBefore(context);
  const passed = rowsBefore(context);
  const onclick = ({ target }) => target.closest(".card").scrollIntoView();
  const link = (text, start, earlier) =>
    h("a", { key: text, href: context.here({ after: start, before: earlier.length ? JSON.stringify(earlier) : null }), onclick }, text);
  const position = after && !passed ? count(items.length) : `${count(passed + 1)}–${count(passed + items.length)}`;
  return h("div", { class: "pager" },
    muted(items.length < total ? `${position} of ${count(total)}` : `${count(total)} in all`),
    after && link(firstText, null, []),
    after && before.length > 0 && link(backText, before.at(-1)[0], before.slice(0, -1)),
    next && link(nextText, next, after && !passed ? [] : [...before, [after, items.length]]));
}

export const rowsBefore = (context) => sum(pagesBefore(context), ([, length]) => length);

function pagesBefore({ route }) {
  try {
    return JSON.parse(route.before).filter(([, length]) => length > 0);
  } catch {
    return [];
  }
}
