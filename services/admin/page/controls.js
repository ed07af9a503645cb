// The rebuild button and, under `vacancy dev`, the two switches.

import { byId, offer, offered, say } from "../assets/dom.js";
import { sentence } from "../assets/format.js";
import { request } from "../assets/request.js";

const SWITCHES = { pause: "paused", traffic: "traffic" }; // route and id: field of the status

let ticket; // of the rebuild that this page asked for, until it is settled
let asking = false;

// follow says how the rebuild stands, and forgets it once there is no more to say.
function follow({ worker, nodes }) {
  const { generation } = ticket;
  const settle = (text) => {
    ticket = undefined;
    return text;
  };
  if (worker.id !== ticket.worker) return settle("The worker changed before the rebuild ended. Ask again.");
  if (!(worker.snapshot?.header.generation >= generation)) {
    const last = worker.rebuilds?.at(-1);
    return last?.error && last.generation >= generation && !worker.rebuilding ? `Generation ${generation} failed.` : `Generation ${generation} is requested.`;
  }
  const swapped = nodes.every((node) => node.checker === "postgres" || node.generation >= generation);
  return swapped ? settle(`Every node has swapped to generation ${generation}.`) : `Generation ${generation} is built, and nodes are swapping to it.`;
}

// showControls takes null while the server cannot be reached.
export function showControls(status) {
  offer("rebuild", status !== null && !asking && !status.worker.rebuilding);
  for (const id of Object.keys(SWITCHES)) offer(id, status !== null);
  if (!status) return;
  if (ticket) say("rebuild-outcome", follow(status));
  byId("dev").hidden = !status.dev;
  for (const [id, field] of Object.entries(SWITCHES)) byId(id).ariaChecked = String(Boolean(status.dev?.[field]));
}

async function rebuild() {
  asking = true;
  ticket = undefined;
  offer("rebuild", false);
  say("rebuild-outcome", "Asking the worker…");
  try {
    ticket = await request("v1/rebuild", { body: {} });
  } catch (problem) {
    say("rebuild-outcome", sentence(problem.message));
  }
  asking = false;
}

async function flip(id) {
  try {
    await request(`v1/dev/${id}`, { body: { on: byId(id).ariaChecked !== "true" } });
    say("dev-failure", "");
  } catch (problem) {
    say("dev-failure", `The switch did not move: ${problem.message}.`);
  }
}

// wireControls calls refresh after each action.
export function wireControls(refresh) {
  const onPress = (id, action) => byId(id).addEventListener("click", () => offered(id) && action(id).then(refresh));
  onPress("rebuild", rebuild);
  for (const id of Object.keys(SWITCHES)) onPress(id, flip);
}
