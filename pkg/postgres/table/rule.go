package table

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
)

// Match says when two names are the same.
type Match string

// The rules. Auto is only ever asked for, and casefold only ever found.
const (
	Auto       Match = "auto"
	Exact      Match = "exact"
	Lower      Match = "lower"
	Upper      Match = "upper"
	LowerInput Match = "lower-input"
	UpperInput Match = "upper-input"
	casefold   Match = "casefold"
)

// Rule is a Match with the collations that make it the table's own.
type Rule struct {
	Match Match
	Index string // the index that it was read from, if any

	folding       string // collation under which case is changed
	Comparing     string // collation of the index, which a query must repeat to use it
	Deterministic bool
	explicit      bool // the index expression names folding itself
	unordered     bool // the index finds equal names, but not a range of them
}

// stored returns the rule that m applies to the column's side of a comparison.
func (m Match) stored() Match {
	if m.ofInput() {
		return Exact
	}
	return m
}

// ofInput reports whether the application changes a name's case before it stores it.
func (m Match) ofInput() bool { return m == LowerInput || m == UpperInput }

// ruleReader reads index keys as rules for one column.
type ruleReader struct {
	column        Column
	form, mention *regexp.Regexp
}

func newRuleReader(c Column) ruleReader {
	column := regexp.QuoteMeta(c.Quoted)
	return ruleReader{
		column:  c,
		form:    regexp.MustCompile(`^\(*(?:(lower|upper|casefold)\()?\(*` + column + `\)*(::text)?\)*(?: COLLATE (.+?))?\)*$`),
		mention: regexp.MustCompile(`(^|[^\w"$])` + column + `($|[^\w"$(])`),
	}
}

// read returns k's rule, if it is a known one. involved says whether k depends on
// the column at all.
func (rr ruleReader) read(k IndexKey) (r Rule, known, involved bool) {
	parts := rr.form.FindStringSubmatch(k.Expression)
	if parts == nil || (parts[1] == "" && parts[2] != "") {
		return r, false, rr.mention.MatchString(k.Expression)
	}
	r = Rule{Match: Exact, Index: k.Index, folding: rr.column.Collation, Comparing: k.Collation, Deterministic: k.Deterministic}
	if parts[1] != "" {
		r.Match = Match(parts[1])
	}
	if parts[3] != "" {
		r.folding, r.explicit = parts[3], true
	}
	return r, true, true
}

// ChooseRule sets t's rule, and returns the key that it was read from, if any.
func (t *Table) ChooseRule(keys []IndexKey) (chosen *IndexKey, err error) {
	asked, rules := t.Spec.Match, newRuleReader(t.Column)
	t.Rule = Rule{Match: Exact, folding: t.Column.Collation, Comparing: t.Column.Collation, Deterministic: true}
	for _, k := range keys {
		r, known, involved := rules.read(k)
		var better bool
		switch {
		case asked == Auto && k.Unique && involved && !known:
			return nil, cure.With(fmt.Errorf("unique index %s compares %s, %w", k.Index, k.Expression, errUnknownRule),
				"%s", unknownRuleCure(k.Expression))
		case !known:
		case asked == Auto:
			// Of two unique indexes, the one that ignores case refuses more names.
			better = k.Unique && (chosen == nil || (t.Rule.Deterministic && (!r.Deterministic || t.Rule.Match == Exact && r.Match != Exact)))
		default:
			better = chosen == nil && r.Match == asked.stored()
		}
		if better {
			t.Rule, chosen = r, &k
		}
	}
	tellsCasesApart := t.Rule.Match == Exact && t.Rule.Deterministic && t.Column.Type != "citext"
	derived := slices.IndexFunc(keys, func(k IndexKey) bool { return k.Unique && rules.mention.MatchString(k.Generated) })
	switch {
	case asked != Auto:
		t.Rule.Match = asked
	case tellsCasesApart && derived >= 0:
		k := keys[derived]
		return nil, cure.With(fmt.Errorf("unique index %s compares the generated column %s, %w", k.Index, k.Expression, errUnknownRule),
			"if that column holds the name in lower case, give it as --column, with --match lower-input; "+
				"if it changes no clash, give --match exact")
	case tellsCasesApart && t.Spec.Email:
		t.Rule.Match = LowerInput // nearly every application lower-cases an address before it stores it
	}
	t.Rule.unordered = t.lacksOrder(rules, keys)
	return chosen, nil
}

// replacesSeparator matches an index expression that has -, _ or . in a literal, within a function that replaces characters.
var replacesSeparator = regexp.MustCompile(`(replace|translate)\(.*, '[^']*[-_.][^']*'`)

func unknownRuleCure(expression string) string {
	if !replacesSeparator.MatchString(expression) {
		return "if exact, lower, upper, lower-input or upper-input finds every clash that this index would, choose it with --match"
	}
	return "if it only equates -, _ and ., give --lookalikes separators and --match lower or exact, with an index for that rule. " +
		"Such a clash then reads as lookalike. That misses a stored name with two or more separators that the typed one lacks, " +
		"and anything else that the expression changes"
}

// lacksOrder reports whether t, or one of its partitions, has indexes for its rule of which none can find a range.
func (t Table) lacksOrder(rules ruleReader, keys []IndexKey) bool {
	ordered := map[uint32]bool{}
	for _, k := range keys {
		r, known, _ := rules.read(k)
		if known && k.Valid && r.Match == t.Rule.Match.stored() && r.Comparing == t.Rule.Comparing {
			ordered[k.Table] = ordered[k.Table] || k.Ordered
		}
	}
	return slices.Contains(slices.Collect(maps.Values(ordered)), false)
}

// Folded applies the rule's change of case to an SQL expression of type text.
func (t Table) Folded(text string) string {
	switch {
	case t.Rule.Match == Exact && t.Column.Type == "citext":
		return fmt.Sprintf(`pg_catalog.lower(%s COLLATE pg_catalog."default")`, text)
	case t.Rule.Match == Exact:
		return text
	}
	function := strings.TrimSuffix(string(t.Rule.Match), "-input")
	// Without the collation, the parameter would be folded by the database's.
	return fmt.Sprintf("pg_catalog.%s(%s COLLATE %s)", function, text, t.Rule.folding)
}

// storedKey returns SQL for the column as the rule compares it, which is what its index holds.
func (t Table) storedKey() string {
	if t.Rule.Match.stored() == Exact {
		return t.Column.Quoted
	}
	stored := t.Column.Quoted + "::text"
	if t.Rule.explicit {
		stored += " COLLATE " + t.Rule.folding
	}
	return fmt.Sprintf("pg_catalog.%s(%s) COLLATE %s", t.Rule.Match, stored, t.Rule.Comparing)
}

// key returns what storedKey would be if the column held an SQL expression of type text.
func (t Table) key(text string) string {
	text = "(" + text + ")"
	if t.Rule.Match.stored() == Exact {
		return t.Column.cast(text + " COLLATE " + t.Rule.Comparing)
	}
	if t.Column.Type == "bpchar" {
		text += "::pg_catalog.bpchar::text" // which loses its padding, as the column does
	}
	return t.Folded(text) + " COLLATE " + t.Rule.Comparing
}

// compare returns SQL that compares two keys.
func (t Table) compare(a, operator, b string) string {
	if t.Rule.Match.stored() == Exact {
		operator = t.Column.operator(operator)
	}
	return a + " " + operator + " " + b
}

func (c Column) comparesAsText() bool { return c.Type == "text" || c.Type == "varchar" }

// operator names the column type's own operator. For citext, anything less falls back silently to text's.
func (c Column) operator(symbol string) string {
	if c.comparesAsText() {
		return symbol
	}
	return fmt.Sprintf("OPERATOR(%s.%s)", Quote(c.TypeSchema), symbol)
}

// cast gives an SQL expression of type text the type that c's operators take.
func (c Column) cast(text string) string {
	if c.comparesAsText() {
		return text
	}
	return fmt.Sprintf("(%s)::%s", text, Quote(c.TypeSchema, c.Type))
}

// Equals returns SQL for whether c equals one of some SQL expressions of type text.
func (c Column) Equals(texts ...string) string {
	values := make([]string, len(texts))
	for i, text := range texts {
		values[i] = c.cast(text)
	}
	if len(values) == 1 {
		return fmt.Sprintf("%s %s %s", c.Quoted, c.operator("="), values[0])
	}
	return fmt.Sprintf("%s %s ANY (ARRAY[%s])", c.Quoted, c.operator("="), strings.Join(values, ",\n    "))
}

var errUnknownRule = errors.New("a rule that Vacancy does not know")
