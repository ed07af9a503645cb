// Checks a name as it is typed, and signs it up.

import { byId, el, fill, offered, say } from "../assets/dom.js";
import { sentence } from "../assets/format.js";
import { request } from "../assets/request.js";
import { quoted, show, showResult, showSource, showSuggestions } from "./answer.js";

const DEBOUNCE_MS = 200;
// Suggestions cost several names of the rate limit, so they wait for a longer pause.
const SUGGEST_MS = 300;

const nameField = byId("name");
let info; // the server's settings, once known
let token = "";
let timer;
// Every edit and action begins a turn. A reply is shown only in its own turn,
// so a late one never overwrites a newer.
let turn = 0;

function beginTurn() {
  clearTimeout(timer);
  const mine = ++turn;
  return () => mine === turn;
}

function later(action, ms) {
  timer = setTimeout(action, ms);
}

const chosen = () => info.namespaces?.find(({ name }) => name === byId("namespace").value) ?? info;

function showNamespaces() {
  fill("namespace", (info.namespaces ?? []).map(({ name }) => el("option", { defaultSelected: name === info.default_namespace }, name)));
  byId("namespace-field").hidden = !(info.namespaces?.length > 1);
}

function question() {
  return { namespace: byId("namespace").value, ...(chosen().scoped && { scope: byId("scope").value }), name: nameField.value };
}

function edited() {
  beginTurn();
  if (nameField.value.trim()) show("busy", "Checking…");
  else showPrompt();
  later(check, DEBOUNCE_MS);
}

function showPrompt() {
  show("idle", "Type a name", "It is checked as you type.");
}

async function check() {
  const current = beginTurn();
  try {
    info ??= await request("v1/info", { token });
    if (!current()) return;
    byId("unlock").hidden = true;
    byId("signup").hidden = !info.signup;
    showNamespaces();
    byId("scope-field").hidden = !chosen().scoped;
    if (!nameField.value.trim()) return showPrompt();
    if (chosen().scoped && !byId("scope").value) return show("idle", "Give a scope", "On this server, a name is unique within its scope.");

    const began = performance.now();
    const result = await request("v1/check", { query: question(), token });
    if (!current()) return;
    showResult(result, performance.now() - began, info.max_staleness_ms);
    if (!result.available && result.reason !== "too_short") later(() => suggest(current), SUGGEST_MS);
  } catch (problem) {
    if (current()) checkFailed(problem);
  }
}

function checkFailed(problem) {
  if (problem.status === 401) return askForToken();
  const passing = problem.status === 0 || problem.status === 429 || problem.status >= 500;
  if (!passing) return show("warn", "That could not be checked", sentence(problem.message));
  const seconds = problem.retryAfter || 2;
  const verdict = problem.status === 429 ? "Too many checks" : "No answer yet";
  show("warn", verdict, `${sentence(problem.message)} Trying again in ${seconds} s.`);
  later(check, 1000 * seconds);
}

function askForToken() {
  info = undefined;
  show("idle", "This server needs a token", "Enter it above to check names.");
  say("token-note", token ? "That token was not accepted." : "It is kept only until you leave this page.");
  if (!byId("unlock").hidden) return;
  byId("unlock").hidden = false;
  byId("token").focus();
}

async function suggest(current) {
  // The verdict stands without them.
  const reply = await request("v1/suggest", { query: question(), token }).catch(() => ({ suggestions: [] }));
  if (current()) showSuggestions(reply.suggestions, choose);
}

function choose(name) {
  nameField.value = name;
  nameField.focus();
  show("busy", "Checking…");
  check();
}

async function signUp() {
  const current = beginTurn();
  const name = nameField.value;
  const began = performance.now();
  show("busy", "Signing up…");
  // An edit now would hide whether the name was stored.
  nameField.readOnly = true;
  try {
    const { normalized } = await request("v1/signup", { body: { name }, token });
    show("good", `${quoted(normalized)} is yours`, "Postgres has stored it, and no one else can have it.");
    showSource("postgres", performance.now() - began);
  } catch (problem) {
    if (problem.status === 401) return askForToken();
    if (problem.status !== 409) return show("warn", "The signup was not confirmed", `${sentence(problem.message)} Press Enter to check the name again.`);
    show("bad", `Someone just took ${quoted(name.trim())}`, "A check does not hold a name, and another signup reached Postgres first.");
    showSource("postgres", performance.now() - began);
    suggest(current);
  } finally {
    nameField.readOnly = false;
  }
}

function submit(event) {
  event.preventDefault();
  if (nameField.readOnly) return;
  if (info?.signup && offered("signup")) signUp();
  else check();
}

nameField.addEventListener("input", edited);
for (const id of ["namespace", "scope"]) byId(id).addEventListener("input", edited);
byId("check").addEventListener("submit", submit);
byId("unlock").addEventListener("submit", async (event) => {
  event.preventDefault();
  token = byId("token").value.trim();
  await check();
  if (byId("unlock").hidden) nameField.focus();
});

showPrompt();
check();
