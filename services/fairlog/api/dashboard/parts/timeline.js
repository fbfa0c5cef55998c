// A workload's life, as a bar and as a list of what held it for how long.
import { sum } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { duration, when } from "../core/times.js";
import { empty, muted, pill, sentence } from "./blocks.js";
import { linkedSentence } from "./links.js";

const ENDED = ["succeeded", "failed", "cancelled"];

export function timeline(context, { timeline: recorded = [], evictions = [] }) {
  if (!recorded.length) return empty("It was never in the pool");
  const last = recorded.at(-1);
  const goesOn = (spell) => spell === last && !ENDED.includes(spell.state);
  const spells = recorded.map((spell) =>
    goesOn(spell) ? { ...spell, duration_ms: Math.max(0, context.nowMs - Date.parse(spell.start)) } : spell);
  const totalMs = sum(spells, (spell) => spell.duration_ms) || 1;
  const stretch = (spell) => h("span", {
    class: spell.state,
    style: { "flex-grow": (100 * spell.duration_ms) / totalMs },
    tip: () => [h("strong", {}, `${spell.state} for ${duration(spell.duration_ms)}`), h("p", {}, sentence(spell.message))],
  });
  const item = (spell) => h("li", { key: spell.seq },
    h("a", { class: "story-when", href: context.here({ at: spell.seq }), title: "Look at this moment" }, when(spell.start)),
    h("div", { class: "story-what" },
      h("p", {}, pill(spell.state), !ENDED.includes(spell.state) && muted(` for ${duration(spell.duration_ms)}`)),
      h("p", {}, sentence(spell.message), spell.code === "left_out" && [" ", h("a", { href: context.here({ whole: "yes" }) }, "Show all of it")])));
  const eviction = (each) => h("li", {},
    h("div", { class: "story-when" }, when(each.time)), h("p", { class: "story-what" }, linkedSentence(context, each.message, each.by)));
  // An eviction comes before the spell that it begins.
  const dated = [...evictions.map((each) => [each.time, eviction(each)]), ...spells.map((each) => [each.start, item(each)])];
  return [
    h("div", { class: "spells", "aria-hidden": "true" }, spells.map(stretch)),
    h("ol", { class: "story" }, dated.sort(([a], [b]) => Date.parse(a) - Date.parse(b)).map(([, drawn]) => drawn)),
  ];
}
