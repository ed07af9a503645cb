// @ts-check
// The list of incidents: each time that the fleet fell back, failed or did harm.

import { el, fill, say } from "../assets/dom.js";
import { clock, counted, duration, moment } from "../assets/format.js";
import { STATES, badge } from "./fleet.js";
import { explained } from "./prose.js";

/** @typedef {{state: keyof typeof STATES, from: number, to: number}} Span */
/** @typedef {Span & {open: boolean, causes: (Span & {explanation: import("./prose.js").Explanation})[]}} Incident */
/** @typedef {{incidents: Incident[], starts: number[], began?: number}} View Its incidents are the latest first. */

/** @param {Incident} incident */
export const length = ({ from, to, open }) => (open ? `has lasted ${duration(to - from)} so far` : `lasted ${duration(to - from)}`);

/** @param {View} view */
export function summarise({ incidents, starts, began }) {
  const longest = incidents.toSorted((a, b) => b.to - b.from - (a.to - a.from))[0];
  const when = began ? `since this process started, on ${moment(began)}` : "in the last 24 hours";
  const restart = starts.findLast((at) => at !== began);
  const gap = restart ? ` It restarted on ${moment(restart)}, and recorded nothing while it was down.` : "";
  if (!longest) return `None ${when}.${gap}`;
  const which = incidents.length > 1 ? ` The longest began on ${moment(longest.from)} and ${length(longest)}.` : "";
  return `${counted(incidents.length, "incident")} ${when}.${gap}${which}`;
}

/** The latest comes first. Where there are several, each says when it held. @param {Incident} incident */
function causes({ causes }) {
  return causes.toSorted((a, b) => b.to - a.to).map(({ state, from, to, explanation }) => {
    const when = causes.length > 1 ? [el("b", {}, `${STATES[state][1]}, ${clock(from)} to ${clock(to)}. `)] : [];
    return el("p", { className: "note" }, ...when, ...explained(explanation));
  });
}

/** @param {View} view */
export function showIncidents(view) {
  say("incidents-note", summarise(view));
  fill("incidents", view.incidents.map((incident) => {
    const [tone, label] = STATES[incident.state];
    const when = el("p", { className: "row" }, badge(tone, label), el("b", {}, `${moment(incident.from)}, ${length(incident)}`));
    return el("li", {}, when, el("div", {}, ...causes(incident)));
  }));
}
