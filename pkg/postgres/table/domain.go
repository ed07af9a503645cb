package table

import (
	"fmt"
	"strings"
	"unicode"
)

// An e-mail address's domain is the same in any case, whatever the table's rule. An
// index that tells cases apart can still find it: in any collation, the mixtures of
// cases sort between two strings that are easy to write. So a look-up reads that range
// of the index, and compares each entry with its domain in lower case.

// domainSplits is how many of a domain's first letters get a range of their own, for the
// spellings whose first capital is there. Where all capitals sort before all small
// letters, as in "C", a single range for info@zoo.example would hold every info@ address.
const domainSplits = 3

// addressParts are the columns that the search of an address needs.
func addressParts() []derived {
	domain := func(mapping func(rune) rune) func(string) string {
		return func(address string) string {
			return strings.Map(mapping, address[strings.LastIndexByte(address, '@')+1:])
		}
	}
	return []derived{
		{"vacancy_local", func(address string) string { return address[:strings.LastIndexByte(address, '@')+1] }},
		{"vacancy_small", domain(unicode.ToLower)},
		{"vacancy_capital", domain(capital)},
		// By code point, a few capitals follow their small letters.
		{"vacancy_first", domain(func(r rune) rune { return min(unicode.ToLower(r), capital(r)) })},
		{"vacancy_last", domain(func(r rune) rune { return max(unicode.ToLower(r), capital(r)) })},
	}
}

// capital leaves alone a letter whose capital belongs to another, as that of ı does to i.
func capital(r rune) rune {
	small := unicode.ToLower(r)
	if upper := unicode.ToUpper(small); unicode.ToLower(upper) == small {
		return upper
	}
	return small
}

// domainSearches returns the searches for an address whose domain is stored in another case.
func (t Table) domainSearches() []search {
	if !t.Spec.Email || t.Rule.unordered {
		return nil
	}
	const local = "asked.vacancy_local"
	if t.Rule.Match.ofInput() {
		return []search{t.domainSearch(local), t.domainSearch(t.Folded(local))}
	}
	return []search{t.domainSearch(local)}
}

// domainSearch takes SQL for the local part, with its @.
func (t Table) domainSearch(local string) search {
	equal := func(a, b string) string { return t.compare(t.key(a), "=", t.key(b)) }
	stored, small := t.Column.Quoted+`::text COLLATE pg_catalog."C"`, local+" || vacancy_small"
	lowered := fmt.Sprintf("pg_catalog.left(%[1]s, pg_catalog.length(%[2]s)) ||\n      "+
		"pg_catalog.translate(pg_catalog.substr(%[1]s, pg_catalog.length(%[2]s) + 1), vacancy_capital, vacancy_small)", stored, local)
	// Where the rule itself ignores the case of these letters, the plain search is enough, and no row is read.
	same := "NOT " + equal(small, local+" || vacancy_capital") + "\n    AND " + equal(lowered, small)
	if !t.Indexed {
		// An equality that Postgres can hash lets one scan serve all the names.
		beforeAt := func(text string) string { return "pg_catalog.split_part(" + text + ", '@', 1)" }
		return search{same: same + "\n    AND " + equal(beforeAt(stored), beforeAt(local))}
	}
	// The lower bound lacks the last letter, and the upper has one more, so it does not matter which case a
	// collation puts first. U+034F parts the letters that some read as one: in Danish, aA sorts long before aa and AA.
	from := fmt.Sprintf(`,
pg_catalog.generate_series(0, %[2]d) vacancy_split,
LATERAL (SELECT %[1]s || pg_catalog.left(vacancy_last, vacancy_split),
  pg_catalog.left(pg_catalog.substr(vacancy_first, vacancy_split + 1), -1),
  pg_catalog.substr(CASE vacancy_split WHEN %[2]d THEN vacancy_last ELSE vacancy_first END, vacancy_split + 1, 1) ||
    pg_catalog.substr(vacancy_last, vacancy_split + 2) || 'z') vacancy_range(vacancy_head, vacancy_low, vacancy_high)`, local, domainSplits)
	const parted = "pg_catalog.array_to_string(pg_catalog.string_to_array(vacancy_low, NULL), pg_catalog.chr(847))"
	low := fmt.Sprintf("LEAST(%s,\n      %s)", t.key("vacancy_head || vacancy_low"), t.key("vacancy_head || "+parted))
	same += "\n    AND " + t.compare(t.storedKey(), ">=", low)
	same += "\n    AND " + t.compare(t.storedKey(), "<=", t.key("vacancy_head || vacancy_high"))
	return search{from: from, same: same}
}
