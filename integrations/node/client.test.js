// These need a server, which e2e/clients_test.go starts. It has the name alice, and a rate limit but for TOKEN.

import assert from "node:assert/strict";
import { env } from "node:process";
import { test } from "node:test";
import { Vacancy, VacancyError } from "./client.js";
import { Gate } from "./gate.js";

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

test("a token is trimmed and never quoted, and a large batch adds one listener to its signal", async (t) => {
  const { signal } = new AbortController();
  const listeners = t.mock.method(signal, "addEventListener");
  const client = new Vacancy({ url: env.VACANCY_URL, token: `${env.TOKEN}\n`, timeout: 60_000 });
  assert.equal((await client.checkAll(free(3000), { signal })).length, 3000);
  assert.ok(listeners.mock.callCount() <= 3);
  assert.throws(() => new Vacancy({ url: env.VACANCY_URL, token: "top\nsecret" }), ({ message }) => !message.includes("secret"));
});

test("a key may be a number, and sync needs a token", async () => {
  assert.deepEqual([await trusted().has(12345), await trusted().has(2n ** 63n)], [false, false]);
  await assert.rejects(trusted().has(2 ** 63), /safe integer/);
  await assert.rejects(new Vacancy({ url: env.VACANCY_URL }).sync(), { status: 401 });
  await new Vacancy({ url: env.QUICK_URL, token: env.TOKEN, timeout: 60_000 }).sync();
});

test("the gate gives way only to an outage", async () => {
  const logged = [];
  const logger = { warn: (line) => logged.push(line), error: (line) => logged.push(line) };
  const judge = (settings, ...names) => new Gate({ url: env.VACANCY_URL, token: env.TOKEN, ...settings }, logger).judge(names);
  assert.deepEqual([await judge({}, "honest"), await judge({}, "honest", "a1ice"), await judge({}, "a\0b")], ["pass", "refuse", "refuse"]);
  assert.equal(await judge({ onLookalike: ({ resembles }) => resembles === "alice" }, "a1ice"), "pass");
  const limited = await Promise.all(free(20).map(() => judge({ token: "", patience: 2500 }, "a1ice")));
  assert.ok(!limited.includes("pass") && limited.includes("try again"), String(limited));
  logged.length = 0;
  assert.deepEqual([await judge({ namespace: "none" }, "ann"), await judge({ namespace: "none" }, "ann")], ["try again", "try again"]);
  assert.equal(logged.filter((line) => line.includes("namespace")).length, 2);
  const unchecked = [];
  assert.equal(await judge({ url: env.NOWHERE, onUnchecked: ({ name }) => unchecked.push(name) }, "a1ice", "A1ice"), "pass");
  assert.deepEqual([unchecked, await judge({ url: env.NOWHERE, failClosed: true }, "ann")], [["a1ice"], "try again"]);
});
