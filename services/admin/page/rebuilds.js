// The rebuild under way, and those before it.

import { byId, el, fill, say } from "../assets/dom.js";
import { capital, count, counted, duration, moment } from "../assets/format.js";
import { prose } from "./prose.js";

const MAX_LISTED = 5;

function phase({ phase, blocker, rows, total }) {
  if (phase === "waiting") return `waiting for ${blocker || "open transactions to end"}`;
  if (phase === "counting") return "counting names";
  if (phase === "scanning") return `read ${count(rows)} of ${counted(total, "name")}`;
  return phase === "storing" ? "storing the filter" : phase;
}

function showProgress(rebuild) {
  byId("rebuilding").hidden = !rebuild;
  if (!rebuild) return;
  say("rebuild-phase", `Generation ${rebuild.generation}, ${duration(rebuild.elapsed_ms)} in: ${phase(rebuild)}`);
  byId("rebuild-progress").value = rebuild.total > 0 ? rebuild.rows / rebuild.total : 0;
}

function entry(rebuild) {
  const outcome = rebuild.error ? `Failed after ${duration(rebuild.elapsed_ms)}` : `${counted(rebuild.rows, "name")} in ${duration(rebuild.elapsed_ms)}`;
  return el("li", {},
    el("p", { className: "row apart" }, el("b", {}, `Generation ${rebuild.generation}`), el("span", {}, outcome)),
    el("p", { className: "note" }, `${moment(rebuild.started)} · ${capital(rebuild.cause)}`),
    el("p", { className: "note failure" }, ...prose(rebuild.error)),
  );
}

export function showRebuilds(worker) {
  showProgress(worker.rebuilding);
  say("carries", worker.carries > 0 ? `${counted(worker.carries, "scan")} spared, by carrying the filter over a restart or failover.` : "");
  const entries = (worker.rebuilds ?? []).slice(-MAX_LISTED).reverse().map(entry);
  const none = worker.id ? "None has ended since the worker started." : "Rebuilds need a worker, and none is reporting.";
  fill("rebuilds", entries.length > 0 ? entries : [el("li", { className: "note" }, none)]);
}
