package discover

import (
	"regexp"
	"strings"

	"github.com/vacancy/vacancy/pkg/postgres/table"
)

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// words spells NormalizedUserName, and the like, as normalized_user_name.
func words(identifier string) string {
	return strings.ToLower(wordStart.ReplaceAllString(identifier, "${1}_$2"))
}

// anyOf matches text that has one of some words, whole.
func anyOf(words string) *regexp.Regexp { return regexp.MustCompile(`(^|_)(` + words + `)(_|$)`) }

// just matches text that is one of some words.
func just(words string) *regexp.Regexp { return regexp.MustCompile(`^(` + words + `)$`) }

var (
	// A column or table with one of these holds secrets, or names that nobody has yet.
	secret = anyOf(`tokens?|secrets?|passwords?|hash|digest|nonces?|otps?|sessions?|resets?|unconfirmed|pending|shares?|jti|` +
		`verifications?|confirmations?|invit(e|ation)s?|credentials?|recovery|keys?|codes?`)
	folded = anyOf(`lower|lowercase|lowercased|canonical|normalized|normalised|folded`)

	// Columns. A plain handle is one by its name alone, a likely one if it has an index, and a possible one if that is unique.
	plainHandle    = just(`user_?name|handle|login(_name)?|screen_?name`)
	likelyHandle   = just(`nick(_?name)?|\w+_login`)
	possibleHandle = just(`name|display_?name|slug`)
	anyHandle      = regexp.MustCompile(`(^|_)(user_?name|handle|login(_name)?|nick(_?name)?|screen_?name)$`)
	email          = regexp.MustCompile(`(^|_)e?_?mail(_address)?$`)
	slug           = regexp.MustCompile(`(^|_)(slug|subdomain|permalink|short_?name|url_?name|display_?name)$|^(url|path)$`)
	password       = anyOf(`password|passwd|pass_crypt|pwd`)
	tenant         = regexp.MustCompile(`(^|_)(tenant|org|organi[sz]ation|realm|site|workspace|team|company)(_id)?$`)
	visibility     = anyOf(`private|visibility|hidden|unlisted`)

	// Tables.
	users  = just(`users?`)
	people = regexp.MustCompile(`(^|_)users?(_entity)?$|^(account|member|profile|person|people|player|customer)s?$`)
	places = regexp.MustCompile(`(^|_)((org|organi[sz]ation|team|workspace|project|package|crate|channel|forum|group)s?|` +
		`repository|repositories|community|communities)$`)
)

// habit is how an application compares the names of a column whose index is exact.
type habit struct {
	match     table.Match
	normalize string
	why       string
}

// habitOf goes by the column's name, and by columns that only some frameworks' tables have.
func habitOf(c Candidate) habit {
	has := func(name string) bool { return c.table.has(just(name)) }
	switch isFolded := folded.MatchString(words(c.column.Name)); {
	case isFolded && has("concurrency_stamp"):
		return habit{table.UpperInput, "nfc", "ASP.NET Identity stores this column in capitals."}
	case isFolded:
		return habit{table.LowerInput, "", "By its name, this column is stored in lower case."}
	case c.Kind == Handles && has("is_superuser") && has("last_login"):
		return habit{table.Upper, "nfkc", "Django's signup form ignores case, though its index does not."}
	case has("display_username"):
		return habit{table.LowerInput, "", "better-auth stores this column in lower case."}
	case has("email_constraint"):
		return habit{table.LowerInput, "", "Keycloak stores this column in lower case."}
	}
	return habit{}
}
