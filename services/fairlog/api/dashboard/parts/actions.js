// The buttons that propose an action. They are offered only in the present, and only to those who may use them.
import { h } from "../core/dom.js";
import { propose } from "../core/proposal.js";
import { system } from "../core/system.js";
import { when } from "../core/times.js";
import { muted } from "./blocks.js";

const ANSWERS = [["ready", "Approve"], ["retry", "Put off"], ["rejected", "Reject"]];

const button = (context, text, about) => h("button", { key: text, onclick: () => propose(context, about) }, `${text}…`);
const buttons = (context, each) => !context.at && h("div", { class: "buttons" }, each);

/** With its uid, an event cannot reach another workload that takes the name meanwhile. */
function eventAbout(key, uid, type, fields) {
  const [namespace, name] = key.split("/");
  return { type: `workload.${type}`, namespace, name, uid, ...fields };
}

export function workloadActions(context, { workload: key, uid }, priority) {
  if (context.at) return null;
  const [namespace, name] = key.split("/");
  const { allowed = [] } = context.ask("actions", { namespace, name }).data ?? {};
  const act = (text, verb, type, fields, more) =>
    button(context, text, { title: `${verb} ${key}?`, verb: `${verb} it`, event: eventAbout(key, uid, type, fields), ...more });
  const drawn = {
    prioritize: () => priority != null && act("Change priority", "Change the priority of", "updated", { priority },
      { verb: "Change it", editable: ["priority", "Priority"] }),
    suspend: () => act("Suspend", "Suspend", "updated", { active: false }),
    resume: () => act("Resume", "Resume", "updated", { active: true }),
    cancel: () => act("Cancel", "Cancel", "cancelled"),
  };
  return buttons(context, allowed.map((action) => drawn[action]?.()));
}

export function nodeActions(context, { name, cordoned }) {
  const [verb, type] = cordoned ? ["Uncordon", "node.uncordoned"] : ["Cordon", "node.cordoned"];
  return system.me.admin && buttons(context, button(context, verb, { title: `${verb} node ${name}?`, verb: `${verb} it`, event: { type, name } }));
}

export function checkActions(context, check, { workload: key, uid }) {
  return (system.me.admin || system.me.checks.includes(check)) && buttons(context, ANSWERS.map(([state, verb]) => button(context, verb, {
    title: `${verb} ${key}, for admission check ${check}?`, verb, reasonField: "message", event: eventAbout(key, uid, "checked", { check, state }),
  })));
}

/** Whose work a remedy touches is not known here, so its dry run may still be refused. */
export function remedyAction(context, { summary, event }, madeAt) {
  if (context.at) return null;
  if (event.time) return h("p", { class: "muted" }, "It can be applied from ", when(event.time), ".");
  const maySend = ({ type, check }) => (type === "workload.checked" ? system.me.checks.includes(check) : type.startsWith("workload."));
  if (!system.me.admin && !event.events.every(maySend)) return muted("An administrator can apply it.");
  return buttons(context, button(context, "Apply", { title: `Apply this remedy: ${summary}?`, verb: "Apply it", event, madeAt }));
}
