// The page around <vacancy-field>: its settings, its token, and signing up.

import { byId, el, fill, offer, offered, say } from "../assets/dom.js";
import { request } from "../assets/request.js";
import { signUp } from "./signup.js";
import { wireTokenForm } from "./token.js";
import { explain, facts, scopeHint, toneOf, verdictsIn, whyLocked } from "./words.js";

const INFO_RETRY_MS = 2000;

const field = byId("field");
const input = byId("name");
let info; // the server's settings, once known
let known; // the last name that got a verdict, and whether it was available
let countdown; // the timer of a rate-limited signup

const chosen = () => info?.namespaces?.find(({ name }) => name === byId("namespace").value) ?? info;

function tell(state, verdict, explanation) {
  field.say(state, verdict);
  say("explanation", explanation);
}

function needToken() {
  tell("idle", ...whyLocked(info, chosen()));
  if (!chosen()?.needs_token || info.tokens) askForToken();
}

function showNews({ detail: news }) {
  byId("answer").dataset.tone = toneOf(news.state);
  say("explanation", explain(news));
  for (const [id, text] of Object.entries(facts(news, Date.now()))) say(id, text);
  if (news.result) known = { name: news.name, available: news.result.available };
  clearTimeout(countdown);
  byId("retry").hidden = news.state !== "unknown" || news.problem?.status === 401;
  offer("signup", news.name.trim() !== "" && news.result?.reason !== "too_long" && !input.readOnly);
  if (news.problem?.status === 401) needToken();
  else if (news.state === "checking" && chosen()?.scoped && !byId("scope").value) {
    tell("idle", "Give a scope", `A name is unique only within its scope, which is ${scopeHint(chosen())}.`);
  }
}

function configure() {
  const scoped = Boolean(chosen()?.scoped);
  byId("scope-field").hidden = !scoped;
  say("scope-hint", scopeHint(chosen()));
  if (info?.namespaces?.length > 1) for (const [key, text] of verdictsIn(chosen().name)) field.setAttribute(key, text);
  field.setAttribute("namespace", byId("namespace").value);
  field.setAttribute("scope", scoped ? byId("scope").value : "");
}

async function loadInfo() {
  try {
    info = await request("v1/info", { token: field.token });
  } catch (problem) {
    return problem.status === 401 ? needToken() : setTimeout(loadInfo, INFO_RETRY_MS);
  }
  byId("signup").hidden = !info.signup;
  const namespaces = info.namespaces ?? [];
  const first = byId("namespace").value || (info.default_namespace ?? (namespaces.find((one) => !one.needs_token) ?? namespaces[0])?.name);
  fill("namespace", namespaces.map(({ name, needs_token }) => el("option", { value: name }, needs_token ? `${name} (private)` : name)));
  byId("namespace").value = first;
  byId("namespace-field").hidden = !(info.namespaces?.length > 1);
  configure();
  field.check();
}

// waitToSignUp keeps the button back for as long as the rate limit asks.
function waitToSignUp(outcome, seconds) {
  tell(outcome.state, outcome.verdict, `${outcome.explanation} ${seconds > 0 ? `Try again in ${seconds} s.` : "You can try again now."}`);
  offer("signup", seconds <= 0);
  if (seconds > 0) countdown = setTimeout(waitToSignUp, 1000, outcome, seconds - 1);
}

// Enter signs up what is typed, whatever the check has said: Postgres decides.
async function submit(event) {
  event.preventDefault();
  if (!info?.signup) return field.check();
  if (!offered("signup")) return;
  // An edit now would hide whether the name was stored.
  input.readOnly = true;
  const name = input.value;
  field.say("sending", "Signing up…");
  const outcome = await signUp(name, field.token, known?.name === name ? known.available : undefined);
  input.readOnly = false;
  if (outcome.final || outcome.state === "taken") known = { name, available: false };
  if (outcome.problem?.status === 401) return needToken();
  if (outcome.problem?.status === 429) return waitToSignUp(outcome, outcome.problem.retryAfter);
  tell(outcome.state, outcome.verdict, outcome.explanation);
  offer("signup", !outcome.final);
}

field.addEventListener("vacancy", showNews);
for (const id of ["namespace", "scope"]) byId(id).addEventListener("input", configure);
byId("check").addEventListener("submit", submit);
byId("retry").addEventListener("click", () => {
  input.focus();
  field.check();
});
const askForToken = wireTokenForm(field, input, loadInfo);

field.check();
loadInfo();
