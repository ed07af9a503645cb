// The samples that the page has been given. All times are the server's.

const KEEP_MS = 600_000;
// A longer silence than this is drawn as a gap, and not as a line across it.
const GAP_MS = 3500;
const MIN_SPAN_MS = 30_000;

export class History {
  #samples = [];

  latest() {
    return this.#samples.at(-1)?.at ?? 0;
  }

  add(samples) {
    for (const sample of samples) {
      const before = this.latest();
      const joined = before > 0 && sample.at - before <= GAP_MS;
      if (before > 0 && !joined) this.#samples.push({ at: before + 1, seconds: 0, nodes: {}, answers: {}, unanswered: 0, gap: true });
      this.#samples.push({ ...sample, seconds: joined ? (sample.at - before) / 1000 : 1 });
    }
    const oldest = this.latest() - KEEP_MS;
    this.#samples = this.#samples.filter((sample) => sample.at >= oldest);
  }

  // view returns the last so many seconds. A younger history is stretched to fit.
  view(seconds) {
    const to = this.latest() || Date.now();
    const samples = this.#samples.filter((sample) => sample.at >= to - 1000 * seconds);
    return { samples, from: Math.min(samples[0]?.at ?? to, to - MIN_SPAN_MS), to };
  }
}

// fallbacks returns the periods in which any node was stale. A sample stands
// for the time since the one before.
export function fallbacks(samples) {
  const periods = [];
  let open = null;
  for (const sample of samples) {
    if (Object.values(sample.nodes).every((node) => node.fresh)) open = null;
    else if (open) open.to = sample.at;
    else periods.push((open = { from: sample.at - 1000 * sample.seconds, to: sample.at }));
  }
  return periods;
}
