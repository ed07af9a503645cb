// Every node's staleness and replication lag, with the periods of fallback and of rest shaded.

import { el } from "../assets/dom.js";
import { NONE, duration } from "../assets/format.js";
import { Chart, colour, key } from "./chart.js";
import { restsWell } from "./figures.js";
import { periods } from "./history.js";

const NODE_COLOURS = 6;
// The scale is logarithmic, so that a minute's outage leaves 100 ms legible.
const TICKS = [1, 10, 100, 1000, 10_000, 60_000, 600_000, 3_600_000, 36_000_000, 360_000_000];

const logarithmic = {
  scale: { distr: 3, range: (_, min, max) => [min && min < 100 ? 1 : 10, 2.5 * (max || 1000)] },
  axis: {
    splits: (_plot, _axis, min, max) => TICKS.filter((tick) => tick >= min && tick <= max),
    filter: (_, ticks) => ticks,
    values: (_, ticks) => ticks.map(duration),
  },
  underlay: shade,
};
const band = (name, label) => el("li", {}, key(name, "band"), label);
const keys = ({ samples }) => [band("fallback", "Fallback to Postgres"), ...(samples.some(allRest) ? [band("resting", "All resting")] : [])];
const staleness = new Chart("staleness", { ...logarithmic, keys });
const replication = new Chart("replication", logarithmic);

function allRest(sample) {
  const nodes = Object.values(sample.nodes);
  return nodes.length > 0 && nodes.every(restsWell);
}

function shade(plot, view) {
  const { ctx, bbox } = plot;
  const x = (time) => plot.valToPos(Math.max(time, view.from), "x", true);
  ctx.save();
  // The seconds are filled as one shape, so that no seam shows between them.
  const rests = new Path2D();
  for (const { at } of view.samples.filter(allRest)) rests.rect(x(at - 1000), bbox.top, x(at) - x(at - 1000), bbox.height);
  ctx.fillStyle = `${colour("resting")}40`;
  ctx.fill(rests);
  ctx.fillStyle = `${colour("fallback")}30`;
  for (const { from, to } of periods(view.episodes)) ctx.fillRect(x(from), bbox.top, Math.max(2, x(to) - x(from)), bbox.height);
  ctx.restore();
}

function nodeLine(samples, id, i, figure) {
  const heard = samples.map((sample) => (Object.hasOwn(sample.nodes, id) ? sample.nodes[id] : null));
  const values = heard.map((node) => (Number.isFinite(node?.[figure]) ? Math.max(1, node[figure]) : null));
  const read = (index) => (values[index] ? duration(heard[index][figure]) : heard[index] && restsWell(heard[index]) ? "resting" : heard[index] ? "unknown" : NONE);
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

export function showStaleness(view) {
  const ids = [...new Set(view.samples.flatMap((sample) => Object.keys(sample.nodes)))].sort();
  const lines = (figure) => ids.map((id, i) => nodeLine(view.samples, id, i, figure));
  staleness.show(view, [...boundLines(view.samples), ...lines("staleness_ms")]);
  replication.show(view, lines("current_lag_ms"));
}
