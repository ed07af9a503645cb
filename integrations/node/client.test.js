// These need a server, which e2e/clients_test.go starts. It has the name alice, and a rate limit but for TOKEN.

import assert from "node:assert/strict";
import { env } from "node:process";
import { test } from "node:test";
import { Vacancy, VacancyError } from "./client.js";

const trusted = () => new Vacancy({ url: env.VACANCY_URL, token: env.TOKEN, timeout: 60_000 });
const free = (count) => Array.from({ length: count }, (_, i) => `free.${i}`);

test("checks made together share requests, and each gets its own answer", async (t) => {
  const requests = t.mock.method(globalThis, "fetch");
  const results = await trusted().checkAll(["Free", "ALICE", "x", "\ud800", ...free(2500)]);
  assert.deepEqual(results.slice(0, 5).map(({ status }) => status), ["available", "taken", "invalid", "invalid", "available"]);
  assert.deepEqual([results[0].normalized, results[4].normalized, results.at(-1).name], ["free", "free.0", "free.2499"]);
  assert.ok(results.slice(4).every(({ available }) => available));
  assert.ok(requests.mock.callCount() <= 6);
});

test("a cancelled or oversized check fails alone", async () => {
  const client = trusted();
  const leaving = new AbortController();
  const calls = [client.check("one", { signal: leaving.signal }), client.check("x".repeat(2 << 20)), client.check("two")];
  leaving.abort();
  const [cancelled, oversized, plain] = await Promise.allSettled(calls);
  assert.equal(cancelled.reason.name, "AbortError");
  assert.ok(oversized.reason instanceof VacancyError);
  assert.equal(plain.value.status, "available");
});

test("a refusal says why, and has throws rather than guess", async () => {
  await assert.rejects(trusted().check("ann", { namespace: "none" }), { status: 400, message: /namespace/ });
  await assert.rejects(trusted().has("x"), TypeError);
  assert.deepEqual([await trusted().has("alice"), await trusted().has("nobody")], [true, false]);
  await assert.rejects(new Vacancy({ url: env.NOWHERE }).has("ann"), { status: 0 });
});

test("a batch is split to fit a rate limit, and the rest is told how long to wait", { timeout: 60_000 }, async () => {
  const client = new Vacancy({ url: env.VACANCY_URL, timeout: 60_000 });
  let outcomes = [];
  // The server's start may have used some of this address's allowance.
  while (!outcomes.some(({ value }) => value?.available)) outcomes = await Promise.allSettled(free(50).map((name) => client.check(name)));
  assert.ok(outcomes.some(({ reason }) => reason?.status === 429 && reason.retryAfter >= 1));
});
