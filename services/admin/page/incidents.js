// @ts-check
// The list of incidents: each time that the fleet fell back, failed or did harm.

import { el, fill, say } from "../assets/dom.js";
import { clock, counted, duration } from "../assets/format.js";
import { prose } from "../assets/prose.js";
import { STATES, badge } from "./fleet.js";

/** @typedef {{state: keyof typeof STATES, from: number, to: number, open: boolean, cause?: string, reason?: string, nodes?: string[]}} Incident */

/** @type {Record<string, string>} */
const REASONS = {
  loading: "No filter had been loaded and proved",
  lagging: "The last proof was older than the bound",
  chain_broken: "A message may have been missed",
  source_changed: "The server, table or publication changed",
  damaged: "The audit found a name missing",
  wrong_subject: "The fleet’s filter is of other tables",
  wrong_source: "The node’s URL leads to another database",
  too_large: "The filter does not fit in memory",
  filter_unavailable: "The filter in Redis could not be read",
};

/** @param {Incident} incident */
export const length = ({ from, to, open }) => (open ? `has lasted ${duration(to - from)} so far` : `lasted ${duration(to - from)}`);

/** @param {Incident} incident */
export function cause({ cause, reason = "", nodes = [] }) {
  return cause ?? `${REASONS[reason] ?? reason}, on ${nodes.length === 1 ? nodes[0] : counted(nodes.length, "node")}.`;
}

/** @param {{incidents: Incident[], starts: number[]}} view Its incidents are the latest first. */
export function summarise({ incidents, starts }) {
  const longest = incidents.toSorted((a, b) => b.to - b.from - (a.to - a.from))[0];
  const start = starts.length > 0 ? ` This process started at ${clock(starts.at(-1))}, and recorded nothing while it was down.` : "";
  if (!longest) return `None in the last 24 hours.${start}`;
  const which = incidents.length > 1 ? "The longest" : "It";
  return `${counted(incidents.length, "incident")} in the last 24 hours. ${which} began at ${clock(longest.from)} and ${length(longest)}.${start}`;
}

/** @param {{incidents: Incident[], starts: number[]}} view */
export function showIncidents(view) {
  say("incidents-note", summarise(view));
  fill("incidents", view.incidents.map((incident) => {
    const [tone, label] = STATES[incident.state];
    const when = el("p", { className: "row" }, badge(tone, label), el("b", {}, `${clock(incident.from)}, ${length(incident)}`));
    return el("li", {}, when, el("p", { className: "note" }, ...prose(cause(incident))));
  }));
}
