import { h } from "../core/dom.js";
import { dayBounds } from "../core/times.js";
import { capital, heading, words } from "../parts/blocks.js";
import { choiceFilter, dateFilters, filters, textFilter } from "../parts/controls.js";
import { story } from "../parts/story.js";

const KINDS = [
  "cluster_queue", "cohort", "local_queue", "limits", "budget", "window", "flavor", "node", "topology", "admission_check",
  "namespace", "placement", "priority_class", "pool",
];

export function changesPage(context) {
  const { type, from, to } = context.route;
  const [user, queue] = [context.route.user?.trim() || null, context.route.queue?.trim()];
  const subject = queue ? { kind: "queue", name: queue, actor: user } : user ? { kind: "user", name: user } : { kind: "config" };
  const [since, until] = dayBounds(from, to).map((ms) => (ms == null ? null : new Date(ms).toISOString()));
  return [
    heading("Changes", "Who changed the configuration, and what the scheduler did about it. Newest first."),
    h("section", { class: "card" },
      filters(
        textFilter(context, "user", queue ? "By user" : "By or about user", "anyone"),
        textFilter(context, "queue", "Queue", "any"),
        choiceFilter(context, "type", "Kind", [["", "Any kind"], ...KINDS.map((name) => [name, capital(words(name))])]),
        dateFilters(context)),
      story(context, { ...subject, changes: true, type: type && `${type}.`, since, until })),
  ];
}
