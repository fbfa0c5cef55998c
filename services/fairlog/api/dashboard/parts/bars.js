import { h } from "../core/dom.js";

const share = (value, scale) => `${scale ? Math.min(100, (100 * value) / scale) : 0}%`;

/** `parts` are [class, value], from the left. The numbers must stand beside it, as readers skip it. */
export function bar(parts, scale, mark) {
  return h("div", { class: "bar", "aria-hidden": "true" },
    parts.filter(([, value]) => value > 0).map(([kind, value]) =>
      h("span", { class: `fill ${kind}`, key: kind, style: { width: share(value, scale) } })),
    mark > 0 && h("span", { class: "mark", key: "mark", style: { left: share(mark, scale) } }));
}

export function meter(name, figures, drawnBar) {
  return h("div", { class: "meter" }, h("div", { class: "meter-text" }, h("bdi", {}, name), h("span", {}, figures)), drawnBar);
}

/** `entries` are [class, text]. */
export function legend(entries) {
  return h("ul", { class: "legend" },
    entries.map(([kind, text]) => h("li", {}, h("span", { class: `swatch ${kind}` }), h("bdi", {}, text))));
}
