// All that chooses a view is in the address: #/PAGE?pool=&at=&name=&FILTERS
import { withQuery } from "./api.js";

export const TYPING_PAUSE_MS = 150;
let listener;
let timer;

export function currentRoute() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const route = { ...Object.fromEntries([...new URLSearchParams(query)].filter(([, value]) => value)), page };
  route.at &&= route.at.replace(/ (\d\d:\d\d)$/, "+$1"); // a query reads the + of a zone as a space
  return route;
}

export const address = ({ page, ...parameters }) => withQuery(`#/${page}`, parameters);

export function onRoute(callback) {
  listener = callback;
  addEventListener("hashchange", () => {
    clearTimeout(timer);
    callback();
  });
}

export function go(href) {
  location.hash = href;
}

/** Changes the address without a step in the browser's history. */
export function replace(href) {
  history.replaceState(null, "", href);
  listener();
}

/** Runs the last action given, once typing or dragging pauses. */
export function afterPause(action) {
  clearTimeout(timer);
  timer = setTimeout(action, TYPING_PAUSE_MS);
}
