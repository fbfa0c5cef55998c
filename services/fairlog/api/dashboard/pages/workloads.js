import { h } from "../core/dom.js";
import { answered, capital, empty, heading } from "../parts/blocks.js";
import { choiceFilter, filters, pager, textFilter } from "../parts/controls.js";
import { workloadTable } from "../parts/workload-table.js";

const PAGE_SIZE = 50;
const STATES = [
  ["", "Any state"],
  ["waiting", "Waiting"],
  ["running,admitted,evicting", "Running or admitted"],
  ...["suspended", "ended", "succeeded", "failed", "cancelled"].map((state) => [state, capital(state)]),
];

export function workloadsPage(context) {
  const { q = "", state, queue, user, group, after } = context.route;
  const [prefix, namespace] = q.trim().split("/", 2).reverse();
  const wanted = { prefix: prefix || null, namespace, state, queue: queue?.trim() || null, user: user?.trim() || null, group };
  const page = { ...wanted, after, limit: PAGE_SIZE };
  // A loose search reads every workload, so the view's indexes are tried first where they can be enough.
  const exact = !prefix && context.ask("workloads", page);
  const isLoose = prefix || (exact.data?.total === 0 && (wanted.queue || wanted.user));
  const query = isLoose ? context.ask("workloads", { ...page, loose: true }, { slot: "loose" }) : exact;
  const isFiltered = Object.values(wanted).some(Boolean) || after;
  return [
    heading("Workloads", "All that are live, and those that ended lately. Open one to see why it waits."),
    h("section", { class: "card" },
      filters(
        textFilter(context, "q", "Name contains", "name or namespace/name"),
        choiceFilter(context, "state", "State", STATES),
        textFilter(context, "queue", "Queue or cohort", "any"),
        textFilter(context, "user", "User", "anyone"),
        group && textFilter(context, "group", "Group", "any")),
      answered(query, (page) => page.items.length
        ? [workloadTable(context, page.items), pager(context, page)]
        : isFiltered ? noMatch(context, prefix && q.trim()) : noWorkloads())),
  ];
}

function noMatch(context, name) {
  return empty("No workload matches", h("a", { href: context.link("workloads") }, "Clear the filters"),
    name && [", or ", h("a", { href: context.link("workload", { name }) }, `look for "${name}" in the whole ledger`)], ".");
}

const noWorkloads = () => empty("No workloads yet", "Send one with ", h("code", {}, "fairlog submit"), ".");
