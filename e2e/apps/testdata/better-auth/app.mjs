// A better-auth application. `node app.mjs migrate` makes its tables, and `node app.mjs PORT` serves it once for each mode.

import { createServer } from "node:http";
import { argv, env } from "node:process";
import { betterAuth } from "better-auth";
import { createAuthMiddleware } from "better-auth/api";
import { getMigrations } from "better-auth/db/migration";
import { toNodeHandler } from "better-auth/node";
import { bearer, emailOTP, username } from "better-auth/plugins";
import pg from "pg";
import { vacancy } from "vacancy-check/better-auth";
import "vacancy-check/vacancy-field.js";

const database = new pg.Pool({ connectionString: env.DATABASE_URL });
const settings = { url: env.VACANCY_URL, timeout: 5000, onUnchecked: ({ name }) => console.log(`to review: ${name}`) };
// The application has hooks of its own, which rewrite names and add to an answer.
const hooks = {
  before: createAuthMiddleware(async ({ body }) => (body?.username === "rewritten" ? { context: { body: { ...body, username: "admin" } } } : undefined)),
  after: createAuthMiddleware(async (ctx) => (ctx.path === "/is-username-available" ? ctx.setHeader("X-After", "ran") : undefined)),
};
const databaseHooks = { user: { create: { before: async (user) => ({ data: user.username === "rewritten.late" ? { username: "admin" } : {} }) } } };
const others = () => [username(), bearer(), emailOTP({ generateOTP: () => "123456", sendVerificationOTP: async () => {} })];
const modes = {
  own: [],
  with: [vacancy(settings)],
  shadow: [vacancy({ ...settings, shadow: true })],
  off: [vacancy({ ...settings, enabled: false })],
  review: [vacancy({ ...settings, onLookalike: () => true })],
  closed: [vacancy({ ...settings, failClosed: true })],
};
const apps = Object.entries(modes).map(([name, plugins]) => betterAuth({
  database,
  baseURL: `http://127.0.0.1:${Number(argv[2]) || 80}`,
  basePath: `/${name}`,
  secret: "a secret that is long enough for these tests",
  emailAndPassword: { enabled: true },
  hooks,
  databaseHooks,
  plugins: [...others(), ...plugins],
}));

if (argv[2] === "migrate") {
  await (await getMigrations(apps[0].options)).runMigrations();
  await database.end();
} else {
  const appOf = (request) => apps.find(({ options }) => request.url.startsWith(options.basePath));
  createServer((request, response) => toNodeHandler(appOf(request))(request, response)).listen(argv[2], "127.0.0.1");
}
