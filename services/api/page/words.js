// Puts the field's news into the page's words.

import { NONE, clock, duration, sentence } from "../assets/format.js";

const SOURCES = { filter: "The filter", cache: "The cache", postgres: "Postgres", policy: "The policy" };

const REASONS = {
  absent: "The filter has never seen it, so Postgres was not asked.",
  remembered: "Postgres said so earlier, and its row has not changed since.",
  maybe: "The filter said “maybe”, so Postgres was asked.",
  stale: "The filter is too far behind to be trusted, so Postgres was asked.",
  loading: "The filter is still loading, so Postgres was asked.",
  requested: "The check asked for Postgres.",
  filter_unavailable: "The filter cannot be reached, so Postgres was asked.",
  no_filter: "This server has no filter, so Postgres was asked.",
  resting: "Traffic is so low that the filter is resting, so Postgres was asked.",
};

const TONES = { idle: "idle", checking: "busy", sending: "busy", available: "good", yours: "good", taken: "bad", held: "bad", lookalike: "bad" };

export const toneOf = (state) => TONES[state] ?? "warn";

export const quoted = (name) => `“${customElements.get("vacancy-field").shown(name)}”`;

export function explain({ state, result, problem }) {
  if (result?.resembles) return `It is not taken, but could be mistaken for ${quoted(result.resembles)}, which Postgres has.`;
  if (result) return REASONS[result.reason] ?? sentence(result.detail ?? "no server would accept it, so none was asked");
  if (!problem) return state === "idle" ? "It is checked as you type." : "";
  return sentence(problem.detail ?? "the server does not answer") + (problem.seconds ? ` Trying again in ${problem.seconds} s.` : "");
}

// facts gives the answer's time by the clock, which stays true however long it is shown.
export function facts({ result, elapsed }, now) {
  if (!result?.source) return { source: NONE, freshness: NONE, "round-trip": NONE };
  const behind = result.staleness_ms > 0 ? `, ${duration(result.staleness_ms)} before the check` : "";
  const freshness = result.source === "policy" ? NONE : clock(now - elapsed - (result.staleness_ms ?? 0)) + behind;
  return { source: SOURCES[result.source], freshness, "round-trip": duration(elapsed) };
}
