// The rebuild button and, under `vacancy dev`, the two switches.

import { byId, offer, offered, say } from "../assets/dom.js";
import { sentence } from "../assets/format.js";
import { request } from "../assets/request.js";
import { follow } from "./ticket.js";

const SWITCHES = { pause: "paused", traffic: "traffic" }; // route and id: field of the status
const NEWS_MS = 8000;

const timers = {};
let ticket; // of the rebuild that this page asked for, until it is over
let asking = false;
let instance; // of the worker

// announce shows news, which goes once it is old.
function announce(id, text) {
  say(id, text);
  clearTimeout(timers[id]);
  timers[id] = setTimeout(() => say(id, ""), NEWS_MS);
}

// showControls takes null while the server cannot be reached.
export function showControls(status) {
  const standing = ticket && status && follow(ticket, status);
  if (standing) announce("rebuild-outcome", standing.text);
  if (standing?.over) ticket = undefined;
  offer("rebuild", Boolean(status?.worker.active) && !asking && !status.worker.rebuilding && (!ticket || Boolean(standing.built)));
  for (const id of Object.keys(SWITCHES)) offer(id, status !== null);
  if (!status) return;
  instance = status.worker.instance;
  byId("dev").hidden = !status.dev;
  for (const [id, field] of Object.entries(SWITCHES)) byId(id).ariaChecked = String(Boolean(status.dev?.[field]));
}

async function rebuild() {
  asking = true;
  ticket = undefined;
  offer("rebuild", false);
  announce("rebuild-outcome", "Asking the worker…");
  try {
    ticket = { ...(await request("v1/rebuild", { body: {} })), instance };
  } catch (problem) {
    announce("rebuild-outcome", sentence(problem.message));
  }
  asking = false;
}

async function flip(id) {
  try {
    await request(`v1/dev/${id}`, { body: { on: byId(id).ariaChecked !== "true" } });
    announce("dev-failure", "");
  } catch (problem) {
    announce("dev-failure", `The switch did not move: ${problem.message}.`);
  }
}

// wireControls calls refresh after each action.
export function wireControls(refresh) {
  // A small table is scanned between the two clicks of a double click.
  byId("rebuild").addEventListener("click", (event) => event.detail < 2 && offered("rebuild") && rebuild().then(refresh));
  for (const id of Object.keys(SWITCHES)) byId(id).addEventListener("click", () => offered(id) && flip(id).then(refresh));
}
