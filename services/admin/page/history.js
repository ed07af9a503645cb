// What the page has been told of the past. All times are the server's.

const KEEP_MS = 600_000;
const DAY_MS = 86_400_000;
const MIN_SPAN_MS = 30_000;
const gapAt = (at) => ({ at, nodes: {}, answers: {}, unanswered: 0, gap: true });

export class History {
  #samples = new Map(); // by time
  #episodes = new Map(); // by id
  #incidents = new Map(); // the list of each run of the process that serves this page
  #starts = []; // of the process that serves this page
  #revision;
  #since = 0;
  #now = Date.now();

  // since is what to ask the server for next.
  since() {
    return this.#since;
  }

  add({ now, started_at: started, revision, samples, fallbacks, incidents = [] }) {
    const restarted = !this.#starts.includes(started);
    const missedSome = this.#since > 0 && (restarted || revision !== this.#revision);
    this.#since = missedSome ? 0 : (samples.at(-1)?.at ?? this.#since);
    this.#revision = revision;
    this.#now = now;
    if (restarted) this.#starts.push(started);

    for (const sample of samples) this.#samples.set(sample.at, sample);
    // One that the server no longer lists is not known to go on.
    for (const episode of this.#episodes.values()) episode.open = false;
    for (const episode of fallbacks) this.#episodes.set(episode.id, { ...episode });
    for (const incident of [...this.#incidents.values()].flat()) incident.open = false;
    this.#incidents.set(started, incidents);
    for (const at of this.#samples.keys()) if (at < now - KEEP_MS) this.#samples.delete(at);
    for (const { id, to } of this.#episodes.values()) if (to < now - KEEP_MS) this.#episodes.delete(id);
  }

  // view returns the last so many seconds. A younger history is stretched to fit.
  view(seconds) {
    const to = this.#now;
    const oldest = to - 1000 * seconds;
    const samples = [];
    for (const sample of [...this.#samples.values()].filter(({ at }) => at >= oldest).sort((a, b) => a.at - b.at)) {
      const next = samples.at(-1)?.at + 1000;
      if (sample.at > next) samples.push(gapAt(next), ...(sample.at - 1000 > next ? [gapAt(sample.at - 1000)] : []));
      samples.push(sample);
    }
    const starts = this.#starts.filter((at) => at >= oldest);
    const episodes = [...this.#episodes.values()].filter((episode) => episode.to >= oldest).sort((a, b) => a.from - b.from);
    const from = Math.max(oldest, Math.min(samples[0]?.at ?? to, ...starts, ...episodes.map((episode) => episode.from), to - MIN_SPAN_MS));
    const incidents = [...this.#incidents.values()].flat().filter((incident) => incident.to >= to - DAY_MS).sort((a, b) => b.from - a.from);
    // A younger record cannot speak for a whole day.
    const began = this.#starts[0] > to - DAY_MS ? this.#starts[0] : undefined;
    return { samples, episodes, incidents, starts, began, from, to };
  }
}

// periods joins the episodes that overlap, as those of one fault on several nodes do.
export function periods(episodes) {
  const joined = [];
  for (const { from, to } of episodes) {
    const last = joined.at(-1);
    if (!last || from > last.to) joined.push({ from, to });
    else last.to = Math.max(last.to, to);
  }
  return joined;
}
