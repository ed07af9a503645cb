// @ts-check
// A client of Vacancy's HTTP API. Checks that are made at the same time share requests, with no timer. Each name is first asked
// quickly, which never waits for Postgres. The few that need it are asked again apart, so they neither hold up nor fail the rest.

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
 * @property {AbortSignal} [signal] ends this call alone
 *
 * @typedef {{name: string, resolve: (result: Result | null) => void, reject: (error: unknown) => void, signal?: AbortSignal}} Call
 * @typedef {{waiting: Call[], senders: number}} Lane
 */

const MAX_NAMES = 1000;
// This keeps a body under the server's limit, however JSON escapes it.
const MAX_CHARACTERS = 65_536;
const SENDERS = 2;

/** A refusal by the server or, with a status of 0, no answer from it. The name may or may not be free. */
export class VacancyError extends Error {
  name = "VacancyError";

  /** @param {string} message @param {{status?: number, retryAfter?: number, maxNames?: number, cause?: unknown}} [about] */
  constructor(message, { status = 0, retryAfter = 0, maxNames = 0, cause } = {}) {
    super(message, { cause });
    this.status = status;
    /** Seconds for which the server asked to be left alone. */
    this.retryAfter = retryAfter;
    /** The most names that its rate limit admits at once. */
    this.maxNames = maxNames;
  }
}

export class Vacancy {
  #url;
  #token;
  #timeout;
  #most = MAX_NAMES;
  /** @type {Map<string, Lane>} by question, while any call waits or is under way */
  #lanes = new Map();

  /** @param {{url: string, token?: string, timeout?: number}} server timeout is of one request, in milliseconds */
  constructor({ url, token, timeout = 5000 }) {
    this.#url = new URL("v1/check", url.replace(/\/?$/, "/"));
    this.#token = token;
    this.#timeout = timeout;
  }

  /**
   * Says whether a name is free. One that is taken or invalid is a result, and not an error. It does not try again after an error.
   * @param {string} name
   * @param {Options} [options]
   * @returns {Promise<Result>}
   */
  async check(name, { namespace, scope, exclude, own, maxStaleness, signal } = {}) {
    // JSON could carry only another name in its place.
    if (!name.isWellFormed()) return { name, normalized: "", available: false, status: "invalid", source: "policy", reason: "encoding", staleness_ms: 0 };
    const question = { namespace, scope: scope?.toString(), exclude: exclude?.toString(), own, max_staleness: maxStaleness, brief: true };
    const result = (await this.#join({ ...question, quick: true }, name, signal)) ?? (await this.#join(question, name, signal));
    if (!result) throw new VacancyError("the answer has no status");
    return result;
  }

  /** @param {string[]} names @param {Options} [options] */
  checkAll(names, options) {
    return Promise.all(names.map((name) => this.check(name, options)));
  }

  /**
   * Says whether the table holds a key. It throws, and never returns false, if it cannot know or the key is invalid.
   * @param {string} key
   * @param {Options} [options]
   */
  async has(key, options) {
    const result = await this.check(key, options);
    if (result.source === "policy") throw new TypeError(result.detail ?? "the key is invalid");
    return result.status === "taken" || result.status === "held";
  }

  /** @param {object} question @param {string} name @param {AbortSignal} [signal] @returns {Promise<Result | null>} */
  async #join(question, name, signal) {
    signal?.throwIfAborted();
    const key = JSON.stringify(question);
    const lane = this.#lanes.get(key) ?? { waiting: [], senders: 0 };
    this.#lanes.set(key, lane);
    let leave = () => {};
    /** @type {Promise<Result | null>} */
    const answer = new Promise((resolve, reject) => {
      leave = () => reject(signal?.reason);
      lane.waiting.push({ name, resolve, reject, signal });
    });
    signal?.addEventListener("abort", leave);
    if (lane.senders < SENDERS) this.#send(question, key, lane);
    return answer.finally(() => signal?.removeEventListener("abort", leave));
  }

  /** Makes a lane's requests until no call is waiting. @param {object} question @param {string} key @param {Lane} lane */
  async #send(question, key, lane) {
    lane.senders++;
    await null; // the calls of this turn of the event loop get to join
    while (lane.waiting.length > 0) {
      const calls = this.#take(lane);
      try {
        if (calls.length > 0) (await this.#post(question, calls.map(({ name }) => name))).forEach((result, i) => calls[i].resolve(result));
      } catch (error) {
        if (error instanceof VacancyError && error.maxNames > 0 && error.maxNames < calls.length) {
          this.#most = error.maxNames;
          lane.waiting.unshift(...calls);
        } else {
          for (const call of calls) call.reject(error);
        }
      }
    }
    if (--lane.senders === 0) this.#lanes.delete(key);
  }

  /** Removes one request's worth of calls, and returns those that are still wanted. @param {Lane} lane */
  #take({ waiting }) {
    let count = 1;
    for (let size = waiting[0].name.length; count < Math.min(waiting.length, this.#most); count++) {
      size += waiting[count].name.length;
      if (size > MAX_CHARACTERS) break;
    }
    return waiting.splice(0, count).filter((call) => !call.signal?.aborted);
  }

  /** @param {object} question @param {string[]} names @returns {Promise<(Result | null)[]>} */
  async #post(question, names) {
    const response = await fetch(this.#url, {
      method: "POST",
      headers: { "Content-Type": "application/json", ...(this.#token && { Authorization: `Bearer ${this.#token}` }) },
      body: JSON.stringify({ ...question, names }),
      signal: AbortSignal.timeout(this.#timeout),
    }).catch((cause) => {
      throw new VacancyError("Vacancy does not answer", { cause });
    });
    /** @type {{results?: (Partial<Result> | null)[], detail?: string, max_names?: number} | undefined} */
    const reply = await response.json().catch(() => undefined);
    if (!response.ok || reply?.results?.length !== names.length) {
      const about = { status: response.status, retryAfter: Number(response.headers.get("Retry-After")) || 0, maxNames: reply?.max_names };
      throw new VacancyError(reply?.detail ?? `the reply is not Vacancy's (HTTP ${response.status})`, about);
    }
    // A brief result leaves out an outcome that is the same as the last one.
    /** @type {Partial<Result> | null} */
    let outcome = null;
    return reply.results.map((result, i) => {
      if (!result || result.status) outcome = result;
      return outcome && /** @type {Result} */ ({ ...outcome, name: names[i], normalized: result?.normalized ?? names[i] });
    });
  }
}
