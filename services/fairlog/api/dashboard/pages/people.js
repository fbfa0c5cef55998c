// Users and groups against their limits.
import { amount, count, counted, held, inOrder } from "../core/amounts.js";
import { COSTLY_REST_MS } from "../core/context.js";
import { h } from "../core/dom.js";
import { bar, meter } from "../parts/bars.js";
import { answered, empty, heading, more, muted, pill, sentence, table } from "../parts/blocks.js";
import { choiceFilter, filters, pageOf, pager, textFilter } from "../parts/controls.js";
import { queueLink, userLink, workloadLink } from "../parts/links.js";

const PAGE_SIZE = 50;
const SHOWN = new Map([["users", "Users"], ["groups", "Groups"], ["held", "Users held by a limit"]]);

export function peoplePage(context) {
  const { q, after } = context.route;
  const show = SHOWN.has(context.route.show) ? context.route.show : "users";
  const prefix = q?.trim() ?? "";
  const stopped = context.ask("held", {}, { restMs: COSTLY_REST_MS });
  const stops = stopped.data?.items ?? [];
  const nobody = () => empty(`No ${show} ${q ? "of that name " : ""}hold anything`,
    show === "groups" ? "A group is listed while work is charged to one of its limits." : "A user is listed while their work is admitted.");
  const trackers = () => answered(context.ask(show, { prefix: prefix || null, after, limit: PAGE_SIZE }), (page) =>
    page.items.length ? [holdings(context, show, page.items, stops), pager(context, page)] : nobody());
  return [
    heading("People", "What each user and group holds, against every limit that applies.",
      stops.length > 0 && more(context.link("people", { show: "held" }), `${counted(stops.length, "user")} held by a limit`)),
    h("section", { class: "card" },
      filters(textFilter(context, "q", "Name begins with", "anyone"), choiceFilter(context, "show", "Show", [...SHOWN], show)),
      show === "held" ? answered(stopped, () => heldTable(context, stops.filter(({ user }) => user.startsWith(prefix)))) : trackers()),
  ];
}

function heldTable(context, stops) {
  if (!stops.length) return empty("Nobody is held by a limit", "A user is listed while their own limit, or their group's, keeps their work waiting.");
  const columns = [
    ["User", ({ user }) => h("b", {}, userLink(context, user))],
    ["Workload", ({ workload }) => workloadLink(context, workload)],
    ["Held by", ({ reason }) => sentence(reason.message)],
  ];
  const page = pageOf(context, stops, PAGE_SIZE);
  return [table(columns, page.items, ({ user }) => user), pager(context, page)];
}

const isLimited = (usage) => usage.max_resources || usage.max_workloads != null;

/** The top of each tree, and every level below it that has a limit. */
function levels(usages, isTop) {
  return usages.flatMap((usage) => [...(isTop || isLimited(usage) ? [usage] : []), ...levels(usage.children ?? [], false)]);
}

function holdings(context, show, trackers, stops) {
  const rows = trackers.flatMap(({ name, queues }) => levels(queues, true).map((usage, index) => ({ name, usage, index })));
  const link = (name) => (show === "users" ? userLink(context, name) : h("a", { href: context.link("workloads", { group: name }) }, name));
  const mark = (name) => {
    const stop = stops.find(({ user, reason }) => name === (show === "users" ? user : reason.group));
    return stop && [" ", pill("held"), h("small", { class: "muted block" }, workloadLink(context, stop.workload), `: ${sentence(stop.reason.message)}`)];
  };
  const columns = [
    [show === "users" ? "User" : "Group", ({ name, index }) => index === 0 && [h("b", {}, link(name)), mark(name)]],
    ["In", ({ usage }) => queueLink(context, usage.queue, usage.kind)],
    ["Workloads", ({ usage }) => count(usage.running), "number wide"],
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
  const figures = [isFull && h("span", { class: "borrowed-text" }, used > limit ? "over the limit" : "at the limit"), h("span", {}, figure, ` of ${amount(limit, name)}`)];
  return meter(name, figures, bar([[isFull ? "borrowed" : "used", used]], Math.max(used, limit)));
}
