// The fallbacks in a view, in words.

import { clock, counted, duration } from "../assets/format.js";
import { periods } from "./history.js";

const MAX_LISTED = 3;

const CAUSES = {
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

const length = ({ from, to, open }) => (open ? `has lasted ${duration(to - from)} so far` : `lasted ${duration(to - from)}`);

export function summarise({ samples, episodes, starts }) {
  const all = periods(episodes);
  const start = starts.length > 0 ? ` This process started at ${clock(starts.at(-1))}, and recorded nothing while it was down.` : "";
  if (all.length > 0) return `${counted(all.length, "fallback")} in the time shown. ${all.length > 1 ? "The latest" : "It"} began at ${clock(all.at(-1).from)} and ${length(all.at(-1))}.${start}`;
  return (samples.length === 0 ? "Waiting for the first sample." : "No node reported a fallback in the time shown.") + start;
}

// list gives the latest first.
export function list({ episodes }) {
  return periods(episodes).slice(-MAX_LISTED).reverse().map((period) => {
    const who = period.nodes.size === 1 ? [...period.nodes][0] : counted(period.nodes.size, "node");
    return `${clock(period.from)}, ${length(period)}. ${period.summary ?? `${CAUSES[period.reason] ?? period.reason}, on ${who}.`}`;
  });
}
