// @ts-check
// The form for the API token. It shows for as long as the server refuses the page's checks.

import { byId, say } from "../assets/dom.js";
import { Problem, request } from "../assets/request.js";

const RETRY_MS = 2000;

/**
 * Returns a function that shows the form, and leaves the focus where it is.
 * @param {HTMLElement & {token?: string}} field
 * @param {HTMLInputElement} name where the focus goes once a token has been accepted
 * @param {() => void} admitted is called when checks are let in again
 */
export function wireTokenForm(field, name, admitted) {
  const form = /** @type {HTMLFormElement} */ (byId("unlock"));
  const token = /** @type {HTMLInputElement} */ (byId("token"));

  /** @type {string | undefined} The last token that was let in. */
  let accepted;

  // Only a check tells, since a server may demand a token for one namespace alone. An empty name costs no query.
  /** @returns {Promise<number>} */
  function tryCheck() {
    const query = { name: "", namespace: field.getAttribute("namespace") ?? "" };
    return request("v1/check", { query, token: field.token }).then(() => 200, (error) => (error instanceof Problem ? error.status : 0));
  }

  /** @param {boolean} submitted */
  async function reconsider(submitted) {
    const status = await tryCheck();
    const refused = status === 401;
    if (refused || status === 0 || status >= 500) {
      if (submitted) say("token-note", refused ? "That token was not accepted." : "The server does not answer, so that token is untried.");
      return;
    }
    // Whoever is typing a token must not find themselves typing it elsewhere.
    if (form.hidden || (!submitted && document.activeElement === token)) return;
    form.hidden = true;
    token.value = "";
    if (submitted) {
      accepted = field.token;
      name.focus();
    }
    admitted();
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    field.token = token.value.trim();
    reconsider(true);
  });
  setInterval(() => form.hidden || document.hidden || reconsider(false), RETRY_MS);
  return () => {
    if (form.hidden) say("token-note", accepted && accepted === field.token ? "The token is no longer accepted." : "It is kept only until you leave this page.");
    form.hidden = false;
  };
}
