import { count, resourcesText } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { duration } from "../core/times.js";
import { muted, pill, table, words } from "./blocks.js";
import { queueLink, userLink, workloadKey, workloadLink } from "./links.js";

export const ageOf = (context, workload) => duration(context.nowMs - Date.parse(workload.submitted));

function stateCell(workload) {
  const note = workload.place ? `#${count(workload.place)} in line`
    : workload.waits_for ? `for ${workload.waits_for}` : workload.reason && words(workload.reason);
  return [pill(workload.state), note && h("small", { class: "muted wide" }, ` ${note}`)];
}

export function workloadTable(context, workloads) {
  const columns = [
    ["Workload", (each) => workloadLink(context, workloadKey(each))],
    ["State", stateCell],
    ["Queue", (each) => queueLink(context, each.cluster_queue) ?? muted(each.queue)],
    ["User", (each) => userLink(context, each.user), "wide"],
    ["Requests", (each) => resourcesText(each.requests), "wide"],
    ["Priority", (each) => count(each.priority), "number wide"],
    ["Age", (each) => ageOf(context, each), "number"],
  ];
  return table(columns, workloads, (each) => each.uid);
}
