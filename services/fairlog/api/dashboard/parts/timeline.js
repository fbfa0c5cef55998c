// A workload's life, as a bar and as a list of what held it for how long.
import { sum } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { duration, when } from "../core/times.js";
import { pill, sentence, table } from "./blocks.js";

const ENDED = ["succeeded", "failed", "cancelled"];

export function timeline(context, { timeline: recorded = [] }) {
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
  const columns = [
    ["From", (spell) => h("a", { href: context.here({ at: spell.seq }), title: "Look at this moment" }, when(spell.start))],
    ["State", (spell) => pill(spell.state)],
    ["Because", (spell) => sentence(spell.message), "prose"],
    ["For", (spell) => !ENDED.includes(spell.state) && duration(spell.duration_ms), "number"],
  ];
  return [h("div", { class: "spells", "aria-hidden": "true" }, spells.map(stretch)), table(columns, spells, (spell) => spell.seq)];
}
