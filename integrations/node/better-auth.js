// @ts-check
// A plugin for better-auth, to go beside its username plugin. That plugin keeps its rules, and validates and normalises each name.
// This one stands at the database adapter, which every write passes, whichever endpoint or hook has made it.

import { APIError, createAuthMiddleware } from "better-auth/api";
import { Vacancy } from "./client.js";
import { Gate } from "./gate.js";

/**
 * @typedef {import("./gate.js").Settings} Settings
 * @typedef {import("better-auth").DBAdapter} Adapter
 * @typedef {import("better-auth").DBTransactionAdapter} Writer
 * @typedef {{username?: unknown, displayUsername?: unknown}} User
 */

const COMPLAIN_EVERY_MS = 60_000;

/** Returns the names that a write would show to others, less those that the user has already. @param {User} written @param {User | null} before */
function newNames(written, before) {
  const names = [written.username, written.displayUsername].filter((name) => typeof name === "string");
  return [...new Set(names)].filter((name) => name !== "" && name !== before?.username && name !== before?.displayUsername);
}

/** @param {Gate} gate @param {User} written @param {User | null} before */
async function admit(gate, written, before) {
  const names = newNames(written, before);
  const own = typeof before?.username === "string" ? before.username : undefined;
  const verdict = names.length > 0 ? await gate.judge(names, own) : "pass";
  if (verdict === "refuse") throw new APIError("BAD_REQUEST", { code: "USERNAME_IS_ALREADY_TAKEN", message: "This username is not available. Please try another." });
  if (verdict === "try again") throw new APIError("TOO_MANY_REQUESTS", { code: "USERNAME_NOT_CHECKED", message: "This username could not be checked. Please try again." });
}

/** Returns an adapter whose writes to users pass the gate. @template {Writer} Some @param {Some} adapter @param {Gate} gate @returns {Some} */
function guarded(adapter, gate) {
  /** @param {Parameters<Writer["updateMany"]>[0]} write @param {boolean} one row is written */
  async function admitUpdate({ model, where, update }, one) {
    if (model !== "user" || newNames(update, null).length === 0) return;
    await admit(gate, update, one ? await adapter.findOne({ model, where }) : null);
  }
  /** @type {Pick<Writer, "create" | "update" | "updateMany">} */
  const writes = {
    async create(write) {
      if (write.model === "user") await admit(gate, /** @type {User} */ (write.data), null);
      return adapter.create(write);
    },
    update: (write) => admitUpdate(write, true).then(() => adapter.update(write)),
    updateMany: (write) => admitUpdate(write, false).then(() => adapter.updateMany(write)),
  };
  return { ...adapter, ...writes };
}

/** @param {Settings} settings @returns {import("better-auth").BetterAuthPlugin} */
export function vacancy(settings) {
  const { url, token, namespace, timeout = 300, shadow = false, enabled = true } = settings;
  if (!enabled) return { id: "vacancy" };
  const client = new Vacancy({ url, token, timeout });
  let complained = 0;

  /** Returns Vacancy's verdict, or undefined if it has none. @param {import("./gate.js").Logger} logger @param {string} name @param {unknown} typed */
  async function hint(logger, name, typed) {
    // Capitals can imitate what small letters do not, and the name is shown as it was typed.
    const shown = typeof typed === "string" && typed !== name && typed.toLowerCase() === name ? [typed] : [];
    try {
      const [result, asShown] = await client.checkAll([name, ...shown], { namespace });
      if (result.available && asShown?.status === "lookalike") return asShown;
      return result.status === "invalid" ? undefined : result;
    } catch (error) {
      if (Date.now() - complained < COMPLAIN_EVERY_MS) return;
      complained = Date.now();
      logger.warn(`Vacancy gave no answer, so the database does: ${error}`);
    }
  }

  // The username plugin's endpoint runs as ever, and its one query is put to Vacancy. Each request has its own copy of the context.
  const answerQuery = createAuthMiddleware(async ({ context, body }) => {
    const { adapter, logger } = context;
    /** @param {Parameters<Adapter["findOne"]>[0]} query */
    async function findOne(query) {
      if (query.model !== "user" || query.where[0]?.field !== "username") return adapter.findOne(query);
      context.adapter = adapter;
      const name = String(query.where[0].value);
      const result = await hint(logger, name, body?.username);
      if (result && !shadow) return result.available ? null : {};
      const holder = await adapter.findOne(query);
      if (result && result.available !== !holder) new Gate(settings, logger).report({ name, available: !holder, vacancy: result });
      return holder;
    }
    context.adapter = /** @type {Adapter} */ ({ ...adapter, findOne });
  });

  return {
    id: "vacancy",
    init({ adapter, logger, options }) {
      if (!options.plugins?.some(({ id }) => id === "username")) throw new Error("the vacancy plugin needs better-auth's username plugin");
      const gate = new Gate(settings, logger);
      /** @type {Adapter} */
      const whole = { ...guarded(adapter, gate), transaction: (work) => adapter.transaction((inside) => work(guarded(inside, gate))) };
      return { context: { adapter: whole } };
    },
    hooks: { before: [{ matcher: ({ path }) => path === "/is-username-available", handler: answerQuery }] },
  };
}
