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

// verdictsIn returns the field's attributes for verdicts that name their namespace.
export function verdictsIn(namespace) {
  const verdicts = {
    available: "is available", taken: "is taken", held: "is being held", reserved: "is reserved",
    lookalike: "looks too much like “{resembles}”", invalid: "is not valid",
  };
  return Object.entries(verdicts).map(([state, verdict]) => [`text-${state}`, `“{name}” ${verdict} in ${namespace}`]);
}

const SCOPE_TYPES = { text: "as text", integer: "a whole number", uuid: "a UUID" };

export const scopeHint = (namespace) => (namespace?.scope ? `a value of ${namespace.scope.column}, ${SCOPE_TYPES[namespace.scope.type]}` : "the id of a tenant");

// whyLocked returns a verdict and an explanation for a refused check. With no info, the server refuses everything.
export function whyLocked(info, namespace) {
  if (!info || !namespace?.needs_token) return ["This server needs a token", "Enter it below to check names."];
  const how = info.tokens ? "Enter an API token below" : "This server has no token, so start it with --trusted-token-file";
  return [`Names in ${namespace.name} are private`, `${how}. To let anyone check them, give the namespace public = true.`];
}
