// @ts-check
// A client of Vacancy's HTTP API. Checks that are made in one turn of the event loop share requests. None is shared any further,
// since a runtime such as Cloudflare's ties each request to the incoming one that began it.

/**
 * @typedef {object} Result
 * @property {string} name as it was asked
 * @property {string} normalized as it would be stored
 * @property {boolean} available
 * @property {"available" | "taken" | "held" | "lookalike" | "reserved" | "invalid"} status
 * @property {"filter" | "cache" | "postgres" | "policy"} source
 * @property {string} reason
 * @property {number} staleness_ms
 * @property {string} [detail] a broken rule, in words
 * @property {string} [resembles] the stored name that a look-alike imitates
 *
 * @typedef {object} Options
 * @property {string} [namespace]
 * @property {string | number} [scope] the tenant
 * @property {string | number} [exclude] the id of a row to leave out
 * @property {string} [own] the caller's present name, whose row is left out
 * @property {string} [maxStaleness] such as "250ms", or "0" to ask Postgres
 * @property {string} [staleIfError] such as "5m": while Postgres does not answer, accept a filter this old
 * @property {AbortSignal} [signal] ends this call alone
 *
 * @typedef {string | number | bigint | Uint8Array} Key
 * @typedef {{name: string, resolve: (result: Result) => void, reject: (error: unknown) => void}} Call
 * @typedef {{results?: (Partial<Result> | null)[], synced?: boolean, detail?: string, reason?: string, max_names?: number}} Reply
 */

const MAX_NAMES = 1000;
// This keeps a body under the server's limit, however JSON escapes it.
const MAX_CHARACTERS = 65_536;

/** A refusal by the server or, with a status of 0, no answer from it. The name may or may not be free. */
export class VacancyError extends Error {
  name = "VacancyError";

  /** @param {string} message @param {{status?: number, reason?: string, retryAfter?: number, maxNames?: number, cause?: unknown}} [about] */
  constructor(message, { status = 0, reason = "", retryAfter = 0, maxNames = 0, cause } = {}) {
    super(message, { cause });
    this.status = status;
    /** It is "busy" for a 503 that load may have caused. */
    this.reason = reason;
    /** Seconds for which the server asked to be left alone. */
    this.retryAfter = retryAfter;
    /** The most names that its rate limit admits at once. */
    this.maxNames = maxNames;
  }
}

/** @param {Key} key */
function textOf(key) {
  if (typeof key === "string") return key;
  if (typeof key === "bigint" || Number.isSafeInteger(key)) return String(key);
  if (key instanceof Uint8Array) return Array.from(key, (byte) => byte.toString(16).padStart(2, "0")).join("");
  throw new TypeError("a name must be a string; a key may also be a safe integer, a bigint or bytes");
}

/** @param {Options} options */
const questionOf = ({ namespace, scope, exclude, own, maxStaleness, staleIfError }) =>
  ({ namespace, scope: scope?.toString(), exclude: exclude?.toString(), own, max_staleness: maxStaleness, stale_if_error: staleIfError });

export class Vacancy {
  #url;
  #headers;
  #timeout;
  #most = MAX_NAMES;
  /** @type {Map<string, Call[]>} this turn's calls, by question */
  #gathering = new Map();

  /** @param {{url: string, token?: string, timeout?: number}} server timeout is of one request, in milliseconds */
  constructor({ url, token, timeout = 5000 }) {
    token = token?.trim();
    // The runtime's own error would quote it.
    if (token && /[^ -~]/.test(token)) throw new TypeError("the token must be one line of ASCII");
    this.#url = new URL(url.replace(/\/?$/, "/"));
    this.#headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
    this.#timeout = timeout;
  }

  /**
   * Says whether a name is free. One that is taken or invalid is a result, and not an error. It does not try again after an error.
   * @param {Key} name
   * @param {Options} [options]
   * @returns {Promise<Result>}
   */
  async check(name, options = {}) {
    const { signal } = options;
    signal?.throwIfAborted();
    let leave = () => {};
    /** @type {Promise<Result>} */
    const answer = new Promise((resolve, reject) => {
      leave = () => reject(signal?.reason);
      this.#join(questionOf(options), { name: textOf(name), resolve, reject });
    });
    signal?.addEventListener("abort", leave);
    return answer.finally(() => signal?.removeEventListener("abort", leave));
  }

  /** Answers for all, in order, or for none. @param {Key[]} names @param {Options} [options] */
  async checkAll(names, options = {}) {
    /** @type {Result[]} */
    const results = [];
    for (const asked = names.map(textOf); results.length < asked.length;) {
      const answered = await this.#askSome(questionOf(options), asked.slice(results.length, results.length + MAX_NAMES), options.signal);
      if (answered.includes(null)) throw new VacancyError("the answer has no status", { status: 200 });
      results.push(...(/** @type {Result[]} */ (answered)));
    }
    return results;
  }

  /**
   * Says whether the table holds a key. It throws, and never returns false, if it cannot know or the key is invalid.
   * @param {Key} key
   * @param {Options} [options]
   */
  async has(key, options) {
    const result = await this.check(key, options);
    if (result.source === "policy") throw new TypeError(result.detail ?? "the key is invalid");
    return result.status === "taken" || result.status === "held";
  }

  /** Returns once no check, on any node, can miss what was committed before the call. It needs a token. @param {{signal?: AbortSignal}} [options] */
  async sync({ signal } = {}) {
    await this.#post("v1/sync", {}, (reply) => reply.synced === true, signal);
  }

  /** @param {object} question @param {Call} call */
  #join(question, call) {
    const key = JSON.stringify(question);
    const calls = this.#gathering.get(key) ?? [];
    this.#gathering.set(key, calls);
    calls.push(call);
    if (calls.length > 1) return;
    queueMicrotask(() => {
      this.#gathering.delete(key);
      this.#settle(question, calls, calls.length > 1);
    });
  }

  /**
   * Answers each call. A quick question never waits for Postgres. The few that need it are asked again apart, so they neither hold up nor fail the rest.
   * @param {object} question @param {Call[]} calls @param {boolean} quick
   */
  async #settle(question, calls, quick) {
    while (calls.length > 0) {
      const names = calls.slice(0, MAX_NAMES).map(({ name }) => name);
      try {
        const results = await this.#askSome({ ...question, quick }, names);
        const asked = calls.splice(0, results.length);
        const slow = asked.filter((_, i) => !results[i]);
        results.forEach((result, i) => result && asked[i].resolve(result));
        if (quick) this.#settle(question, slow, false);
        else slow.forEach((call) => call.reject(new VacancyError("the answer has no status", { status: 200 })));
      } catch (error) {
        for (const call of calls.splice(0, this.#fitting(names))) call.reject(error);
      }
    }
  }

  /** Returns how many of the first names fit in one request. @param {string[]} names */
  #fitting(names) {
    let count = 1;
    for (let size = names[0].length; count < Math.min(names.length, this.#most); count++) {
      size += names[count].length;
      if (size > MAX_CHARACTERS) break;
    }
    return count;
  }

  /**
   * Asks about as many of the first names as fit.
   * @param {object} question @param {string[]} all @param {AbortSignal} [signal] @returns {Promise<(Result | null)[]>}
   */
  async #askSome(question, all, signal) {
    const names = all.slice(0, this.#fitting(all));
    let reply;
    try {
      reply = await this.#post("v1/check", { ...question, brief: true, names }, ({ results }) => results?.length === names.length, signal);
    } catch (error) {
      if (!(error instanceof VacancyError && error.maxNames > 0 && error.maxNames < names.length)) throw error;
      this.#most = error.maxNames;
      return this.#askSome(question, all, signal);
    }
    // A brief result leaves out an outcome that is the same as the last one.
    /** @type {Partial<Result> | null} */
    let outcome = null;
    return (reply.results ?? []).map((result, i) => {
      const name = names[i];
      if (!result || result.status) outcome = result;
      // JSON could carry only another name in its place.
      if (!name.isWellFormed()) return { name, normalized: "", available: false, status: "invalid", source: "policy", reason: "encoding", staleness_ms: 0 };
      return outcome && /** @type {Result} */ ({ ...outcome, name, normalized: result?.normalized ?? name });
    });
  }

  /** @param {string} path @param {object} body @param {(reply: Reply) => boolean} fits @param {AbortSignal} [signal] @returns {Promise<Reply>} */
  async #post(path, body, fits, signal) {
    const late = AbortSignal.timeout(this.#timeout);
    let response, text;
    try {
      response = await fetch(new URL(path, this.#url), {
        method: "POST",
        headers: this.#headers,
        body: JSON.stringify(body),
        redirect: "manual",
        signal: signal ? AbortSignal.any([signal, late]) : late,
      });
      text = await response.text();
    } catch (cause) {
      signal?.throwIfAborted();
      throw new VacancyError("Vacancy does not answer", { cause });
    }
    /** @type {Reply} */
    let reply = {};
    try {
      reply = JSON.parse(text) ?? {};
    } catch {
      // It is a proxy's.
    }
    if (response.ok && fits(reply)) return reply;
    const about = { status: response.status, reason: reply.reason, retryAfter: Number(response.headers.get("Retry-After")) || 0, maxNames: reply.max_names };
    throw new VacancyError(reply.detail ?? `the reply is not Vacancy's (HTTP ${response.status})`, about);
  }
}
