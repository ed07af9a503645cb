// Calls to the server that the page came from.

// Problem is a refusal or, with a status of 0, no answer at all.
export class Problem extends Error {
  constructor(detail, status = 0, retryAfter = 0, reason = "") {
    super(detail);
    this.status = status;
    this.retryAfter = retryAfter; // seconds
    this.reason = reason; // of a refused signup
  }
}

// request returns the JSON of a success, and throws a Problem otherwise. With a
// body, it posts.
/** @param {string} path @param {{query?: Record<string, string>, body?: object, token?: string, timeout?: number}} options */
export async function request(path, { query, body, token, timeout = 10_000 } = {}) {
  // Not the document's base URL, which may hold a password that fetch refuses.
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  const options = { headers: { "X-Requested-With": "fetch" }, signal: AbortSignal.timeout(timeout) };
  if (token) options.headers.Authorization = `Bearer ${token}`;
  if (body) {
    Object.assign(options, { method: "POST", body: JSON.stringify(body) });
    options.headers["Content-Type"] = "application/json";
  }
  const response = await fetch(url, options).catch(() => {
    throw new Problem("the server does not answer");
  });
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  const detail = reply?.detail ?? `the server's reply could not be read (HTTP ${response.status})`;
  throw new Problem(detail, response.status, Number(response.headers.get("Retry-After")) || 0, reply?.reason);
}
