import { hasToken, keepToken } from "../core/api.js";
import { h } from "../core/dom.js";
import { goToIssuer, oidc } from "../core/oidc.js";
import { poll, system } from "../core/system.js";
import { sentence } from "../parts/blocks.js";

function useToken(event) {
  event.preventDefault();
  oidc.error = null;
  keepToken(event.target.elements.token.value.trim().replace(/^Bearer\s+/i, ""));
  poll();
}

export function signIn() {
  const { issuer } = oidc;
  const error = oidc.error ?? (hasToken() && system.error);
  const onclick = () => goToIssuer().then(() => oidc.error && poll());
  return h("div", { class: "card sign-in" },
    h("h1", {}, "Sign in"),
    error && h("p", { class: "bad", role: "alert" }, sentence(error.message)),
    issuer ? [
      h("button", { class: "primary", autofocus: true, onclick }, `Sign in at ${new URL(issuer).host}`),
      h("details", {}, h("summary", {}, "Use a token instead"), tokenForm(false)),
    ] : [h("p", { class: "muted", key: "about" }, "This server asks for a token. Your administrator has one for you."), tokenForm(true)],
    h("p", { class: "muted", key: "how long" }, "You stay signed in until you close this tab."));
}

function tokenForm(isOnlyWay) {
  return h("form", { class: "stack", onsubmit: useToken },
    h("label", { class: "field" }, h("span", {}, "Token"),
      h("input", {
        type: "password", name: "token", required: true, autofocus: isOnlyWay, autocomplete: "off",
        pattern: "[ -~]+", title: "A token has only ASCII letters, digits and punctuation.",
      })),
    h("button", { class: isOnlyWay && "primary" }, "Sign in"));
}
