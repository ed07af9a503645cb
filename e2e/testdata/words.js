// Tests of the live-check page's words. They run as dashboard.js does.

const { explain, facts, quoted } = await load("words.js");

test("loading", explain({ result: { reason: "loading" } }), "The filter is still loading, so Postgres was asked.");
test("filter_unavailable", explain({ result: { reason: "filter_unavailable" } }), "The filter cannot be reached, so Postgres was asked.");
test("resting", explain({ result: { reason: "resting" } }), "Traffic is so low that the filter is resting, so Postgres was asked.");

const noon = new Date(2026, 0, 1, 12).getTime();
const freshness = (source, staleness_ms) => facts({ result: { source, staleness_ms }, elapsed: 0 }, noon).freshness;
test("an answer is dated, so it never needs to age", freshness("postgres", 0), "12:00:00");
test("a replica's answer is older than the check", freshness("postgres", 2000), "11:59:58, 2 s before the check");
test("a rule has no date", freshness("policy", 0), "–");

test("a name cannot turn its sentence", quoted("a\u2069\u202eb"), "“a[U+2069][U+202E]b”");
test("right-to-left text is isolated", quoted("שלום"), "“\u2068שלום\u2069”");
const family = "👨‍👩‍👧";
test("an emoji stays whole", quoted(`a${family.repeat(70)}`), `“\u2068a${family.repeat(31)}…\u2069”`);
