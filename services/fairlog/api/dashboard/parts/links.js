import { h } from "../core/dom.js";
import { withLocalTimes } from "../core/times.js";
import { muted, sentence } from "./blocks.js";

export const workloadKey = ({ namespace, name }) => `${namespace}/${name}`;

export function workloadLink(context, key) {
  return h("a", { class: "name", href: context.link("workload", { name: key }) }, key.replace(/^default\//, ""));
}

export function queueLink(context, name, kind) {
  return name && h("a", { href: context.link("queue", { name, kind: kind === "cohort" ? kind : null }) }, name);
}

export const nodeLink = (context, name) => h("a", { href: context.link("node", { name }) }, name);
export const userLink = (context, user) => (user ? h("a", { href: context.link("workloads", { user }) }, user) : muted("no user"));

/** With a link in place of the workload `key`, if the message names it. */
export function linkedSentence(context, message, key) {
  const [text, place] = [sentence(message), key ? withLocalTimes(message).indexOf(key) : -1];
  return place < 0 ? text : [text.slice(0, place), workloadLink(context, key), text.slice(place + key.length)];
}

/** The first few, with commas between. */
export function listed(items, draw, most = 12) {
  const shown = items.slice(0, most).map((item, index) => [index > 0 && ", ", draw(item)]);
  return items.length > most ? [shown, ` and ${items.length - most} more`] : shown;
}
