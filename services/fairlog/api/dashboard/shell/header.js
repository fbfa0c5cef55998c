import { forgetToken, hasToken } from "../core/api.js";
import { h } from "../core/dom.js";
import { address, currentRoute, go } from "../core/route.js";
import { isOnlyForChecks, system } from "../core/system.js";
import { PAGES } from "../pages/index.js";
import { themeButton } from "./theme.js";

export function header(page, context) {
  return h("div", { class: "header-row" },
    h("button", { class: "skip", onclick: () => document.getElementById("main").focus() }, "Skip to content"),
    h("a", { class: "brand", href: context ? context.link("") : "#/" }, h("img", { src: "logo.svg", alt: "" }), "fairlog"),
    context && !isOnlyForChecks() && tabs(page, context),
    h("div", { class: "tools" }, isOnlyForChecks() ? poolField() : system.pools?.length > 0 && poolChoice(page, context), account(), themeButton()));
}

function tabs(current, context) {
  return h("nav", { "aria-label": "Pages" },
    [...PAGES].filter(([name, page]) => page.tab === name).map(([name, page]) =>
      h("a", { href: context.link(name), "aria-current": current?.tab === name && "page" }, page.title)));
}

/** The pages that share a tab. */
export function sections(current, context) {
  const pages = [...PAGES].filter(([, page]) => page.tab === current.tab && !page.oneOf);
  return pages.length > 1 && !current.oneOf && !isOnlyForChecks() && h("nav", { class: "sections", "aria-label": "Related pages" },
    pages.map(([name, page]) => h("a", { href: context.link(name), "aria-current": page === current && "page" }, page.section ?? page.title)));
}

function poolField() {
  const onchange = ({ target }) => go(address({ page: "approvals", pool: target.value.trim() }));
  return h("label", { class: "field inline" }, h("span", {}, "Pool"), h("input", { value: currentRoute().pool ?? "default", size: 12, onchange }));
}

function poolChoice(page, context) {
  const onchange = ({ target }) => go(address({ page: page?.tab ?? "", pool: target.value }));
  return h("label", { class: "field inline" }, h("span", {}, "Pool"),
    h("select", { value: context?.pool.name ?? "", onchange },
      system.pools.map(({ name }) => h("option", { key: name, value: name }, name))));
}

function account() {
  const onclick = () => {
    forgetToken();
    location.reload();
  };
  return system.me?.user && [
    h("bdi", { class: "who" }, system.me.user),
    hasToken() && h("button", { key: "sign out", onclick }, "Sign out"),
  ];
}
