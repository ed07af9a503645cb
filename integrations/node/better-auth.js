// @ts-check
// A plugin for better-auth, to go beside its username plugin. That plugin keeps its rules: its own endpoint validates and
// normalises each name, and only its query is put to Vacancy.

import { APIError, createAuthMiddleware, getSessionFromCtx } from "better-auth/api";
import { Vacancy } from "./client.js";

/**
 * @typedef {import("better-auth").GenericEndpointContext} Context
 * @typedef {import("./client.js").Result} Result
 * @typedef {{name: string, available: boolean, vacancy: Result}} Disagreement available is the application's verdict
 *
 * @typedef {object} Settings
 * @property {string} url
 * @property {string} [token]
 * @property {string} [namespace]
 * @property {number} [timeout] milliseconds to wait before the application's own query answers. The default is 300
 * @property {boolean} [shadow] ask both, trust the application, and report each disagreement
 * @property {(disagreement: Disagreement) => void} [onDisagreement] The default logs it
 */

const COMPLAIN_EVERY_MS = 60_000;

/**
 * Runs the username plugin's own endpoint, with isFree in place of its query.
 * @param {Context} ctx
 * @param {string} username
 * @param {(normalized: string, ownQuery: () => Promise<boolean>) => Promise<boolean>} isFree
 * @returns {Promise<{available: boolean}>}
 */
function judge(ctx, username, isFree) {
  const { adapter, options } = ctx.context;
  const endpoint = options.plugins?.find(({ id }) => id === "username")?.endpoints?.isUsernameAvailable;
  if (!endpoint) throw new Error("the vacancy plugin needs better-auth's username plugin");
  /** @param {Parameters<typeof adapter.findOne>[0]} query */
  const findOne = async (query) => ((await isFree(String(query.where[0].value), async () => !(await adapter.findOne(query)))) ? null : {});
  return endpoint({ body: { username }, context: { ...ctx.context, adapter: { ...adapter, findOne } } });
}

/** @param {Settings} settings @returns {import("better-auth").BetterAuthPlugin} */
export function vacancy({ url, token, namespace, timeout = 300, shadow = false, onDisagreement }) {
  const client = new Vacancy({ url, token });
  let complained = 0;

  /**
   * Returns Vacancy's verdict, or undefined if it has none: validity is for the application to judge.
   * @param {Context} ctx @param {string} typed @param {string} normalized @param {string} [exclude]
   */
  async function ask(ctx, typed, normalized, exclude) {
    try {
      // Capitals can imitate what small letters do not, and the name is shown as it was typed.
      const names = [...new Set([normalized, typed])];
      const [result, shown] = await client.checkAll(names, { namespace, exclude, signal: AbortSignal.timeout(timeout) });
      if (result.available && shown?.status === "lookalike") return shown;
      return result.status === "invalid" ? undefined : result;
    } catch (error) {
      if (Date.now() - complained < COMPLAIN_EVERY_MS) return;
      complained = Date.now();
      ctx.context.logger.warn(`Vacancy gave no answer, so the database does: ${error}`);
    }
  }

  /** @param {Context} ctx @param {Disagreement} disagreement */
  function report(ctx, disagreement) {
    if (onDisagreement) onDisagreement(disagreement);
    else ctx.context.logger.warn(`Vacancy disagrees with the application: ${JSON.stringify(disagreement)}`);
  }

  const check = createAuthMiddleware(async (ctx) => {
    const typed = ctx.body?.username;
    if (typeof typed !== "string") return;
    return judge(ctx, typed, async (name, ownQuery) => {
      const result = await ask(ctx, typed, name);
      if (result && !shadow) return result.available;
      const available = await ownQuery();
      if (result && result.available !== available) report(ctx, { name, available, vacancy: result });
      return available;
    });
  });

  // The application itself refuses a name that is taken or invalid. This adds what only Vacancy knows.
  const claim = createAuthMiddleware(async (ctx) => {
    const updates = ctx.path === "/update-user";
    const typed = ctx.body?.username ?? (updates ? undefined : ctx.body?.displayUsername);
    const user = updates && typeof typed === "string" ? (await getSessionFromCtx(ctx))?.user : undefined;
    if (typeof typed !== "string" || (updates && !user)) return;
    const { available } = await judge(ctx, typed, async (name) => {
      const result = name === user?.username ? undefined : await ask(ctx, typed, name, user?.id);
      if (!result || result.available || result.status === "taken") return true;
      if (shadow) report(ctx, { name, available: true, vacancy: result });
      return shadow;
    }).catch((error) => {
      if (error instanceof APIError) return { available: true };
      throw error;
    });
    if (!available) throw new APIError("BAD_REQUEST", { code: "USERNAME_IS_ALREADY_TAKEN", message: "This username is not available. Please try another." });
  });

  return {
    id: "vacancy",
    hooks: {
      before: [
        { matcher: ({ path }) => path === "/is-username-available", handler: check },
        { matcher: ({ path }) => path === "/sign-up/email" || path === "/update-user", handler: claim },
      ],
    },
  };
}
