import { h } from "../core/dom.js";
import { answered, empty, heading } from "../parts/blocks.js";
import { askCapacity } from "../parts/capacity.js";
import { choiceFilter, filters, pageOf, pager, textFilter } from "../parts/controls.js";
import { noQueues, queueTree, resourcesOf, treeRows } from "../parts/queue-tree.js";

const PAGE_SIZE = 100;

export function queuesPage(context) {
  const { q = "", resource } = context.route;
  const query = context.ask("queues");
  const capacity = askCapacity(context);
  const draw = ({ items: queues }) => {
    const all = treeRows(queues);
    const rows = all.filter(({ name }) => name.toLowerCase().includes(q.trim().toLowerCase()));
    if (!rows.length) return all.length ? empty("No queue matches", "Try a shorter part of its name.") : noQueues();
    const page = pageOf(context, rows, PAGE_SIZE);
    return [queueTree(context, page.items, { resource, capacity, isBrief: !resource }), pager(context, page)];
  };
  return [
    heading("Queues", "Each queue against its guarantee. A cohort's numbers include all below it. Choose a resource to see its flavors apart."),
    h("section", { class: "card" },
      filters(
        textFilter(context, "q", "Name contains", "any"),
        choiceFilter(context, "resource", "Resource", [["", "All resources"], ...resourcesOf(query.data?.items ?? [])])),
      answered(query, draw)),
  ];
}
