// Describes elements, and changes the page in place to match, so that focus, scroll and selection stay.
// Strings only ever become text nodes or attribute values: nothing here parses markup.
const HTML = "http://www.w3.org/1999/xhtml";
const SVG = "http://www.w3.org/2000/svg";
const BEING_EDITED = "[type=range]:active, [type=number]:focus, form:focus-within > input";

/** Besides attributes it may be given `key` (identity among siblings), `style` (an object), `value` and functions. */
class Sketch {
  constructor(namespace, tag, given, children) {
    Object.assign(this, { namespace, tag, given, children, identity: `${tag} ${given.key ?? ""}` });
  }
}

export const h = (tag, given, ...children) => new Sketch(HTML, tag, given, children);
export const svg = (tag, given, ...children) => new Sketch(SVG, tag, given, children);

/** Gives the last result again while `inputs` are the same. `patch` skips a sketch that it has drawn. */
export function memo() {
  let last = { inputs: [] };
  return (inputs, make) => {
    if (inputs.some((input, index) => input !== last.inputs[index])) last = { inputs, result: make() };
    return last.result;
  };
}

/** Makes the children of `parent` look like `children`, keeping the nodes that it can. */
export function patch(parent, ...children) {
  const present = children.flat(Infinity).filter((child) => child != null && child !== false);
  if (!present.length && !parent.firstChild) return;
  const spare = Map.groupBy(parent.childNodes, (node) => node.sketch?.identity ?? node.nodeName);
  const wanted = present.map((child) => child instanceof Sketch
    ? element(spare.get(child.identity)?.shift() ?? document.createElementNS(child.namespace, child.tag), child)
    : text(spare.get("#text")?.shift() ?? new Text(), String(child)));
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of wanted) {
    // Moving an element takes its focus, so the others move around it.
    while (node !== next && node.contains(document.activeElement)) {
      next = next.nextSibling;
      next.previousSibling.remove();
    }
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function text(node, data) {
  if (node.data !== data) node.data = data;
  return node;
}

function element(node, sketch) {
  if (node.sketch === sketch) return node;
  const before = node.sketch?.given ?? {};
  node.sketch = sketch;
  patch(node, sketch.children);
  for (const name in before) if (!(name in sketch.given)) set(node, name, null);
  for (const name in sketch.given) {
    // A select loses its value when its options change.
    if (before[name] !== sketch.given[name] || sketch.tag === "select") set(node, name, sketch.given[name]);
  }
  return node;
}

function set(node, name, value) {
  if (name === "key") return;
  if (name === "style") {
    node.style.cssText = "";
    for (const [property, each] of Object.entries(value ?? {})) node.style.setProperty(property, each);
  } else if (name === "tip" || name.startsWith("on")) node[name] = value ?? null;
  else if (name === "value" && node.localName !== "option") {
    if (!node.matches(BEING_EDITED) && node.value !== String(value)) node.value = value ?? "";
  } else if (value == null || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}
