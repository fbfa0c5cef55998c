// What is shown when there is no such pool, page or moment.
import { h } from "../core/dom.js";
import { code, empty, sentence } from "../parts/blocks.js";

const STEPS = [
  ["Describe your queues and their quotas", "fairlog apply examples/cluster.yaml"],
  ["Send some work", "fairlog publish examples/jobs.jsonl"],
];

export function welcome() {
  return h("section", { class: "card welcome" },
    h("h1", {}, "Nothing is scheduled yet"),
    h("p", { class: "muted" }, "A pool appears here with its first event, without a reload. To try the example cluster:"),
    h("ol", { class: "points" }, STEPS.map(([text, command]) => h("li", {}, h("p", {}, text), code(command)))),
    h("p", { class: "muted" }, "Programs send events to ", h("code", {}, "POST /v1/events"), ", which ",
      h("a", { href: "openapi.json" }, "openapi.json"), " describes."));
}

const lost = (title) => h("section", { class: "card" }, empty(title, h("a", { href: "#/" }, "Go to the front page")));
export const noPool = (name) => lost(`There is no pool "${name}"`);
export const noMoment = ({ badMoment }) =>
  h("section", { class: "card" }, empty("There is no such moment", sentence(badMoment.message)));
export const noPage = () => lost("There is no such page");
