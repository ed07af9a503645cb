// @ts-check
// The server's messages, as people read them.

import { el } from "../assets/dom.js";
import { sentence } from "../assets/format.js";

/** @typedef {{effect?: string, cause?: string, cure?: string, evidence?: string}} Explanation */

/** The server puts commands in backticks. @param {string} text @returns {(Node | string)[]} */
const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? el("code", {}, part) : part));

/** Returns a message of one line as a sentence. @param {string} [line] */
export const prose = (line) => (line ? withCode(sentence(line)) : []);

/** Returns what users notice and why, then the cure, and then the evidence in small print. @param {Explanation} explanation */
export function explained({ effect, cause, cure, evidence }) {
  return [
    ...withCode([effect, cause].filter(Boolean).join(" ")),
    ...(cure ? [" ", el("span", { className: "cure" }, ...withCode(cure))] : []),
    ...(evidence ? [" ", el("samp", {}, evidence)] : []),
  ];
}
