// Users and groups against their limits.
import { amount, count, held, inOrder } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { bar, meter } from "../parts/bars.js";
import { answered, empty, heading, muted, table } from "../parts/blocks.js";
import { choiceFilter, filters, pager, textFilter } from "../parts/controls.js";
import { queueLink, userLink } from "../parts/links.js";

const PAGE_SIZE = 50;

export function peoplePage(context) {
  const { q, after } = context.route;
  const show = context.route.show === "groups" ? "groups" : "users";
  const query = context.ask(show, { prefix: q?.trim(), after, limit: PAGE_SIZE });
  const nobody = () => empty(`No ${show} ${q ? "of that name " : ""}hold anything`,
    show === "groups" ? "A group is listed while work is charged to one of its limits." : "A user is listed while their work is admitted.");
  return [
    heading("People", "What each user and group holds, against every limit that applies."),
    h("section", { class: "card" },
      filters(
        textFilter(context, "q", "Name begins with", "anyone"),
        choiceFilter(context, "show", "Show", [["users", "Users"], ["groups", "Groups"]], show)),
      answered(query, (page) => (page.items.length ? [holdings(context, show, page.items), pager(context, page)] : nobody()))),
  ];
}

const isLimited = (usage) => usage.max_resources || usage.max_workloads != null;

/** The top of each tree, and every level below it that has a limit. */
function levels(usages, isTop) {
  return usages.flatMap((usage) => [...(isTop || isLimited(usage) ? [usage] : []), ...levels(usage.children ?? [], false)]);
}

function holdings(context, show, trackers) {
  const rows = trackers.flatMap(({ name, queues }) => levels(queues, true).map((usage, index) => ({ name, usage, index })));
  const link = (name) => (show === "users" ? userLink(context, name) : h("a", { href: context.link("workloads", { group: name }) }, name));
  const columns = [
    [show === "users" ? "User" : "Group", ({ name, index }) => index === 0 && h("b", {}, link(name))],
    ["In", ({ usage }) => queueLink(context, usage.queue, usage.kind)],
    ["Running", ({ usage }) => count(usage.running), "number wide"],
    ["Held of limit", ({ usage }) => limitMeters(usage), "tree-bars"],
  ];
  return table(columns, rows, ({ name, usage }) => JSON.stringify([name, usage.kind, usage.queue]));
}

function limitMeters({ used, running, max_resources: limits = {}, max_workloads: mostWorkloads }) {
  const resource = (name) => limitMeter(name, held(used, name), Object.hasOwn(limits, name) ? held(limits, name) : null);
  return [
    inOrder(Object.keys({ ...used, ...limits })).map(resource),
    mostWorkloads != null && limitMeter("workloads", running, mostWorkloads),
  ];
}

function limitMeter(name, used, limit) {
  const figure = h("b", {}, amount(used, name));
  if (limit === null) return meter(name, [muted("no limit"), figure]);
  const isFull = used >= limit;
  const figures = [isFull && h("span", { class: "borrowed-text" }, "at the limit"), h("span", {}, figure, ` of ${amount(limit, name)}`)];
  return meter(name, figures, bar([[isFull ? "borrowed" : "used", used]], Math.max(used, limit)));
}
