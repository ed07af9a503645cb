// Who answered, and why: over time, and in total.

import { byId, el, fill } from "../assets/dom.js";
import { NONE, count, percent } from "../assets/format.js";
import { Chart, colour, key } from "./chart.js";
import { byNamespace, sum } from "./shares.js";

// From the bottom of the stack up. The usual ones are listed even at zero.
const BANDS = [
  { colour: "filter", label: "Filter", source: "Filter", usual: "absent", reasons: { absent: "Absent", unproven: "Absent, by stale_if_error" } },
  { colour: "cache", label: "Cache", source: "Cache", reasons: { remembered: "Remembered" } },
  { colour: "confirmed", label: "Postgres", source: "Postgres", usual: "maybe", reasons: { maybe: "Maybe taken", requested: "Asked for", no_filter: "No filter" } },
  { colour: "resting", label: "Resting", source: "Postgres", reasons: { resting: "Node resting" } },
  { colour: "fallback", label: "Fallback", source: "Postgres", usual: "stale", reasons: { stale: "Filter stale", loading: "Filter loading", filter_unavailable: "Filter unavailable" } },
  { colour: "policy", label: "Policy", source: "Policy", usual: "policy", reasons: { policy: "Invalid or reserved" } },
  { colour: "unanswered", label: "Unanswered", source: "None", reasons: { unanswered: "Got a 503" } },
];

const compact = new Intl.NumberFormat("en", { notation: "compact" });
const answered = (sample, reason) => (reason === "unanswered" ? sample.unanswered : (sample.answers[reason] ?? 0));

const chart = new Chart("answers", {
  scale: { range: (_plot, _min, max) => [0, Math.max(5, 1.1 * max)] },
  stacked: true,
  axis: { space: 32, values: (_, ticks) => ticks.map(compact.format) },
});

// stack returns the bands with the highest first, so that each is painted over
// the one above it.
function stack(samples) {
  let below = samples.map(() => 0);
  const lines = [];
  for (const band of BANDS) {
    const rates = samples.map((sample) => (sample.gap ? null : sum(Object.keys(band.reasons).map((reason) => answered(sample, reason)))));
    if (!band.usual && !rates.some(Boolean)) continue;
    below = rates.map((rate, i) => (rate === null ? null : below[i] + rate));
    lines.unshift({
      label: band.label,
      colour: band.colour,
      style: { width: 0, fill: () => colour(band.colour), paths: uPlot.paths.stepped({ align: -1 }) },
      values: below,
      read: (index) => (rates[index] === null ? NONE : count(rates[index])),
    });
  }
  return lines;
}

// share keeps to one decimal, so that the column lines up.
function share(names, all) {
  if (all === 0) return NONE;
  return names > 0 && names / all < 0.001 ? "<0.1%" : `${((100 * names) / all).toFixed(1)}%`;
}

function rows(samples) {
  const totals = BANDS.flatMap((band) =>
    Object.keys(band.reasons).map((reason) => ({ band, reason, names: sum(samples.map((sample) => answered(sample, reason))) })),
  );
  const all = sum(totals.map(({ names }) => names));
  return totals
    .filter(({ band, reason, names }) => names > 0 || reason === band.usual)
    .map(({ band, reason, names }) =>
      el("tr", {},
        el("th", { scope: "row" }, key(band.colour), band.source),
        el("td", {}, band.reasons[reason]),
        el("td", { className: "number" }, count(names)),
        el("td", { className: "number" }, share(names, all)),
      ),
    );
}

function showNamespaces(namespaces) {
  const all = sum(namespaces.map(({ names }) => names));
  byId("namespaces-table").hidden = namespaces.length === 0;
  fill("namespaces", namespaces.map(({ name, names, avoided, lookups }) =>
    el("tr", {}, el("th", { scope: "row" }, name), ...[count(names), share(names, all), percent(avoided / lookups)].map((text) => el("td", { className: "number" }, text))),
  ));
}

export function showAnswers(view) {
  showNamespaces(byNamespace(view.samples));
  chart.show(view, stack(view.samples));
  fill("reasons", rows(view.samples));
}
