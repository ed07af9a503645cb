// The fleet as it is now: its key figures, nodes and workers.

import { el, fill, say } from "../assets/dom.js";
import { NONE, bytes, capital, count, counted, duration, percent, sentence } from "../assets/format.js";

const hasFilter = (node) => node.checker !== "postgres";
const isLoaded = (node) => hasFilter(node) && node.generation > 0;

function tile(id, figure, note) {
  say(id, figure);
  say(`${id}-note`, note);
}

function showTiles({ nodes, worker }) {
  const total = (of) => nodes.reduce((sum, node) => sum + (of(node.checks) ?? 0), 0);
  const absent = total((checks) => checks.by_reason?.absent);
  const lookups = total((checks) => Object.entries(checks.by_reason ?? {}).reduce((sum, [reason, n]) => sum + (reason === "policy" ? 0 : n), 0));
  tile("avoided", percent(absent / lookups), lookups ? `${count(absent)} of ${count(lookups)} since start` : "No checks yet");

  const fullest = nodes.filter(isLoaded).sort((a, b) => b.fill - a.fill)[0];
  const wrong = total((checks) => checks.false_positives);
  const seen = wrong + absent > 0 ? `${count(wrong)} observed` : "No data";
  tile("false-positives", percent(wrong / (wrong + absent)), fullest ? `${seen}; expected rate ${percent(fullest.expected_false_positive_rate)}` : "No filter is loaded");
  tile("fill", percent(fullest?.fill), fullest ? `${counted(fullest.names, "name")}, sized for ${count(fullest.capacity)}` : "No filter is loaded");
  tile("wal", worker.active ? bytes(worker.retained_wal_bytes) : NONE, worker.active ? "Held by the replication slot" : "No worker is active");
}

function state(node) {
  if (node.failing) return ["bad", "Failing"];
  if (!hasFilter(node)) return ["idle", "No filter"];
  return node.fresh ? ["good", "Fresh"] : ["warn", capital((node.reason ?? "stale").replaceAll("_", " "))];
}

function nodeRows(node) {
  const [tone, label] = state(node);
  const badge = el("span", { className: "state" }, label);
  badge.dataset.tone = tone;
  const staleness = node.staleness_ms === null ? "Unknown" : duration(node.staleness_ms);
  const filter = [String(node.generation), count(node.names), bytes(node.bytes), percent(node.fill)];
  const figures = [hasFilter(node) ? staleness : NONE, ...filter.map((text) => (isLoaded(node) ? text : NONE))];
  const row = el("tr", {},
    el("th", { scope: "row" }, node.id, el("span", { className: "note" }, ` ${node.checker}${node.writer ? ", writer" : ""}`)),
    el("td", {}, badge),
    ...figures.map((text) => el("td", { className: "number" }, text)),
  );
  return node.detail ? [row, remark(sentence(node.detail), "detail")] : [row];
}

const remark = (text, className = "") => el("tr", { className }, el("td", { colSpan: 7, className: "note" }, text));

function describeWorkers({ worker, standbys }) {
  if (!worker.id) return "No worker";
  const others = standbys?.length ? `, ${counted(standbys.length, "standby")}` : "";
  return `Worker ${worker.id} is ${worker.active ? "active" : "not active"}${others}`;
}

export function showFleet(status) {
  showTiles(status);
  fill("nodes", status.nodes.length > 0 ? status.nodes.flatMap(nodeRows) : [remark("No node is reporting.")]);
  say("workers", describeWorkers(status));
}
