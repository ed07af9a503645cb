// Who answered, summed over some samples.

export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

// divide takes counts by reason. The policy's answers are no look-ups, and a name that got a 503 needed one.
function divide(answers) {
  const of = (reason) => sum(answers.map((counts) => counts?.[reason] ?? 0));
  const names = sum(answers.flatMap((counts) => Object.values(counts ?? {})));
  return { names, lookups: names - of("policy"), cached: of("remembered"), avoided: of("absent") + of("unproven") + of("remembered") };
}

export function totals(samples) {
  const of = (field) => sum(samples.map((sample) => sample[field] ?? 0));
  const answers = divide(samples.map(({ answers, unanswered }) => ({ ...answers, unanswered })));
  return { ...answers, unanswered: of("unanswered"), byURL: of("by_lookup_url"), own: of("own_statements") };
}

export function byNamespace(samples) {
  const all = samples.flatMap((sample) => Object.entries(sample.namespaces ?? {}));
  return [...Map.groupBy(all, ([name]) => name)].map(([name, parts]) => ({ name, ...divide(parts.map(([, counts]) => counts)) })).sort((a, b) => b.names - a.names);
}
