package discover

import (
	"regexp"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// Kind is a kind of name, and the name of the namespace that its likeliest column gets.
type Kind string

// The kinds, in the order that a file lists them.
const (
	Handles Kind = "handles"
	Slugs   Kind = "slugs"
	Emails  Kind = "emails"
)

var kinds = []Kind{Handles, Slugs, Emails}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// words spells NormalizedUserName, and the like, as normalized_user_name.
func words(identifier string) string {
	return strings.ToLower(wordStart.ReplaceAllString(identifier, "${1}_$2"))
}

// anyOf matches text that has one of some words, whole.
func anyOf(words string) *regexp.Regexp { return regexp.MustCompile(`(^|_)(` + words + `)(_|$)`) }

var (
	// A column or table with one of these holds secrets, or names that nobody has yet.
	secret = anyOf(`tokens?|secrets?|passwords?|hash|digest|nonces?|otps?|sessions?|resets?|unconfirmed|pending|` +
		`verifications?|confirmations?|invit(e|ation)s?|credentials?|recovery|keys?|codes?`)
	folded = anyOf(`lower|lowercase|lowercased|canonical|normalized|normalised|folded`)
	email  = regexp.MustCompile(`(^|_)e?_?mail(_address)?$`)
	handle = regexp.MustCompile(`(^|_)(user_?name|handle|login(_name)?|nick(_?name)?|screen_?name)$`)
	slug   = regexp.MustCompile(`(^|_)(slug|subdomain|permalink|short_?name|url_?name)$`)
	// In these tables, a unique column that is just called name is a handle or a slug.
	people = regexp.MustCompile(`(^|_)(user|account|member|profile|person|people|player|customer)s?(_entity)?$`)
	places = regexp.MustCompile(`(^|_)((org|organi[sz]ation|team|workspace|project|package|crate|channel|forum)s?|` +
		`repository|repositories|community|communities)$`)
)

// kindOf returns the kind of name that a column looks like, or "".
func kindOf(t SurveyedTable, c SurveyedColumn) Kind {
	table, name := words(t.Name), strings.Trim(folded.ReplaceAllString(words(c.Name), "_"), "_")
	switch {
	case !c.Textual || secret.MatchString(table) || secret.MatchString(name) || strings.HasPrefix(name, "display_"):
	case email.MatchString(name):
		return Emails
	case handle.MatchString(name), name == "name" && people.MatchString(table):
		return Handles
	case slug.MatchString(name), name == "name" && places.MatchString(table):
		return Slugs
	}
	return ""
}

// habit is how an application compares the names of a column whose index is exact.
type habit struct {
	match     table.Match
	normalize string
	why       string
}

// habitOf goes by the column's name, and by columns that only some frameworks' tables have.
func habitOf(t SurveyedTable, c SurveyedColumn, kind Kind) habit {
	has := func(name string) bool {
		return slices.ContainsFunc(t.Columns, func(other SurveyedColumn) bool { return words(other.Name) == name })
	}
	switch isFolded := folded.MatchString(words(c.Name)); {
	case isFolded && has("concurrency_stamp"):
		return habit{table.UpperInput, "nfc", "ASP.NET Identity stores this column in capitals"}
	case isFolded:
		return habit{table.LowerInput, "", "By its name, this column is stored in lower case"}
	case kind == Handles && has("is_superuser") && has("last_login"):
		return habit{table.Upper, "nfkc", "Django's signup form ignores case, though its index does not"}
	case has("display_username") || has("email_verified") && has("image") && kind == Emails:
		return habit{table.LowerInput, "", "better-auth stores this column in lower case"}
	case has("email_constraint"):
		return habit{table.LowerInput, "", "Keycloak stores this column in lower case"}
	case kind == Emails && has("encrypted_password"):
		return habit{table.LowerInput, "", "Devise and Supabase store addresses in lower case"}
	}
	return habit{}
}
