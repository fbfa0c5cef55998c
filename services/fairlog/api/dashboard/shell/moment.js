// The time slider. It steps by ledger entry, so that every step is a change however unevenly they came.
import { count } from "../core/amounts.js";
import { h } from "../core/dom.js";
import { afterPause, go, replace } from "../core/route.js";
import { system } from "../core/system.js";
import { localInput } from "../core/times.js";
import { staleness } from "./notices.js";

export function momentBar(context) {
  const { at, pool } = context;
  const seq = /^\d+$/.test(at) ? Number(at) : (context.seq ?? 1);
  const state = at ? "Past" : staleness() ? "Stale" : system.undecided ? "Stalled" : "Live";
  const position = `entry ${count(seq)} of ${count(pool.seq)}`;
  const slide = ({ target }) => {
    const chosen = target.value === target.max ? null : target.value;
    afterPause(() => replace(context.here({ at: chosen })));
  };
  return h("div", { class: "moment-row" },
    h("span", { class: `pulse ${state.toLowerCase()}` }, state),
    h("input", {
      type: "range", min: 1, max: pool.seq, value: seq, oninput: slide,
      "aria-label": "Moment in the ledger", "aria-valuetext": position,
    }),
    h("span", { class: "position" }, position),
    timeField(context));
}

function timeField(context) {
  const onsubmit = (event) => {
    event.preventDefault();
    const end = new Date(event.target.elements.time.value);
    end.setMilliseconds(999); // the field shows whole seconds, and means all that happened in that one
    go(context.here({ at: end < Date.now() ? end.toISOString() : null }));
  };
  return h("form", { onsubmit },
    h("input", {
      type: "datetime-local", name: "time", step: 1, required: true, "aria-label": "Go to a time",
      value: localInput(context.nowMs),
    }),
    h("button", {}, "Go"));
}
