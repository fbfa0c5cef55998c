// The pieces that every page is made of.
import { counted } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { isBehind, isOutrun, refresh } from "../core/queries.js";
import { withLocalTimes } from "../core/times.js";

const MOST_LINES = 8;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => `${capital(withLocalTimes(text))}.`;
export const words = (code) => code.replace(/[._]/g, " ");
export const muted = (...content) => h("span", { class: "muted" }, content);
export const loading = () => h("div", { class: "loading", key: "loading" }, "Loading…");
export const pill = (state) => h("span", { class: `pill ${state}` }, words(state));
export const more = (href, text) => h("a", { class: "more", href }, text);
export const code = (text) => h("pre", { tabindex: 0 }, h("code", {}, text));

export function heading(title, about, ...beside) {
  return h("div", { class: "heading" },
    h("div", {}, h("h1", {}, title), about && h("p", { class: "muted" }, about)), beside);
}

export function card(title, aside, ...content) {
  return h("section", { class: "card", key: title, "aria-label": title },
    h("div", { class: "card-head" }, h("h2", {}, title), aside), content);
}

export function empty(title, ...advice) {
  return h("div", { class: "empty", key: "empty" }, h("strong", {}, title), h("p", {}, advice));
}

/** Draws an answer once it is there, and faintly while it is of another moment or filter than the one chosen. */
export function answered(query, draw) {
  if (query.data) return h("div", { class: isOutrun(query) ? "answer outrun" : "answer" }, !isOutrun(query) && isBehind(query) && behind(query), draw(query.data));
  if (!query.error || isOutrun(query)) return loading();
  return empty(query.error.status === 404 ? "Not found" : "This cannot be shown", sentence(query.error.message));
}

function behind(query) {
  return h("div", { class: "behind", key: "behind" }, h("p", {}, "This part may be behind the pool, as it is slow to update."),
    h("button", { onclick: () => refresh(query), disabled: Boolean(query.flight) }, query.flight ? "Updating…" : "Update now"));
}

/** `pairs` are [name, content]. Those without content are left out. */
export function facts(pairs) {
  const given = pairs.filter(([, content]) => content === 0 || (content && content.length !== 0));
  return h("dl", { class: "facts" },
    given.map(([name, content]) => h("div", { key: name }, h("dt", {}, name), h("dd", {}, content))));
}

/** `columns` are [title, cell(row), class]. */
export function table(columns, rows, key) {
  return h("div", { class: "scroller" }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title)))),
    h("tbody", {}, rows.map((row) =>
      h("tr", { key: key(row) }, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row))))))));
}

export function tile(name, value, detail, href) {
  return h(href ? "a" : "div", { class: "card tile", key: name, href },
    h("span", { class: "tile-name" }, name), h("strong", {}, value), h("div", { class: "tile-detail" }, detail));
}

export function folded(lines, noun) {
  const rest = lines.slice(MOST_LINES);
  return [lines.slice(0, MOST_LINES), rest.length > 0 && h("details", {}, h("summary", {}, counted(rest.length, `more ${noun}`)), rest)];
}

export function chips(texts) {
  return texts.map((text) => h("bdi", { class: "chip" }, text));
}

export const labelChips = (labels = {}) => chips(Object.entries(labels).map((pair) => pair.join("=")));
