// Asks the server once a second, and says so when it cannot.

import { byId, el, fill, say } from "../assets/dom.js";
import { clock, sentence } from "../assets/format.js";
import { request } from "../assets/request.js";
import { showAnswers } from "./answers.js";
import { showControls, wireControls } from "./controls.js";
import { showFleet } from "./fleet.js";
import { History } from "./history.js";
import { showRebuilds } from "./rebuilds.js";
import { showStaleness } from "./staleness.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 4000;
const STATES = {
  healthy: ["good", "Healthy"],
  falling_back: ["warn", "Falling back"],
  failing: ["bad", "Failing"],
  harming: ["bad", "Harming"],
};

const past = new History();
let heardAt;
let timer;
let polls = 0;

function showBanner(tone, state, summary) {
  byId("banner").dataset.tone = tone;
  say("state", state);
  say("summary", summary);
  document.title = `${state} · Vacancy`;
}

function showHistory() {
  const view = past.view(Number(byId("ranges").querySelector(":checked").value));
  showStaleness(view);
  showAnswers(view);
}

function showStatus(status) {
  heardAt = Date.now();
  showBanner(...STATES[status.state], status.summary);

  const { problem } = status.worker;
  const concerns = status.warnings.map((warning) => warning.text);
  if (problem && ![status.summary, ...concerns].some((text) => text.includes(problem))) concerns.unshift(sentence(problem));
  byId("warning").hidden = concerns.length === 0;
  fill("warning", concerns.map((text) => el("p", {}, text)));

  byId("board").hidden = false;
  byId("board").classList.remove("outdated");
  showFleet(status);
  showRebuilds(status.worker);
  showControls(status);
  showHistory();
}

function showLoss(problem) {
  const age = heardAt ? `The figures below are from ${clock(heardAt)}. ` : "";
  showBanner("bad", "Disconnected", `This page has lost its connection: ${problem.message}. ${age}Trying again.`);
  byId("board").classList.add("outdated");
  showControls(null);
}

// poll may be called early. Only the latest call shows its reply and goes on.
async function poll() {
  clearTimeout(timer);
  const mine = ++polls;
  const reply = await Promise.all([
    request("v1/status", { timeout: TIMEOUT_MS }),
    request("v1/history", { query: { since: past.latest() }, timeout: TIMEOUT_MS }),
  ]).catch((problem) => problem);
  if (mine !== polls) return;
  timer = setTimeout(poll, POLL_MS);
  if (reply instanceof Error) return showLoss(reply);
  const [status, { samples }] = reply;
  past.add(samples);
  showStatus(status);
}

byId("ranges").addEventListener("change", showHistory);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showHistory);
// Browsers slow the timers of a tab that is out of sight.
document.addEventListener("visibilitychange", () => document.hidden || poll());
wireControls(poll);
poll();
