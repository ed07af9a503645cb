// Asks the server once a second, and says so when it cannot.

import { byId, el, fill, say } from "../assets/dom.js";
import { moment } from "../assets/format.js";
import { explained } from "./prose.js";
import { request } from "../assets/request.js";
import { showAnswers } from "./answers.js";
import { showControls, wireControls } from "./controls.js";
import { STATES, showFleet } from "./fleet.js";
import { History } from "./history.js";
import { showIncidents } from "./incidents.js";
import { showRebuilds } from "./rebuilds.js";
import { showStaleness } from "./staleness.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 4000;

const past = new History();
let latest; // status
let heardAt;
let timer;
let polls = 0;

function showBanner(tone, state, summary) {
  byId("banner").dataset.tone = tone;
  say("state", state);
  fill("summary", summary);
  document.title = `${state} · Vacancy`;
}

function showRange() {
  if (!latest) return;
  const view = past.view(Number(byId("ranges").querySelector(":checked").value));
  showFleet(latest, view.samples);
  showStaleness(view);
  showIncidents(view);
  showAnswers(view);
}

function showStatus(status) {
  latest = status;
  heardAt = Date.now();
  showBanner(...STATES[status.state], explained(status.explanation));

  byId("warning").hidden = status.warnings.length === 0;
  fill("warning", status.warnings.map((warning) => el("p", {}, ...explained(warning.explanation))));

  byId("board").hidden = false;
  byId("board").classList.remove("outdated");
  showRebuilds(status.worker);
  showControls(status);
  showRange();
}

// showUnknown keeps old figures from passing for the fleet's state.
function showUnknown(state, ...cause) {
  showBanner("idle", state, heardAt ? [...cause, ` The figures below are from ${moment(heardAt)}.`] : cause);
  byId("warning").hidden = true;
  byId("board").classList.add("outdated");
  showControls(null);
}

function showLoss(problem) {
  const signIn = el("a", { href: "" }, "Reload the page to enter another");
  if (problem.status === 401) showUnknown("Token refused", "The admin token is no longer accepted. ", signIn, ".");
  else showUnknown("Disconnected", `The fleet’s state is unknown, since ${problem.message}. Trying again.`);
}

// poll may be called early. Only the latest call shows its reply and goes on.
async function poll() {
  clearTimeout(timer);
  const mine = ++polls;
  const reply = await Promise.all([
    request("v1/status", { timeout: TIMEOUT_MS }),
    request("v1/history", { query: { since: past.since() }, timeout: TIMEOUT_MS }),
  ]).catch((problem) => problem);
  if (mine !== polls) return;
  timer = setTimeout(poll, POLL_MS);
  if (reply instanceof Error) return showLoss(reply);
  const [status, history] = reply;
  past.add(history);
  showStatus(status);
}

// The range is kept in the address, so that it survives a reload and can be shared.
for (const range of byId("ranges").querySelectorAll("input")) range.checked ||= location.hash === `#${range.value}`;
byId("ranges").addEventListener("change", (event) => {
  location.replace(`#${event.target.value}`);
  showRange();
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showRange);
// Browsers slow or stop the timers of a tab that is out of sight.
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  if (Date.now() - heardAt > TIMEOUT_MS) showUnknown("Updating", "This tab was out of sight.");
  poll();
});
wireControls(poll);
poll();
