// The fleet as it is now: its key figures, namespaces, nodes and workers.

import { byId, el, fill, say } from "../assets/dom.js";
import { NONE, bytes, capital, count, counted, duration, percent } from "../assets/format.js";
import { explained, prose } from "./prose.js";
import { figures, hasFilter, headline, isLoaded, restsWell } from "./figures.js";

// The tone and label of each state of health.
export const STATES = {
  healthy: ["good", "Healthy"],
  falling_back: ["warn", "Falling back"],
  failing: ["bad", "Failing"],
  harming: ["harm", "Harming"],
};

export function badge(tone, label) {
  const element = el("span", { className: "state" }, label);
  element.dataset.tone = tone;
  return element;
}

// Those in trouble come first, each with its cause and cure unless the banner has the same.
function showNamespaces({ namespaces = [], explanation }) {
  const well = ({ state }) => state === "healthy";
  byId("namespace-card").hidden = !namespaces.some(({ name }) => name);
  fill("namespace-states", namespaces.toSorted((a, b) => well(a) - well(b)).map((namespace) => {
    const item = el("li", {}, el("b", {}, namespace.name || "Unnamed"), " ", badge(...STATES[namespace.state]));
    const repeats = ["effect", "cause"].every((part) => namespace.explanation[part] === explanation[part]);
    if (!well(namespace) && !repeats) item.append(el("p", { className: "note" }, ...explained(namespace.explanation)));
    return item;
  }));
}

function showFigures(status, samples) {
  const worst = headline(status);
  // Green would contradict the banner.
  byId("headline").dataset.tone = worst.tone === "good" && !status.healthy ? "idle" : worst.tone;
  byId("worst-bar").value = worst.share;
  say("bound", worst.bound);
  for (const [id, [figure, note]] of Object.entries({ worst: [worst.figure, worst.note], ...figures(status, samples) })) {
    say(id, figure);
    say(`${id}-note`, note);
  }
}

function state(node) {
  if (node.failing) return ["bad", "Failing"];
  if (!hasFilter(node)) return ["idle", "No filter"];
  if (node.fresh && node.namespaces?.some(({ fresh }) => !fresh)) return ["warn", "Partly stale"];
  if (node.fresh) return node.resting ? ["idle", "Resting"] : ["good", "Fresh"];
  return ["warn", capital(`${node.resting ? "resting, " : ""}${(node.reason ?? "stale").replaceAll("_", " ")}`)];
}

function nodeRows(node) {
  const staleness = node.staleness_ms === null ? "Unknown" : duration(node.worst_staleness_ms ?? node.staleness_ms);
  const filter = [String(node.generation), count(node.names), bytes(node.bytes), percent(node.fill)];
  const lag = node.current_lag_ms === undefined ? NONE : duration(node.current_lag_ms);
  const cells = [hasFilter(node) && !restsWell(node) ? staleness : NONE, lag, ...filter.map((text) => (isLoaded(node) ? text : NONE))];
  const row = el("tr", {},
    el("th", { scope: "row" }, node.id, el("span", { className: "note" }, ` ${node.checker}${node.writer ? ", writer" : ""}`)),
    el("td", {}, badge(...state(node))),
    ...cells.map((text) => el("td", { className: "number" }, text)),
  );
  return node.detail ? [row, remark(node.detail, "detail")] : [row];
}

const remark = (text, className = "") => el("tr", { className }, el("td", { colSpan: 8, className: "note" }, ...prose(text)));

function describeWorkers({ worker, standbys }) {
  if (!worker.id) return "No worker";
  const others = standbys?.length ? `, ${counted(standbys.length, "standby")}` : "";
  return `Worker ${worker.id} is ${worker.active ? "active" : "not active"}${others}`;
}

export function showFleet(status, samples) {
  showFigures(status, samples);
  showNamespaces(status);
  const rows = status.nodes.length > 0 ? status.nodes.flatMap(nodeRows) : [remark("No node is reporting.")];
  const { id, problem } = status.worker;
  fill("nodes", problem ? [...rows, remark(`Worker ${id} is held up, since ${problem}`)] : rows);
  say("workers", describeWorkers(status));
}
