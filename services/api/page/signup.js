// One signup, and what is known of it afterwards.

import { sentence } from "../assets/format.js";
import { request } from "../assets/request.js";
import { quoted } from "./words.js";

// The names whose signup got no reply, and so may have been stored by it.
const unconfirmed = new Set();

// signUp returns the state, verdict and explanation to show. final means that the
// name must not be sent again. wasAvailable is undefined if no check has told.
export async function signUp(name, token, wasAvailable) {
  const it = quoted(name.trim());
  const stored = { state: "stored", final: true, verdict: `${it} is stored`, explanation: "Your signup was not confirmed, so the name may be yours or someone else’s." };
  try {
    const { normalized } = await request("v1/signup", { body: { name }, token });
    return { state: "yours", final: true, verdict: `${quoted(normalized)} is yours`, explanation: "Postgres has stored it, and no one else can have it." };
  } catch (problem) {
    if (problem.reason === "lookalike") return { state: "lookalike", verdict: `${it} was not signed up`, explanation: sentence(problem.message) };
    if (problem.status === 409 && unconfirmed.has(name.trim())) return stored;
    if (problem.status === 409 && wasAvailable) {
      return { state: "taken", verdict: `Someone just took ${it}`, explanation: "A check does not hold a name. Another signup came first, unless the browser sent yours twice." };
    }
    if (problem.status === 409) return { state: "taken", verdict: `${it} is taken`, explanation: "Nothing was stored." };
    if (problem.status >= 400 && problem.status < 500) {
      return { state: "refused", problem, verdict: `${it} was not signed up`, explanation: sentence(problem.message) };
    }
  }
  // The insert may have committed all the same.
  if (wasAvailable === false) return { state: "unknown", verdict: `${it} was not confirmed`, explanation: "The signup failed, and the name was not available before it." };
  unconfirmed.add(name.trim());
  const result = await request("v1/check", { query: { name, max_staleness: "0s" }, token }).catch(() => null);
  if (result?.status === "taken") return stored;
  if (result) return { state: "unknown", verdict: `${it} has not been stored`, explanation: "The signup was not confirmed, and Postgres does not have the name yet. You can try again." };
  return { state: "unknown", verdict: `${it} may or may not be yours`, explanation: "Neither the signup nor a check was answered." };
}
