// A uPlot time chart that follows the page's size and colours, with a legend
// that reads out the values under the pointer or, without one, the latest.

import { byId, el, fill } from "../assets/dom.js";
import { clock } from "../assets/format.js";

const FONT = "11px Inter, system-ui, sans-serif";
const MAX_LEGEND = 12;
// A finger never leaves as a pointer does, so what it reads out ends by itself.
const TAP_MS = 4000;

// colour resolves one of the style sheet's variables, which a canvas cannot.
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export function key(name, shape = "") {
  const mark = el("span", { className: `key ${shape}` });
  mark.style.setProperty("--key", `var(--${name})`);
  return mark;
}

// markStarts draws a line wherever the process that keeps the history began.
function markStarts(plot, { starts }) {
  const { ctx, bbox } = plot;
  ctx.save();
  Object.assign(ctx, { fillStyle: colour("muted"), font: FONT.replace("11", 11 * devicePixelRatio), textBaseline: "bottom" });
  for (const at of starts) {
    const x = plot.valToPos(at, "x", true);
    const right = x > bbox.left + bbox.width / 2;
    ctx.textAlign = right ? "right" : "left";
    ctx.fillRect(x, 0, devicePixelRatio, bbox.top + bbox.height);
    ctx.fillText("Process started", x + (right ? -4 : 4) * devicePixelRatio, bbox.top);
  }
  ctx.restore();
}

export class Chart {
  #name;
  #options;
  #plot;
  #labels;
  #view;
  #lines;
  #tap;

  // options: scale and axis are uPlot's for y; underlay paints behind the
  // lines; keys gives further entries for the legend, which lists a stacked chart
  // from the bottom up.
  constructor(name, options) {
    this.#name = name;
    this.#options = options;
    new ResizeObserver(() => this.#plot?.setSize(this.#size())).observe(byId(`${name}-chart`));
    byId(`${name}-chart`).addEventListener("pointerdown", (event) => {
      clearTimeout(this.#tap);
      if (event.pointerType === "mouse" || event.target !== this.#plot?.over) return;
      this.#plot.setCursor({ left: event.offsetX, top: event.offsetY });
      this.#tap = setTimeout(() => this.#plot.setCursor({ left: -10, top: -10 }), TAP_MS);
    });
  }

  // Each line has a label, a colour, values, read(index) for the legend, and
  // perhaps a shape for its key and a style for uPlot.
  show(view, lines) {
    this.#view = view;
    this.#lines = lines;
    const data = [view.samples.map((sample) => sample.at), ...lines.map((line) => line.values)];
    const labels = JSON.stringify(lines.map((line) => line.label));
    if (labels === this.#labels) {
      this.#plot.setData(data);
    } else {
      this.#labels = labels;
      this.#plot?.destroy();
      this.#plot = new uPlot(this.#settings(), data, byId(`${this.#name}-chart`));
    }
    this.#showLegend();
  }

  #size() {
    const { clientWidth: width, clientHeight: height } = byId(`${this.#name}-chart`);
    return { width, height };
  }

  #settings() {
    const { scale, axis, underlay } = this.#options;
    const plain = { font: FONT, stroke: () => colour("muted"), ticks: { show: false } };
    return {
      ...this.#size(),
      ms: 1,
      padding: [14, 24, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
      scales: { x: { range: () => [this.#view.from, this.#view.to] }, y: scale },
      axes: [
        { ...plain, size: 28, space: 80, grid: { show: false }, values: (_, times) => times.map(clock) },
        { ...plain, size: 54, grid: { stroke: () => colour("line"), width: 1 }, ...axis },
      ],
      series: [{}, ...this.#lines.map((line) => ({ stroke: () => colour(line.colour), width: 2, points: { show: false }, ...line.style }))],
      hooks: { drawClear: [(plot) => underlay?.(plot, this.#view)], draw: [(plot) => markStarts(plot, this.#view)], setCursor: [() => this.#showLegend()] },
    };
  }

  #showLegend() {
    const last = this.#view.samples.length - 1;
    const pointed = this.#plot?.cursor.left >= 0 && this.#plot.cursor.idx !== null && last >= 0;
    const index = pointed ? Math.min(this.#plot.cursor.idx, last) : last;
    const entries = this.#lines.map((line) => el("li", {}, key(line.colour, line.shape), line.label, el("b", {}, index < 0 ? "" : line.read(index))));
    if (this.#options.stacked) entries.reverse();
    if (entries.length > MAX_LEGEND) entries.splice(MAX_LEGEND, Infinity, el("li", {}, `and ${entries.length - MAX_LEGEND} more`));
    if (pointed) entries.unshift(el("li", {}, el("b", {}, `At ${clock(this.#view.samples[index].at)}`)));
    fill(`${this.#name}-legend`, [...entries, ...(this.#options.keys?.(this.#view) ?? [])]);
  }
}
