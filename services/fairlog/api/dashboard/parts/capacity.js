// What a pool's nodes hold, and how much of it is taken.
import { held, inOrder, sum } from "../core/amounts.js";
import { COSTLY_REST_MS } from "../core/context.js";
import { memo } from "../core/dom.js";

const keptCapacity = memo();

export const nodeResources = (nodes) => inOrder(nodes.flatMap((node) => Object.keys(node.capacity)));

export function taken(node, resource) {
  return sum([node.occupied, node.allocating, node.allocated, node.preempting], (part) => held(part, resource));
}

export function capacityOf(nodes) {
  return new Map(nodeResources(nodes).map((name) => [name, sum(nodes, (node) => held(node.capacity, name))]));
}

/** For pages that are not about nodes, where it may be some seconds old. */
export function askCapacity(context) {
  const hasNodes = context.at || context.pool.nodes > 0;
  const nodes = hasNodes && context.ask("nodes", {}, { restMs: 3 * COSTLY_REST_MS }).data?.items;
  return nodes ? keptCapacity([nodes], () => capacityOf(nodes)) : new Map();
}
