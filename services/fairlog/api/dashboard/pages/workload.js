// One workload: why it waits or where it runs, and all that has happened to it.
import { count, resourcesText } from "../core/amounts.js";
import { COSTLY_REST_MS } from "../core/context.js";
import { h } from "../core/dom.js";
import { duration, when, withLocalTimes } from "../core/times.js";
import { checkActions, workloadActions } from "../parts/actions.js";
import { answered, card, chips, code, empty, facts, heading, labelChips, muted, pill } from "../parts/blocks.js";
import { outlook, reasonList, remedyList } from "../parts/explanation.js";
import { linkedSentence, listed, nodeLink, queueLink, userLink } from "../parts/links.js";
import { outputCard } from "../parts/output.js";
import { story } from "../parts/story.js";
import { timeline } from "../parts/timeline.js";

export function workloadPage(context) {
  const wanted = { workload: context.route.name, quick: true };
  const lately = context.ask("explanation", wanted);
  // One that ended long ago, or was rejected, is only in the ledger.
  const query = lately.error?.status === 404
    ? context.ask("explanation", { ...wanted, timeline: true, brief: true }, { slot: "old", version: "", restMs: COSTLY_REST_MS })
    : lately;
  const explained = query.data;
  const [namespace, name] = explained?.workload.split("/") ?? [];
  const listing = explained && context.ask("workloads", { namespace, name });
  const view = listing?.data?.items.find(({ uid }) => uid === (explained.uid ?? uid)) ?? {};
  return [
    heading([h("bdi", {}, explained?.workload ?? context.route.name), " ", explained && pill(explained.state)], null,
      explained && workloadActions(context, explained, view.priority)),
    query.error?.status === 404
      ? h("section", { class: "card" }, empty("There is no such workload at this moment", "Check its name, its namespace and the pool."))
      : answered(query, () => sections(context, explained, view, listing.data || listing.error)),
  ];
}

function sections(context, explained, view, isListed) {
  const eviction = ["waiting", "suspended", "evicting"].includes(explained.state) && explained.evictions?.at(-1);
  return h("div", { class: "with-side" },
    h("div", { class: "stack" },
      eviction && card(eviction.reason === "preempted" ? "It was preempted" : "It was evicted", when(eviction.time),
        h("p", { class: "summary" }, linkedSentence(context, eviction.message, eviction.by))),
      explained.reasons ? waitingCards(context, explained)
        : card(context.at ? "At that moment" : "Now", null, h("p", { class: "summary" }, `${withLocalTimes(explained.summary)}.`)),
      outputCard(context, explained.workload, view),
      isListed && lifeCards(context, explained, view)),
    card("Details", null, details(context, explained, view)));
}

/** The reasons come at once. The estimate and the remedies are tried on copies of the pool, which takes longer. */
function waitingCards(context, explained) {
  const full = context.ask("explanation", { workload: explained.workload }, { slot: "full", restMs: COSTLY_REST_MS });
  return [
    card("Why it waits", null, reasonList(context, explained.reasons), outlook(full.data ?? explained)),
    card("What would start it", full.data?.remedies?.length > 1 && muted("Any one is enough"), answered(full, (data) =>
      data.remedies ? remedyList(context, data) : empty("No small change was found", "The reasons above say what it lacks."))),
  ];
}

/** Both read the ledger, so they are asked again only when this workload has changed. */
function lifeCards(context, { workload, uid, state, reasons }, view) {
  const version = JSON.stringify([uid, state, reasons?.[0].code, reasons?.[0].resource, view.state, view.attempt, view.priority, view.queue]);
  const wanted = { workload, timeline: true, quick: true, brief: !context.route.whole };
  const life = context.ask("explanation", wanted, { slot: "life", version, restMs: COSTLY_REST_MS });
  return [
    card("Timeline", null, answered(life, (data) => timeline(context, data))),
    card("History", null, story(context, { kind: "workload", name: workload }, version)),
  ];
}

function podSet({ name = "main", count: most = 1, min_count: least, requests, topology = {} }, assignments) {
  const admitted = assignments.find((each) => each.name === name)?.count;
  const pods = `${admitted ? `${count(admitted)} of ` : least ? `${count(least)} to ` : ""}${count(most)}`;
  const closeness = [
    topology.required && `requires one ${topology.required}`,
    topology.preferred && `prefers one ${topology.preferred}`,
    ...(topology.slices ?? []).map(({ level, size }) => `slices of ${count(size)} in one ${level}`),
  ];
  return h("div", {}, [`${name}: ${pods} × ${resourcesText(requests)}`, ...closeness.filter(Boolean)].join(", "));
}

function details(context, explained, view) {
  const assignments = explained.assignments ?? [];
  const nodes = [...new Set(assignments.flatMap((each) => Object.keys(each.nodes ?? {})))];
  return facts([
    ["ClusterQueue", queueLink(context, explained.cluster_queue ?? view.cluster_queue)],
    ["Submitted to", view.queue],
    ["Place in line", explained.place && count(explained.place)],
    ["User", view.user && userLink(context, view.user)],
    ["Groups", chips(view.groups ?? [])],
    ["Priority", view.priority],
    ["Requests", resourcesText(explained.requests ?? view.requests)],
    ["Pod sets", view.pod_sets?.map((each) => podSet(each, view.assignments ?? []))],
    ["Awaits checks", Object.keys(view.awaited_checks ?? {}).map((check) => [chips([check]), checkActions(context, check, explained)])],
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
