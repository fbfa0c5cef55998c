// Recent usage, by which queues and people take their turns.
import { count, largest, resourcesText } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { bar, meter } from "../parts/bars.js";
import { answered, empty, heading, muted, table, words } from "../parts/blocks.js";
import { choiceFilter, filters, pageOf, pager, textFilter } from "../parts/controls.js";
import { queueLink, userLink } from "../parts/links.js";

const PAGE_SIZE = 50;
const SHARE = new Intl.NumberFormat("en", { style: "percent", maximumSignificantDigits: 3 });

const isQueue = ({ kind }) => kind === "cohort" || kind === "cluster_queue";
const contestOf = (share) => `${isQueue(share) || share.kind} ${share.within}`;

export function sharesPage(context) {
  return [
    heading("Recent usage", "What was held lately, halved for each half-life since. Among rivals, the least usage for its weight has place 1."),
    h("section", { class: "card" }, answered(context.ask("shares", {}, context.byTheClock), ({ items }) => items.length
      ? shareTable(context, items)
      : empty("No recent usage is kept", "It is remembered once ", h("code", {}, "pool.set"), " gives a ", h("code", {}, "usage_half_life_s"), "."))),
  ];
}

function shareTable(context, all) {
  const { within, q = "" } = context.route;
  const shares = all.filter((each) => each.within === (within ?? each.within) && each.name.toLowerCase().includes(q.trim().toLowerCase()));
  const rivals = Map.groupBy(all, contestOf);
  const usageBar = (each) => bar([["used", each.usage]], largest(rivals.get(contestOf(each)), ({ usage }) => usage));
  const name = (each) => (isQueue(each) ? queueLink(context, each.name, each.kind)
    : each.kind === "user" ? userLink(context, each.name) : h("bdi", {}, each.name));
  const columns = [
    ["Name", (each) => [name(each), h("small", { class: "muted wide" }, ` ${words(each.kind)}`)]],
    ["Within", (each) => queueLink(context, each.within, isQueue(each) && "cohort") || muted("the pool")],
    ["Place", (each) => count(each.place ?? 0), "number"],
    ["Weight", (each) => count(each.weight), "number wide"],
    ["Recent hours, and usage", (each) => meter(resourcesText(each.hours), h("b", {}, SHARE.format(each.usage)), usageBar(each)), "tree-bars"],
  ];
  const page = pageOf(context, shares, PAGE_SIZE);
  return [
    filters(
      textFilter(context, "q", "Name contains", "any"),
      choiceFilter(context, "within", "Within", [["", "Anywhere"], ...new Set(all.map((each) => each.within).filter(Boolean).sort())])),
    shares.length ? [table(columns, page.items, (each) => JSON.stringify([each.kind, each.within, each.name])), pager(context, page)] : empty("Nobody matches"),
  ];
}
