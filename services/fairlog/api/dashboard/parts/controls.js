// Filters and paging. Each keeps its value in the address.
import { count } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { afterPause, replace } from "../core/route.js";
import { muted } from "./blocks.js";

export const filters = (...fields) => h("div", { class: "filters" }, fields);
const field = (label, control) => h("label", { class: "field", key: label }, h("span", {}, label), control);

export function textFilter(context, name, label, placeholder) {
  // All fields are read, as two may be filled within one pause.
  const apply = () => {
    const typed = [...document.querySelectorAll(".filters input")].map((input) => [input.name, input.value || null]);
    replace(context.here(Object.fromEntries(typed)));
  };
  return field(label, h("input", {
    type: "search", name, placeholder, spellcheck: "false", autocapitalize: "none", autocomplete: "off",
    value: context.route[name] ?? "", oninput: () => afterPause(apply),
  }));
}

/** `options` are [value, text], or one string for both. */
export function choiceFilter(context, name, label, options, value = context.route[name] ?? "") {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  if (!pairs.some(([each]) => each === value)) pairs.push([value, value]);
  const onchange = ({ target }) => replace(context.here({ [name]: target.value || null }));
  return field(label, h("select", { value, onchange },
    pairs.map(([each, text]) => h("option", { key: `=${each}`, value: each }, text))));
}

export function pager(context, { items, total, next }, [firstText, nextText] = ["First page", "Next page"]) {
  return h("div", { class: "pager" },
    muted(items.length < total ? `${count(items.length)} of ${count(total)}` : `${count(total)} in all`),
    context.route.after && h("a", { key: "first", href: context.here({}) }, firstText),
    next && h("a", { key: "next", href: context.here({ after: next }) }, nextText));
}
