// @ts-check
// The rule for a signup or a rename. A live hint may give way at any fault, but this gives way only to a true outage.

import { Vacancy, VacancyError } from "./client.js";

/**
 * @typedef {import("./client.js").Result} Result
 * @typedef {{name: string, available: boolean, vacancy: Result}} Disagreement available is the application's verdict
 * @typedef {{warn: (message: string) => void, error: (message: string) => void}} Logger
 * @typedef {"pass" | "refuse" | "try again"} Verdict
 *
 * @typedef {object} Settings
 * @property {string} url
 * @property {string} [token]
 * @property {string} [namespace]
 * @property {boolean} [enabled] false asks Vacancy nothing, as for your tests
 * @property {number} [timeout] milliseconds that a live check waits before the application's own query answers. The default is 300
 * @property {number} [patience] milliseconds that a signup waits for an answer, and as long again for a rate limit. The default is 5,000
 * @property {boolean} [failClosed] refuse signups while Vacancy is down
 * @property {(unchecked: {name: string, error: VacancyError}) => unknown} [onUnchecked] is told of each name that an outage lets through
 * @property {(result: Result) => boolean | Promise<boolean>} [onLookalike] accepts a look-alike by returning true
 * @property {boolean} [shadow] ask both, trust the application, and report each disagreement
 * @property {(disagreement: Disagreement) => void} [onDisagreement] The default logs it
 */

// No server accepts a longer name, and a much longer one could break the connection, which would pass for an outage.
const LONGEST = 1024;

/** @param {unknown} error @returns {error is VacancyError} */
const isBusy = (error) => error instanceof VacancyError && (error.status === 429 || error.reason === "busy");

/** @param {unknown} error @returns {error is VacancyError} */
const isOutage = (error) => error instanceof VacancyError && [0, 502, 503, 504].includes(error.status) && !isBusy(error);

export class Gate {
  #settings;
  #logger;
  #client;
  #patience;

  /** @param {Settings} settings @param {Logger} logger */
  constructor(settings, logger) {
    this.#settings = settings;
    this.#logger = logger;
    this.#patience = settings.patience ?? 5000;
    this.#client = new Vacancy({ url: settings.url, token: settings.token, timeout: this.#patience });
  }

  /** Decides on names that are about to be stored. @param {string[]} names @param {string} [own] @returns {Promise<Verdict>} */
  async judge(names, own) {
    const { shadow, onLookalike } = this.#settings;
    if (names.some((name) => name.length > LONGEST)) return shadow ? "pass" : "refuse";
    let results;
    try {
      results = await this.#insist(names, own);
    } catch (error) {
      return this.#unanswered(names, error);
    }
    const refused = results.filter(({ available }) => !available);
    if (shadow) {
      for (const result of refused) this.report({ name: result.name, available: true, vacancy: result });
      return "pass";
    }
    if (refused.some(({ status }) => status !== "lookalike")) return "refuse";
    // A name and its display form usually imitate the same one.
    for (const result of new Map(refused.toReversed().map((one) => [one.resembles, one])).values()) {
      const accepted = await onLookalike?.(result);
      if (accepted !== true) return "refuse";
    }
    return "pass";
  }

  /** @param {Disagreement} disagreement */
  report(disagreement) {
    if (this.#settings.onDisagreement) this.#settings.onDisagreement(disagreement);
    else this.#logger.warn(`Vacancy disagrees with the application: ${JSON.stringify(disagreement)}`);
  }

  /** Waits out a rate limit. Each request has the whole time-out, or the last would pass for an outage. @param {string[]} names @param {string} [own] */
  async #insist(names, own) {
    /** @type {Result[]} */
    const results = [];
    for (const deadline = Date.now() + this.#patience; results.length < names.length;) {
      try {
        results.push(...(await this.#client.checkAll([names[results.length]], { namespace: this.#settings.namespace, own })));
      } catch (error) {
        const pause = isBusy(error) ? 1000 * Math.max(error.retryAfter, 1) * (1 + Math.random() / 4) : Infinity;
        if (Date.now() + pause > deadline) throw error;
        await new Promise((resolve) => setTimeout(resolve, pause));
      }
    }
    return results;
  }

  /** @param {string[]} names @param {unknown} error @returns {Promise<Verdict>} */
  async #unanswered(names, error) {
    const { shadow, failClosed, onUnchecked } = this.#settings;
    if (!isOutage(error) || (failClosed && !shadow)) {
      this.#logger.error(`Vacancy could not check ${JSON.stringify(names[0])}${shadow ? "" : ", so it is refused"}: ${error}`);
      return shadow ? "pass" : "try again";
    }
    for (const name of new Map(names.toReversed().map((one) => [one.toLowerCase(), one])).values()) {
      this.#logger.warn(`Vacancy gave no answer, so ${JSON.stringify(name)} is stored unchecked: ${error}`);
      await onUnchecked?.({ name, error });
    }
    return "pass";
  }
}
