import { hasToken, keepToken } from "../core/api.js";
import { h } from "../core/dom.js";
import { poll, system } from "../core/system.js";
import { sentence } from "../parts/blocks.js";

function submit(event) {
  event.preventDefault();
  keepToken(event.target.elements.token.value.trim().replace(/^Bearer\s+/i, ""));
  poll();
}

export function signIn() {
  return h("form", { class: "card sign-in", onsubmit: submit },
    h("h1", {}, "Sign in"),
    h("p", { class: "muted" }, "This server asks for a token. Your administrator has one for you. It is kept until you close this tab."),
    h("label", { class: "field" }, h("span", {}, "Token"),
      h("input", {
        type: "password", name: "token", required: true, autofocus: true, autocomplete: "off",
        pattern: "[ -~]+", title: "A token has only ASCII letters, digits and punctuation.",
      })),
    hasToken() && h("p", { class: "bad", role: "alert" }, sentence(system.error.message)),
    h("button", { class: "primary" }, "Sign in"));
}
