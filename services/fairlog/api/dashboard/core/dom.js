// Builds elements, and changes the page in place so that focus, scroll and selection stay.
// Strings only ever become text nodes or attribute values: nothing here parses markup.
const SVG = "http://www.w3.org/2000/svg";
const BEING_EDITED = "[type=range]:active, form:focus-within > input";

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

/** Besides attributes there are `key` (identity among siblings), `style` (an object), `value` and functions. */
function fill(element, attributes, children) {
  element.given = attributes ?? {};
  for (const child of present(children)) element.append(child);
  for (const [name, value] of Object.entries(element.given)) set(element, name, value);
  return element;
}

function set(element, name, value) {
  if (name === "key") return;
  if (name === "style") {
    element.style.cssText = "";
    for (const [property, each] of Object.entries(value ?? {})) element.style.setProperty(property, each);
  } else if (name === "tip" || name.startsWith("on")) element[name] = value ?? null;
  else if (name === "value") {
    if (!element.matches(BEING_EDITED) && element.value !== String(value)) element.value = value ?? "";
  } else if (value == null || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}

const identity = (node) => `${node.nodeName} ${node.given?.key ?? ""}`;

/** Makes the children of `parent` look like `children`, keeping the nodes that it can. */
export function patch(parent, ...children) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = present(children).map((child) => {
    const fresh = child instanceof Node ? child : document.createTextNode(child);
    const old = spare.get(identity(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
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

function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  const before = old.given;
  old.given = fresh.given;
  patch(old, [...fresh.childNodes]);
  for (const name of Object.keys({ ...before, ...fresh.given })) {
    if (before[name] !== fresh.given[name] || old instanceof HTMLSelectElement) set(old, name, fresh.given[name]);
  }
  return old;
}
