// One workload: why it waits or where it runs, and all that has happened to it.
import { count, resourcesText } from "../core/amounts.js";
import { COSTLY_REST_MS } from "../core/context.js";
import { h } from "../core/dom.js";
import { duration, when } from "../core/times.js";
import { answered, card, chips, code, facts, heading, labelChips, muted, pill, sentence } from "../parts/blocks.js";
import { outlook, reasonList, remedyList } from "../parts/explanation.js";
import { listed, nodeLink, queueLink, userLink } from "../parts/links.js";
import { story } from "../parts/story.js";
import { timeline } from "../parts/timeline.js";

export function workloadPage(context) {
  const query = context.ask("explanation", { workload: context.route.name });
  const explained = query.data;
  return [
    heading([h("bdi", {}, explained?.workload ?? context.route.name), " ", explained && pill(explained.state)]),
    answered(query, () => sections(context, explained)),
  ];
}

function sections(context, explained) {
  const { workload: key, uid, state, reasons, remedies } = explained;
  const [namespace, name] = key.split("/");
  const view = context.ask("workloads", { namespace, name }).data?.items.find((each) => uid == null || each.uid === uid);
  // These two read the whole ledger, so they are asked again only when this workload has changed.
  const version = JSON.stringify([uid, state, reasons?.[0].code, reasons?.[0].resource, view?.attempt, view?.priority, view?.queue]);
  const life = context.ask("explanation", { workload: key, timeline: true, quick: true }, { slot: "life", version, restMs: COSTLY_REST_MS });
  return h("div", { class: "with-side" },
    h("div", { class: "stack" },
      reasons
        ? card("Why it waits", null, outlook(explained), reasonList(context, reasons))
        : card("Now", null, h("p", { class: "summary" }, `${explained.summary}.`)),
      remedies && card("What would start it", muted("Any one is enough"), remedyList(context, remedies)),
      card("Timeline", null, answered(life, (data) => [
        timeline(context, data),
        data.evictions?.map((each) => h("p", { class: "muted" }, when(each.time), " ", sentence(each.message))),
      ])),
      card("History", null, story(context, { kind: "workload", name: key }, version))),
    card("Details", null, details(context, explained, view ?? {})));
}

function details(context, explained, view) {
  const assignments = explained.assignments ?? [];
  const nodes = [...new Set(assignments.flatMap((each) => Object.keys(each.nodes ?? {})))];
  const podSet = ({ name = "main", count: pods = 1, requests }) => h("div", {}, `${name}: ${count(pods)} × ${resourcesText(requests)}`);
  return facts([
    ["ClusterQueue", queueLink(context, explained.cluster_queue ?? view.cluster_queue)],
    ["Submitted to", view.queue],
    ["Place in line", explained.place && count(explained.place)],
    ["User", view.user && userLink(context, view.user)],
    ["Groups", chips(view.groups ?? [])],
    ["Priority", view.priority],
    ["Requests", resourcesText(explained.requests ?? view.requests)],
    ["Pod sets", view.pod_sets?.map(podSet)],
    ["Flavors", chips([...new Set(assignments.flatMap((each) => Object.values(each.flavors ?? {})))])],
    ["Nodes", listed(nodes, (name) => nodeLink(context, name))],
    ["Time limit", view.max_runtime_s && duration(1000 * view.max_runtime_s)],
    ["Attempt", view.attempt > 0 && view.attempt],
    ["Submitted", when(explained.submitted ?? view.submitted)],
    ["Admitted", when(view.admitted)],
    ["Started", when(view.started)],
    ["Ended", when(view.ended)],
    ["Application", view.application],
    ["Tags", labelChips(view.tags)],
    ["Executor", view.executor],
    ["Payload", view.payload != null && code(JSON.stringify(view.payload))],
  ]);
}
