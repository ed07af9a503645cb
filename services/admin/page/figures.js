// The key figures. Each is a pair of the figure and a note.

import { NONE, bytes, count, counted, duration, percent, sentence } from "../assets/format.js";
import { sum, totals } from "./shares.js";

const LATELY_S = 10;

export const hasFilter = (node) => node.checker !== "postgres";
export const isLoaded = (node) => hasFilter(node) && node.generation > 0;
// At rest a proof grows old by design, so its age matters only once a token is overdue.
export const restsWell = (node) => node.resting && node.fresh;
const most = (nodes, of) => nodes.toSorted((a, b) => of(b) - of(a))[0];
// A node with no proof is as stale as can be.
const stalenessOf = (node) => (node.staleness_ms === null ? Number.MAX_VALUE : (node.worst_staleness_ms ?? node.staleness_ms));

// headline is of the node that is furthest towards its bound, or past it.
export function headline({ nodes }) {
  const node = most(nodes.filter((node) => hasFilter(node) && !restsWell(node)), (node) => stalenessOf(node) / node.bound_ms);
  if (!node && nodes.some(restsWell)) return { tone: "idle", figure: "Resting", bound: "", share: 0, note: "No answer comes from a filter, so none is stale" };
  if (!node) return { tone: "idle", figure: NONE, bound: "", share: 0, note: nodes.length > 0 ? "No filter is in use" : "No node is reporting" };
  const share = stalenessOf(node) / node.bound_ms;
  const proven = node.staleness_ms !== null;
  return {
    tone: share > 1 ? "warn" : "good",
    figure: proven ? duration(stalenessOf(node)) : "No proof",
    bound: `of ${duration(node.bound_ms)} allowed`,
    share: Math.min(share, 1),
    note: `On ${node.id}${proven ? ", in the last second" : ""}`,
  };
}

const lagOf = (node) => node.current_lag_ms;

function lag(nodes) {
  const node = most(nodes.filter((node) => lagOf(node) !== undefined), lagOf);
  if (!node) return [NONE, "No token has come back"];
  const stalled = !node.fresh && lagOf(node) > node.bound_ms;
  return [duration(lagOf(node)), stalled ? `No token has come back to ${node.id} for this long` : "A token’s trip through the WAL, on the slowest node"];
}

// avoided is of the last few seconds, if they had checks, so that a good hour cannot hide a bad minute.
function avoided(samples) {
  const [all, lately] = [totals(samples), totals(samples.slice(-LATELY_S))];
  if (all.lookups === 0) return [NONE, "No checks in the time shown"];
  const shown = lately.lookups > 0 ? lately : all;
  const whole = `${count(all.avoided)} of ${count(all.lookups)} in the time shown${all.unanswered > 0 ? `, and ${count(all.unanswered)} got a 503` : ""}`;
  return [percent(shown.avoided / shown.lookups), shown === lately ? `In the last ${LATELY_S} s. ${whole}` : whole];
}

function cache(nodes, { cached, lookups }) {
  const caches = nodes.flatMap((node) => node.cache ?? []);
  if (caches.length === 0 && cached === 0) return ["Off", "See --remember-taken"];
  const off = caches.find((one) => one.off)?.off;
  return [percent(cached / lookups), off ? sentence(off) : `${counted(sum(caches.map((one) => one.entries)), "name")} remembered`];
}

// No net saving is shown: much of the cost is the walsender's work on every commit, which Vacancy cannot measure.
function ownStatements(nodes, { own }, seconds) {
  if (own === 0 && !nodes.some((node) => node.own_statements)) return [NONE, "No process counts them"];
  return [count(own), `${(own / Math.max(1, seconds)).toFixed(1)} a second in the time shown. Streaming also costs Postgres a little for every commit.`];
}

const SLOT_KINDS = {
  temporary: ["Temporary", "It goes with its worker, so a restart costs a scan. Setting max_slot_wal_keep_size spares that."],
  permanent: ["Permanent", "It outlives its worker, so a restart costs no scan."],
};

function server(nodes, { byURL, lookups, avoided, unanswered }) {
  const askers = nodes.filter((node) => node.checks.by_reason);
  if (askers.length === 0) return [NONE, "No API node is reporting"];
  if (!askers.some((node) => node.lookups)) return ["Primary", "No --lookup-url is set"];
  const using = askers.filter((node) => node.lookups && !node.lookups.unused).length;
  const why = askers.find((node) => node.lookups?.unused)?.lookups.detail;
  const asked = lookups - avoided - unanswered;
  const share = asked > 0 ? `${percent(Math.min(1, byURL / asked))} left the primary in the time shown.` : "None in the time shown.";
  return [using === askers.length ? "Look-up URL" : using > 0 ? "Both" : "Primary", why ? `${share} ${sentence(why)}` : share];
}

function filter(nodes) {
  const fullest = most(nodes.filter(isLoaded), (node) => node.fill);
  if (!fullest) return { "false-positives": [NONE, "No filter is loaded"], fill: [NONE, "No filter is loaded"] };
  const wrong = sum(nodes.map((node) => node.checks.false_positives));
  const free = wrong + sum(nodes.map((node) => node.checks.by_reason?.absent ?? 0));
  return {
    "false-positives": [percent(wrong / free), `${free > 0 ? `${count(wrong)} since start` : "No data"}; ${percent(fullest.expected_false_positive_rate)} expected`],
    fill: [percent(fullest.fill), `${counted(fullest.names, "name")}, sized for ${count(fullest.capacity)}`],
  };
}

// figures returns them by their elements' ids.
export function figures({ nodes, worker }, samples) {
  const answers = totals(samples);
  const slot = (size, note) => (worker.active ? [size === undefined ? NONE : bytes(size), note] : [NONE, "No worker is active"]);
  return {
    lag: lag(nodes),
    behind: slot(worker.behind_bytes, "WAL that it has not yet confirmed"),
    avoided: avoided(samples),
    own: ownStatements(nodes, answers, samples.filter((sample) => !sample.gap).length),
    slot: SLOT_KINDS[worker.slot] ?? [NONE, "No worker is reporting"],
    cache: cache(nodes, answers),
    server: server(nodes, answers),
    ...filter(nodes),
    wal: slot(worker.retained_wal_bytes, "Held by the replication slot"),
  };
}
