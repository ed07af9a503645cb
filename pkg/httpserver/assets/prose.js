// @ts-check
// The server's messages, as people read them. It writes clauses joined by colons, from the effect
// through each cause to the cure, and puts commands in backticks.

import { el } from "./dom.js";
import { sentence } from "./format.js";

/** @param {string} text */
const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? el("code", {}, part) : part));

/**
 * Returns the first and last clauses as sentences, and any between them as a trail of smaller print.
 * @param {string} message
 * @returns {(Node | string)[]}
 */
export function prose(message) {
  // A colon between backticks has an odd number of them after it.
  const [first, ...trail] = message.split(/: (?=[^`]*(?:`[^`]*`[^`]*)*$)/);
  const last = trail.pop();
  if (!first) return [];
  const causes = trail.length === 1 ? withCode(sentence(trail[0])) : [el("span", { className: "trail" }, ...withCode(trail.join(" › ")))];
  const parts = [withCode(sentence(first)), ...(trail.length > 0 ? [causes] : []), ...(last ? [withCode(sentence(last))] : [])];
  return parts.flatMap((part, i) => (i > 0 ? [" ", ...part] : part));
}
