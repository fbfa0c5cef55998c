// Draws the whole page from the address and the latest answers, whenever either changes.
import { h, patch } from "./core/dom.js";
import { poolContext } from "./core/context.js";
import { comeFromIssuer } from "./core/oidc.js";
import { dismiss, onProposal } from "./core/proposal.js";
import { isLoading, onAnswer, settle } from "./core/queries.js";
import { currentRoute, onRoute } from "./core/route.js";
import { isOnlyForChecks, system, watchSystem } from "./core/system.js";
import { PAGES, pageAt } from "./pages/index.js";
import { noMoment, noPage, noPool, welcome } from "./pages/welcome.js";
import { loading } from "./parts/blocks.js";
import { header, sections } from "./shell/header.js";
import { momentBar } from "./shell/moment.js";
import { notices } from "./shell/notices.js";
import { showProposal } from "./shell/proposal.js";
import { signIn } from "./shell/sign-in.js";
import { applyTheme } from "./shell/theme.js";
import { showTips } from "./shell/tips.js";

const main = document.getElementById("main");
let shownPlace = null;
let isDrawDue = false;

function choosePool(route) {
  const named = (name) => system.pools?.find((pool) => pool.name === name);
  return route.pool ? named(route.pool) : (named("default") ?? system.pools?.[0]);
}

function content(route, page, context) {
  if (system.needsToken) return signIn();
  if (!system.pools) return system.error ? null : loading();
  if (!page) return noPage();
  if (context?.badMoment) return noMoment(context);
  if (context) return [sections(page, context), page.draw(context)];
  return system.pools.length || isOnlyForChecks() ? noPool(route.pool ?? "default") : welcome();
}

function draw() {
  const route = currentRoute();
  const page = isOnlyForChecks() ? PAGES.get("approvals") : pageAt(route);
  const pool = choosePool(route);
  const place = JSON.stringify([route.page, pool?.name, route.name, route.kind, system.needsToken]);
  const context = pool && poolContext(route, pool, place);
  patch(main, h("div", { class: "page", key: place }, content(route, page, context)));
  patch(document.getElementById("header"), header(page, context));
  patch(document.getElementById("moment"), context && !isOnlyForChecks() && momentBar(context));
  showProposal(document.getElementById("proposal"), context);
  settle();
  patch(document.getElementById("notices"), notices(context));
  main.setAttribute("aria-busy", isLoading());
  document.title = [route.name, page?.title, pool?.name, "fairlog"].filter(Boolean).join(" · ");
  if (shownPlace && place !== shownPlace && !document.activeElement.matches("select")) arrive();
  shownPlace = system.pools || system.needsToken ? place : null;
}

function arrive() {
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function drawSoon() {
  if (isDrawDue) return;
  isDrawDue = true;
  requestAnimationFrame(() => {
    isDrawDue = false;
    draw();
  });
}

applyTheme();
showTips(document.getElementById("tip"));
onRoute(draw);
onAnswer(drawSoon);
onProposal(drawSoon);
addEventListener("hashchange", dismiss);
await comeFromIssuer();
watchSystem(drawSoon);
draw();
