// A Cloudflare worker whose requests share one client.

import { Vacancy } from "./client.js";

let client;

export default {
  async fetch(request, env) {
    client ??= new Vacancy({ url: env.VACANCY_URL });
    const name = new URL(request.url).pathname.slice(1);
    // One request leaves without waiting for its answer.
    if (name === "abandoned") return client.check(name).catch(() => {}) && new Response("left");
    return new Response((await client.check(name)).status);
  },
};
