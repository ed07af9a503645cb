// Puts the server's answers into words, and onto the page.

import { byId, el, fill, offer, say } from "../assets/dom.js";
import { NONE, duration, sentence } from "../assets/format.js";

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
};

const STATUSES = {
  available: ["good", "is available"],
  taken: ["bad", "is taken"],
  held: ["bad", "is being held"],
  reserved: ["warn", "is reserved"],
  invalid: ["warn", "is not a valid name"],
};

export const quoted = (name) => `“${name.length > 60 ? `${name.slice(0, 60)}…` : name}”`;

// show replaces whatever was said before, and withdraws the offer to sign up.
export function show(tone, verdict, explanation = "") {
  byId("answer").dataset.tone = tone;
  say("verdict", verdict);
  say("explanation", explanation);
  for (const id of ["source", "freshness", "round-trip"]) say(id, NONE);
  byId("name").removeAttribute("aria-invalid");
  byId("alternatives").hidden = true;
  offer("signup", false);
}

export function showResult(result, elapsed, bound) {
  const [tone, phrase] = STATUSES[result.status];
  const name = result.status === "invalid" ? result.name.trim() : result.normalized;
  show(tone, `${quoted(name)} ${phrase}`, REASONS[result.reason] ?? sentence(result.detail ?? result.reason));
  showSource(result.source, elapsed);
  if (result.source === "filter") say("freshness", `${duration(result.staleness_ms)} old, ${duration(bound)} allowed`);
  byId("name").setAttribute("aria-invalid", String(result.status === "invalid"));
  offer("signup", result.available);
}

export function showSource(source, elapsed) {
  say("source", SOURCES[source]);
  say("freshness", source === "postgres" ? "Read just now" : NONE);
  say("round-trip", duration(elapsed));
}

export function showSuggestions(names, choose) {
  fill("suggestions", names.map((name) => el("li", {}, el("button", { type: "button", onclick: () => choose(name) }, name))));
  byId("alternatives").hidden = names.length === 0;
}
