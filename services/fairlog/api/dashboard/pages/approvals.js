// Work whose room is kept until an admission check is answered.
import { resourcesText } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { duration, when } from "../core/times.js";
import { checkActions } from "../parts/actions.js";
import { answered, empty, heading, table } from "../parts/blocks.js";
import { choiceFilter, filters, pageOf, pager } from "../parts/controls.js";
import { queueLink, userLink, workloadLink } from "../parts/links.js";

const PAGE_SIZE = 50;

export function approvalsPage(context) {
  return [
    heading("Approvals", "Work whose room is kept until an admission check is answered, longest first."),
    h("section", { class: "card" }, answered(context.ask("checks"), ({ items }) => items.length
      ? [filters(choiceFilter(context, "check", "Check", [["", "Any check"], ...items.map(({ name }) => name)])), awaiting(context, items)]
      : empty("No admission checks", "Send ", h("code", {}, "admission_check.set"), ", and name the check in a ClusterQueue."))),
  ];
}

function awaiting(context, checks) {
  const rows = checks
    .filter(({ name }) => name === (context.route.check ?? name))
    .flatMap((check) => check.awaiting.map((work) => ({ ...work, check: check.name })))
    .sort((a, b) => Date.parse(a.since) - Date.parse(b.since));
  if (!rows.length) return empty("Nothing awaits an answer");
  const columns = [
    ["Workload", (each) => [workloadLink(context, each.workload), h("small", { class: "muted block" }, resourcesText(each.requests))]],
    ["Check", (each) => each.check],
    ["User", (each) => userLink(context, each.user), "wide"],
    ["Queue", (each) => queueLink(context, each.cluster_queue), "wide"],
    ["Waited", (each) => duration(context.nowMs - Date.parse(each.since)), "number wide"],
    ["Due", (each) => when(each.due[each.check]), "wide"],
    ["Answer", (each) => checkActions(context, each.check, each)],
  ];
  const page = pageOf(context, rows, PAGE_SIZE);
  return [table(columns, page.items, (each) => `${each.uid} ${each.check}`), pager(context, page)];
}
