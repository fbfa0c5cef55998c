// Quantities as numbers and as text. They are rounded for reading; the API has them exactly.
const BYTE_UNITS = ["", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"];
const FINE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const COARSE = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

/** The API writes a number, digits, or thousandths such as "500m". */
export const number = (quantity = 0) => (quantity.endsWith?.("m") ? parseFloat(quantity) / 1000 : Number(quantity));
export const held = (resources, name) => (Object.hasOwn(resources ?? {}, name) ? number(resources[name]) : 0);
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
export const largest = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);
export const count = (value) => (Math.abs(value) < 10 ? FINE : COARSE).format(value);
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const isBytes = (resource) => /memory|storage|hugepages/.test(resource);

/** 0% and 100% are kept for none and for all. */
export function percent(share) {
  const rounded = Math.round(100 * share);
  return `${share > 0 && share < 1 ? Math.min(99, Math.max(1, rounded)) : rounded}%`;
}

export function amount(value, resource) {
  const power = isBytes(resource) && value >= 1 ? Math.min(6, Math.floor(Math.log2(value) / 10)) : 0;
  return count(value / 1024 ** power) + BYTE_UNITS[power];
}

/** Accelerators come first, as they are what people compete for. */
export function inOrder(resources) {
  const rank = (name) => (/gpu|tpu/i.test(name) ? 0 : name === "cpu" ? 1 : 2);
  return [...new Set(resources)].sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));
}

export function resourcesText(resources = {}) {
  return inOrder(Object.keys(resources))
    .filter((name) => held(resources, name))
    .map((name) => `${amount(held(resources, name), name)} ${name}`)
    .join(" · ");
}
