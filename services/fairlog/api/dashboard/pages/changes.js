import { h } from "../core/dom.js";
import { heading } from "../parts/blocks.js";
import { filters, textFilter } from "../parts/controls.js";
import { story } from "../parts/story.js";

export function changesPage(context) {
  const user = context.route.user?.trim();
  return [
    heading("Changes", "Who changed the configuration, and what the scheduler did about it. Newest first."),
    h("section", { class: "card" },
      filters(textFilter(context, "user", "By or about user", "anyone")),
      story(context, user ? { kind: "user", name: user, changes: true } : { kind: "config" })),
  ];
}
