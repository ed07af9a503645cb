// Every node's staleness against the bound, with the periods of fallback shaded.

import { el, say } from "../assets/dom.js";
import { NONE, clock, counted, duration } from "../assets/format.js";
import { Chart, colour, key } from "./chart.js";
import { fallbacks } from "./history.js";

const NODE_COLOURS = 6;
// The scale is logarithmic, so that a minute's outage leaves 100 ms legible.
const TICKS = [1, 10, 100, 1000, 10_000, 60_000, 600_000, 3_600_000, 36_000_000, 360_000_000];

const chart = new Chart("staleness", {
  scale: { distr: 3, range: (_, min, max) => [min && min < 10 ? 1 : 10, 2.5 * (max || 1000)] },
  axis: {
    splits: (_plot, _axis, min, max) => TICKS.filter((tick) => tick >= min && tick <= max),
    filter: (_, ticks) => ticks,
    values: (_, ticks) => ticks.map(duration),
  },
  underlay: shadeFallbacks,
  keys: () => [el("li", {}, key("fallback", "band"), "Fallback to Postgres")],
});

function shadeFallbacks(plot, view) {
  const { ctx, bbox } = plot;
  const x = (time) => plot.valToPos(Math.max(time, view.from), "x", true);
  ctx.save();
  ctx.fillStyle = `${colour("fallback")}30`;
  for (const { from, to } of fallbacks(view.samples)) ctx.fillRect(x(from), bbox.top, Math.max(2, x(to) - x(from)), bbox.height);
  ctx.restore();
}

function nodeLine(samples, id, i) {
  const heard = samples.map((sample) => (Object.hasOwn(sample.nodes, id) ? sample.nodes[id] : null));
  const read = (index) => {
    const node = heard[index];
    if (node && node.staleness_ms !== null) return duration(node.staleness_ms);
    return node && !node.fresh ? "unknown" : NONE;
  };
  const values = heard.map((node) => (node && node.staleness_ms !== null ? Math.max(1, node.staleness_ms) : null));
  return { label: id, colour: `node-${i % NODE_COLOURS}`, values, read };
}

// Nodes may be given different bounds, and each gets a line.
function boundLines(samples) {
  const bounds = new Set(samples.flatMap((sample) => Object.values(sample.nodes).map((node) => node.bound_ms)));
  return [...bounds].filter((bound) => bound > 0).map((bound) => ({
    label: "Bound",
    colour: "bad",
    shape: "dashed",
    style: { width: 1.5, dash: [6, 5] },
    values: samples.map(() => bound),
    read: () => duration(bound),
  }));
}

function describe({ samples, to }) {
  if (samples.length === 0) return "Waiting for the first sample.";
  const periods = fallbacks(samples);
  const last = periods.at(-1);
  if (!last) return "No node fell back to Postgres in the time shown.";
  const length = duration(1000 * Math.round((last.to - last.from) / 1000));
  const course = last.to === to ? `has lasted ${length} so far` : `lasted ${length}`;
  return `${counted(periods.length, "fallback")} in the time shown. ${periods.length > 1 ? "The latest" : "It"} began at ${clock(last.from)} and ${course}.`;
}

export function showStaleness(view) {
  const ids = [...new Set(view.samples.flatMap((sample) => Object.keys(sample.nodes)))].sort();
  chart.show(view, [...boundLines(view.samples), ...ids.map((id, i) => nodeLine(view.samples, id, i))]);
  say("fallbacks", describe(view));
}
