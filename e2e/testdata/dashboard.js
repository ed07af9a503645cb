// Tests of the dashboard's modules. They run in its page, where load imports a module,
// and test compares a value with the one wanted.

const { History, periods } = await load("history.js");
const { length, summarise } = await load("incidents.js");
const { explained } = await load("prose.js");
const { byNamespace } = await load("shares.js");
const { figures, headline } = await load("figures.js");
const { follow } = await load("ticket.js");

const T = 1_800_000_000_000;
const sample = (second, answers = {}) => ({ at: T + 1000 * second, nodes: {}, answers, unanswered: 0 });
const page = (second, more) => ({ now: T + 1000 * second, started_at: T, revision: 0, samples: [], fallbacks: [], ...more });
const episode = (node, from, to, open = false) => ({ id: node + from, node, from: T + from, to: T + to, open, reason: "lagging" });

let past = new History();
past.add(page(100, { samples: [sample(98)], fallbacks: [episode("a", -3_500_000, 100_000, true)], incidents: [episode("a", -3_500_000, 100_000, true)] }));
test("a fallback keeps a start that is before the range", length(past.view(60).incidents[0]), "has lasted 60 min so far");
test("a young process speaks only of its own time", /^1 incident since this process started, on \d+ Jan /.test(summarise(past.view(60))), true);
test("and does not widen the range", past.view(60).from, T + 40_000);

past.add(page(130, { started_at: T + 120_000, samples: [sample(121)] }));
test("a restart is marked", past.view(600).starts, [T, T + 120_000]);
test("and leaves a gap", past.view(600).samples.map(({ gap }) => Boolean(gap)), [false, true, true, false]);
test("a fallback that is no longer reported has ended", past.view(600).episodes[0].open, false);
test("an incident outlives the restart", past.view(60).incidents.map(({ open }) => open), [false]);

past = new History();
past.add(page(5, { samples: [sample(3, { absent: 1 })] }));
past.add(page(6, { revision: 1 }));
test("a revision has all samples asked for again", past.since(), 0);

const episodes = [episode("a", 0, 40), episode("b", 10, 60), episode("a", 5000, 5030)];
test("one fault on two nodes is one fallback", periods(episodes).map(({ from, to }) => to - from), [60, 30]);

past.add(page(90_000));
test("an old one speaks of a day", summarise(past.view(60)), "None in the last 24 hours.");

const said = (explanation) => explained(explanation).map((part) => part.outerHTML ?? part).join("");
test("a cause is not cut up", said({ effect: "It fails.", cause: "A: b.", cure: "Run `vacancy attach`.", evidence: "dial: <b>" }),
  'It fails. A: b. <span class="cure">Run <code>vacancy attach</code>.</span> <samp>dial: &lt;b&gt;</samp>');
const [handles] = byNamespace([{ namespaces: { handles: { absent: 102, maybe: 7, unanswered: 241 } } }]);
test("a namespace's 503s count against it", [handles.avoided, handles.lookups], [102, 350]);

const node = (id, more) => ({ id, checker: "memory", fresh: true, staleness_ms: 10, bound_ms: 1000, checks: { by_reason: {} }, ...more });
test("the headline is the worst of the second", headline({ nodes: [node("a"), node("b", { worst_staleness_ms: 1500 })] }).figure, "1.5 s");
test("no proof is worse than any", headline({ nodes: [node("a", { staleness_ms: 9e6 }), node("b", { staleness_ms: null })] }).figure, "No proof");

const samples = [{ ...sample(1, { absent: 70, remembered: 10, maybe: 20, policy: 900 }), by_lookup_url: 15 }];
const shown = figures({ worker: {}, nodes: [node("a", { lookups: { unused: "behind", detail: "the replica is behind" } })] }, samples);
test("the shares are of the range", [shown.avoided[0], shown.cache[0]], ["80%", "10%"]);
const outage = [sample(0, { absent: 900 }), ...Array.from({ length: 10 }, (_, i) => ({ ...sample(i + 1), unanswered: 10 }))];
test("a 503 is not spared", figures({ worker: {}, nodes: [] }, outage).avoided, ["0%", "In the last 10 s. 900 of 1,000 in the time shown, and 100 got a 503"]);
test("the server is named, with the reason", shown.server, ["Primary", "75% left the primary in the time shown. The replica is behind."]);

const resting = node("r", { resting: true, staleness_ms: 29_000, own_statements: 9 });
test("rest is no incident", [headline({ nodes: [resting] }).figure, headline({ nodes: [resting] }).tone], ["Resting", "idle"]);
test("the headline is of those awake", headline({ nodes: [resting, node("a")] }).figure, "10 ms");
test("or of one whose token is overdue", headline({ nodes: [{ ...resting, fresh: false }, node("a")] }).tone, "warn");

test("a temporary slot says what spares its scans", figures({ worker: { active: true, slot: "temporary" }, nodes: [] }, []).slot[1].includes("max_slot_wal_keep_size"), true);
test("an unknown cost is not taken for none", shown.own[0], "–");

const ticket = { worker: "w", instance: 1, generation: 5 };
const failed = (...generations) => generations.map((generation) => ({ generation, error: "no room" }));
const fleet = (built, rebuilds, instance = 1) => ({ worker: { id: "w", instance, snapshot: { header: { generation: built } }, rebuilds }, nodes: [{ generation: built }] });
test("a failed generation is not called swapped", follow(ticket, fleet(6, failed(5))).text, "Every node has swapped to generation 6.");
test("a failure is tried again", follow(ticket, fleet(4, failed(5))).over, false);
test("three end it", follow(ticket, fleet(4, failed(5, 6, 7))).over, true);
test("so does a restart", follow(ticket, fleet(4, [], 2)).over, true);
