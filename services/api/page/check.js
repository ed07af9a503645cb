// The page around <vacancy-field>: its settings, its token, and signing up.

import { byId, el, fill, offer, offered, say } from "../assets/dom.js";
import { request } from "../assets/request.js";
import { signUp } from "./signup.js";
import { explain, facts, toneOf } from "./words.js";

const INFO_RETRY_MS = 2000;

const field = byId("field");
const input = byId("name");
let info; // the server's settings, once known
let available; // the name that was last called so

const chosen = () => info?.namespaces?.find(({ name }) => name === byId("namespace").value) ?? info;

function tell(state, verdict, explanation) {
  field.say(state, verdict);
  say("explanation", explanation);
}

// askForToken leaves the focus where it is.
function askForToken() {
  tell("idle", "This server needs a token", "Enter it below to check names.");
  say("token-note", field.token ? "That token was not accepted." : "It is kept only until you leave this page.");
  byId("unlock").hidden = false;
}

function showNews({ detail: news }) {
  byId("answer").dataset.tone = toneOf(news.state);
  say("explanation", explain(news));
  for (const [id, text] of Object.entries(facts(news, Date.now()))) say(id, text);
  if (news.result?.available) available = news.name;
  offer("signup", news.name.trim() !== "" && news.result?.reason !== "too_long" && !input.readOnly);
  if (news.problem?.status === 401) askForToken();
  else if (news.state === "checking" && chosen()?.scoped && !byId("scope").value) tell("idle", "Give a scope", "On this server, a name is unique within its scope.");
}

function configure() {
  const scoped = Boolean(chosen()?.scoped);
  byId("scope-field").hidden = !scoped;
  field.setAttribute("namespace", byId("namespace").value);
  field.setAttribute("scope", scoped ? byId("scope").value : "");
}

async function loadInfo() {
  try {
    info ??= await request("v1/info", { token: field.token });
  } catch (problem) {
    return problem.status === 401 ? askForToken() : setTimeout(loadInfo, INFO_RETRY_MS);
  }
  byId("unlock").hidden = true;
  byId("signup").hidden = !info.signup;
  fill("namespace", (info.namespaces ?? []).map(({ name }) => el("option", { defaultSelected: name === info.default_namespace }, name)));
  byId("namespace-field").hidden = !(info.namespaces?.length > 1);
  configure();
  field.check();
}

// Enter signs up what is typed, whatever the check has said so far: Postgres decides.
async function submit(event) {
  event.preventDefault();
  if (!info?.signup) return field.check();
  if (!offered("signup")) return;
  // An edit now would hide whether the name was stored.
  input.readOnly = true;
  field.say("checking", "Signing up…");
  const outcome = await signUp(input.value, field.token, available === input.value);
  input.readOnly = false;
  available = undefined;
  tell(outcome.state, outcome.verdict, outcome.explanation);
  offer("signup", !outcome.final);
  if (outcome.problem?.status === 401) askForToken();
}

field.addEventListener("vacancy", showNews);
for (const id of ["namespace", "scope"]) byId(id).addEventListener("input", configure);
byId("check").addEventListener("submit", submit);
byId("unlock").addEventListener("submit", async (event) => {
  event.preventDefault();
  field.token = byId("token").value.trim();
  await loadInfo();
  if (byId("unlock").hidden) input.focus();
});

field.check();
loadInfo();
