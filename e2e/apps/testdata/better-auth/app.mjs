// A better-auth application. `node app.mjs migrate` makes its tables, and `node app.mjs PORT` serves it three times over:
// as it is, with the plugin, and with the plugin in shadow.

import { createServer } from "node:http";
import { argv, env } from "node:process";
import { betterAuth } from "better-auth";
import { getMigrations } from "better-auth/db/migration";
import { toNodeHandler } from "better-auth/node";
import { username } from "better-auth/plugins";
import pg from "pg";
import { vacancy } from "vacancy-check/better-auth";
import "vacancy-check/vacancy-field.js";

const database = new pg.Pool({ connectionString: env.DATABASE_URL });
const settings = { url: env.VACANCY_URL, timeout: 5000 };
const apps = Object.entries({ own: [], with: [vacancy(settings)], shadow: [vacancy({ ...settings, shadow: true })] }).map(([name, plugins]) => betterAuth({
  database,
  baseURL: `http://127.0.0.1:${Number(argv[2]) || 80}`,
  basePath: `/${name}`,
  secret: "a secret that is long enough for these tests",
  emailAndPassword: { enabled: true },
  plugins: [username(), ...plugins],
}));

if (argv[2] === "migrate") {
  await (await getMigrations(apps[0].options)).runMigrations();
  await database.end();
} else {
  const appOf = (request) => apps.find(({ options }) => request.url.startsWith(options.basePath));
  createServer((request, response) => toNodeHandler(appOf(request))(request, response)).listen(argv[2], "127.0.0.1");
}
