// Ledger entries in words: who did what, and what the scheduler decided because of it.
import { count, counted } from "../core/amounts.js";
import { COSTLY_REST_MS } from "../core/context.js";
import { h } from "../core/dom.js";
import { when, withLocalTimes } from "../core/times.js";
import { answered, empty, folded, muted, pill, words } from "./blocks.js";
import { pager, rowsBefore } from "./controls.js";
import { workloadLink } from "./links.js";

const ENTRIES_PER_PAGE = 25;

/** `subject` is the API's `kind` and `name`. Each answer reads the whole ledger, so a `version` should be narrow. */
export function story(context, subject, version) {
  const parameters = { ...subject, limit: ENTRIES_PER_PAGE, at: context.route.after ?? context.at };
  const query = context.ask("history", parameters, { version: context.route.after ?? version, restMs: COSTLY_REST_MS });
  return answered(query, ({ items, total, earlier }) => items.length === 0
    ? empty("Nothing has happened", "Changes appear here with who made them, and what they caused.")
    : [
      h("ol", { class: "story" }, items.toReversed().map((episode) => entry(context, episode))),
      pager(context, { items, total: total + rowsBefore(context), next: earlier }, ["Newest", "Newer", "Older"]),
    ]);
}

function entry(context, { seq, time, rejected, actions, decisions, other_events: otherEvents }) {
  return h("li", { key: seq },
    h("div", { class: "story-when" }, when(time),
      h("a", { href: context.here({ at: seq }), title: "Look at this moment" }, `entry ${count(seq)}`)),
    h("div", { class: rejected ? "story-what refused" : "story-what" },
      rejected && h("p", {}, pill("rejected"), muted(" None of this was applied.")),
      folded(actions.map(action), "event"),
      otherEvents > 0 && h("p", { class: "muted" }, `with ${counted(otherEvents, "other event")}`),
      folded(decisions.map((each) => decision(context, each)), "decision")));
}

function action({ type, target, actor, changes = [] }) {
  const change = ({ field, before, after }) => h("div", { class: "change" },
    h("bdi", { class: "muted" }, field), " ",
    before !== null && h("del", {}, before), before !== null && after !== null && " → ", after !== null && h("ins", {}, after));
  return h("div", {},
    h("p", {}, h("code", {}, type), " ", h("b", {}, target), actor && [muted(" by "), h("bdi", {}, actor)]),
    folded(changes.map(change), "field"));
}

export function decision(context, { type, workload, name, message, reason, outcome, by, check, checks, cluster_queue: queue }) {
  if (type === "rejected") return h("p", { class: "decision bad" }, `Rejected: ${withLocalTimes(message)}`);
  return h("p", { class: "decision" },
    workload ? workloadLink(context, workload) : h("bdi", {}, name), ` ${outcome ?? (type === "unqueued" ? "left its line" : words(type))}`,
    queue && type !== "released" && [" in ", h("bdi", {}, queue)],
    checks && [", and awaits ", h("bdi", {}, checks.join(", "))],
    reason && `: ${words(reason)}`, by && [" by ", workloadLink(context, by)],
    check && [" from ", h("bdi", {}, check)], message && [": ", h("bdi", {}, message)]);
}
