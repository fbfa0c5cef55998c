// The dialog that shows an action's dry run, and then what came of it.
import { count } from "../core/amounts.js";
import { h, patch } from "../core/dom.js";
import { amend, confirm, dismiss, proposal, rejectionOf } from "../core/proposal.js";
import { when } from "../core/times.js";
import { folded, muted, pill, sentence } from "../parts/blocks.js";
import { linkedSentence } from "../parts/links.js";
import { decision } from "../parts/story.js";

const OUTCOMES = ["evicted", "ended", "admitted", "held", "checking", "moved", "reserved", "waiting"]; // the harm first

export function showProposal(dialog, context) {
  dialog.onclose = dismiss;
  patch(dialog, proposal && context && form(context));
  if (!dialog.firstChild) dialog.close();
  else if (!dialog.open) dialog.showModal();
}

function form(context) {
  const { title, verb, entry, error, warning, tried, isBusy, editable, sent } = proposal;
  const maySend = tried && !isBusy && !rejectionOf(tried) && (!error || error.mayPass);
  const onsubmit = (event) => {
    event.preventDefault();
    if (maySend) confirm(event.target.elements.reason.value.trim());
  };
  return h("form", { class: "stack", onsubmit, key: proposal.key },
    h("h2", { id: "proposal-title" }, title),
    editable && !sent && numberField(editable),
    h("div", { class: "outcome", "aria-live": "polite" },
      warning && h("p", { class: "borrowed-text" }, warning),
      entry ? done(context, entry) : tried ? dryRun(context, tried) : isBusy && muted("Trying it on a copy of the pool…")),
    error && h("p", { class: "bad", role: "alert" }, sentence(error.message)),
    !entry && h("label", { class: "field", key: "reason" }, h("span", {}, "Why, for the ledger (optional)"),
      h("input", { name: "reason", maxlength: 256, autocomplete: "off", disabled: Boolean(sent) })),
    h("div", { class: "buttons", key: "buttons" },
      h("button", { type: "button", onclick: dismiss, autofocus: !editable }, "Close"),
      !entry && h("button", { class: "primary", disabled: !maySend }, tried && isBusy ? "Sending…" : verb)));
}

function numberField([name, label]) {
  const oninput = ({ target }) => amend(target.validity.valid && { [name]: target.valueAsNumber });
  return h("label", { class: "field", key: name }, h("span", {}, label), h("input", {
    type: "number", required: true, min: Number.MIN_SAFE_INTEGER, max: Number.MAX_SAFE_INTEGER, autofocus: true,
    value: proposal.event[name], oninput,
  }));
}

function dryRun(context, tried) {
  const rejection = rejectionOf(tried);
  if (rejection) return h("p", { class: "bad" }, `It would be rejected. ${sentence(rejection.message)}`);
  const effect = ({ workload, outcome, message, estimated_start: start }) => h("p", {},
    pill(outcome), " ", linkedSentence(context, message, workload), start && [" It would start at ", when(start), "."]);
  const inOrder = tried.effects.toSorted((a, b) => OUTCOMES.indexOf(a.outcome) - OUTCOMES.indexOf(b.outcome));
  return [
    h("p", {}, h("b", {}, `Dry run after entry ${count(tried.seq)}: `), `${tried.summary}.`),
    folded(inOrder.map(effect), "effect"),
  ];
}

function done(context, { seq, decisions }) {
  return [
    h("p", {}, h("b", {}, "Done."), ` It is entry ${count(seq)} of the ledger.`),
    folded(decisions.map((each) => decision(context, each)), "decision"),
  ];
}
