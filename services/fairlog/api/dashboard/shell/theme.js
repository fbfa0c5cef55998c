// Light or dark: the system's choice until the button is pressed.
import { h, svg } from "../core/dom.js";

const THEME = "fairlog.theme";
const systemTheme = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

function toggle() {
  const other = (localStorage.getItem(THEME) ?? systemTheme()) === "dark" ? "light" : "dark";
  if (other === systemTheme()) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, other);
  applyTheme();
}

export function themeButton() {
  const label = "Switch between light and dark";
  return h("button", { key: "theme", class: "icon", "aria-label": label, title: label, onclick: toggle },
    svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" },
      svg("circle", { cx: 8, cy: 8, r: 6.5, fill: "none", stroke: "currentColor", "stroke-width": 1.5 }),
      svg("path", { d: "M8 1.5a6.5 6.5 0 0 1 0 13z", fill: "currentColor" })));
}
