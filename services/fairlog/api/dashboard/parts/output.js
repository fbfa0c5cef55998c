// The end of what a workload's command has written, followed while it runs.
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { answered, card, muted } from "./blocks.js";
import { choiceFilter, filters } from "./controls.js";

const MOST_SHOWN = 64_000; // bytes when it is asked for, and characters when it is kept
const CUT_CHARACTER_BYTES = 3; // the API keeps back a character until all its bytes are there
const COLOURS = /\x1b\[[\d;?]*[A-Za-z]/g;

/** Whoever may see the payload may see the output. */
export function outputCard(context, workload, view) {
  if (context.at || view.payload == null || !view.executor || !view.attempt) return null;
  const { attempt, pod } = context.route;
  const version = view.ended ?? Math.floor(Date.now() / 1000);
  const query = context.ask("output", { workload, attempt, pod }, { version, read: follow });
  return (query.error || query.data?.attempts.length > 0) && card("Output", null, answered(query, (output) => shown(context, output)));
}

/** Adds what is new to the answer `before`, and leaps to the end if one answer does not reach it. */
async function follow(url, signal, before) {
  const from = (after) => get(`${url}&after=${after}`, signal);
  let part = await from(before?.next ?? 0);
  const isSameFile = ["uid", "attempt", "pod"].every((field) => part[field] === before?.[field]);
  const end = part.pods.find(({ pod }) => pod === part.pod)?.end ?? 0;
  if ((before && !isSameFile) || end - part.next > CUT_CHARACTER_BYTES) part = await from(Math.max(0, end - MOST_SHOWN));
  const goesOn = isSameFile && part.offset === before.next;
  const text = (goesOn ? before.text : "") + part.text;
  return { ...part, text: text.slice(-MOST_SHOWN), isCut: (goesOn ? before.isCut : part.offset > 0) || text.length > MOST_SHOWN };
}

/** As a terminal would leave it: a progress bar writes over its own line. */
const readable = (text) => text.replace(COLOURS, "").split("\n").map((line) => line.split("\r").findLast(Boolean)).join("\n");

function shown(context, { attempts, attempt, pods, pod, text, isCut }) {
  const source = pods.find((each) => each.pod === pod);
  return [
    (attempts.length > 1 || pods.length > 1) && filters(
      choiceFilter(context, "attempt", "Attempt", attempts.map(String), String(attempt)),
      choiceFilter(context, "pod", "Pod", pods.map((each) => String(each.pod)), String(pod))),
    h("pre", { class: "output", tabindex: 0 }, h("code", {}, text ? readable(text) : muted("Nothing has been written."))),
    source && h("p", { class: "muted output-source" }, isCut && "This is only its end. ", "All of it is in ", h("code", {}, source.file), " on ", h("bdi", {}, source.host), "."),
  ];
}
