// One tooltip for all elements that have a `tip`: a function that gives its content.
import { patch } from "../core/dom.js";

const GAP_PX = 8;

export function showTips(box) {
  const hide = () => (box.hidden = true);
  const show = ({ target }) => {
    let owner = target;
    while (owner && !owner.tip) owner = owner.parentElement;
    if (!owner) return hide();
    patch(box, owner.tip());
    box.hidden = false;
    place(box, owner.getBoundingClientRect());
  };
  addEventListener("pointerover", show);
  addEventListener("focusin", show);
  addEventListener("hashchange", hide);
  addEventListener("keydown", ({ key }) => key === "Escape" && hide());
}

function place(box, owner) {
  const right = owner.right + GAP_PX;
  const left = right + box.offsetWidth < innerWidth - 2 * GAP_PX ? right : owner.left - GAP_PX - box.offsetWidth;
  const top = Math.min(owner.top + 2 * GAP_PX, innerHeight - box.offsetHeight - GAP_PX);
  box.style.translate = `${Math.max(GAP_PX, left) + scrollX}px ${top + scrollY}px`;
}
