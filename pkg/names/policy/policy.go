// Package policy decides whether a name may be had at all, before anyone asks
// whether it is taken. A name that it accepts is text that Postgres accepts.
package policy

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/vacancy/vacancy/pkg/names/lookalike"
)

// MaxLength is the most characters that any policy allows.
const MaxLength = 255

// Rule names what a name was refused for. The empty Rule accepts it.
type Rule string

// The rules, in the order that they are applied.
const (
	Encoding         Rule = "encoding"
	Empty            Rule = "empty"
	ControlCharacter Rule = "control_character"
	TooShort         Rule = "too_short"
	TooLong          Rule = "too_long"
	Characters       Rule = "characters" // outside the alphabet of Vacancy's own table
	Email            Rule = "email"
	Pattern          Rule = "pattern"
	Reserved         Rule = "reserved"
	// Type refuses a key that its column could not hold.
	Type Rule = "type"
)

// Form is a Unicode normalisation that an application applies to its names.
type Form string

// The forms. Any other leaves names as they are.
const (
	NFC  Form = "nfc"
	NFKC Form = "nfkc"
)

// Config describes a policy. Zero fields take the table's defaults.
type Config struct {
	Own                  bool // for Vacancy's own table
	MinLength, MaxLength int
	Pattern              string
	PatternMessage       string          // what Explain says of it
	Untrimmed            bool            // the spaces around a name are a part of it
	Form                 Form            // for an existing table; Vacancy's own always applies NFKC
	Reserved             []string        // names, in which * and ? are wildcards
	Lookalikes           lookalike.Rules // also reserve whatever looks like one of those
	Email                bool            // a name is one bare e-mail address that can receive mail
}

// Policy is safe for concurrent use.
type Policy struct {
	own            bool
	email          bool
	form           Form
	min, max       int
	maxGiven       bool
	narrowed       bool // max is the width of a column
	untrimmed      bool
	pattern        *regexp.Regexp
	patternMessage string
	reserved       *reservations
	keyKind        string // empty for names
	keyBits        int    // of an integer key
}

// New checks c and returns its policy.
func New(c Config) (*Policy, error) {
	p := &Policy{own: c.Own, form: c.Form, min: cmp.Or(c.MinLength, 1), max: cmp.Or(c.MaxLength, MaxLength), maxGiven: c.MaxLength != 0}
	p.untrimmed, p.patternMessage = c.Untrimmed, cmp.Or(c.PatternMessage, "a name has a character, or a form, that is not allowed")
	if c.Own {
		p.min, p.max = cmp.Or(c.MinLength, 3), cmp.Or(c.MaxLength, 30)
	}
	longest := MaxLength
	if c.Email {
		p.email, p.max, longest = true, cmp.Or(c.MaxLength, maxEmailLength), maxEmailLength
	}
	if p.min < 1 || p.min > p.max || p.max > longest {
		return nil, fmt.Errorf("name lengths of %d to %d are not a range within 1 to %d", p.min, p.max, longest)
	}
	var err error
	if c.Pattern != "" {
		// It must also be valid alone, or a)|(b would escape the anchors.
		_, aloneErr := regexp.Compile(c.Pattern)
		p.pattern, err = regexp.Compile(`^(?:` + c.Pattern + `)$`)
		if err := cmp.Or(aloneErr, err); err != nil {
			return nil, fmt.Errorf("name pattern: %w", err)
		}
	}
	p.reserved, err = reserve(c.Reserved, c.Lookalikes)
	return p, err
}

// Fit returns p for a column of so many characters, or of any number if width is
// 0. A MaxLength that was given stands.
func (p *Policy) Fit(width int) Policy {
	fitted := *p
	if width > 0 && !p.maxGiven {
		fitted.max, fitted.narrowed = min(p.max, width), width < p.max
	}
	return fitted
}

// FromColumn reports whether a rule is as strict as it is because of a column's type.
func (p *Policy) FromColumn(rule Rule) bool { return p.keyKind != "" || rule == TooLong && p.narrowed }

// Apply returns the form in which name would be stored, and the first rule that
// it breaks.
func (p *Policy) Apply(name string) (normalized string, broken Rule) {
	if p.keyKind != "" {
		return p.printKey(name)
	}
	// Most names are of these letters alone, which no normal form changes.
	if plain(name) {
		return name, p.judge(name, len(name), false)
	}
	if !utf8.ValidString(name) {
		return "", Encoding
	}
	name = p.Trim(name)
	if len(name) > utf8.UTFMax*MaxLength {
		return "", TooLong // before normalising, which can multiply it
	}
	switch {
	case p.own:
		name = fold(name)
	case p.form == NFC:
		name = norm.NFC.String(name)
	case p.form == NFKC:
		name = norm.NFKC.String(name)
	}
	switch {
	case !strings.ContainsFunc(name, visible):
		return name, Empty
	case strings.ContainsFunc(name, control):
		return name, ControlCharacter
	}
	return name, p.judge(name, utf8.RuneCountInString(name), p.own && strings.ContainsFunc(name, outsideAlphabet))
}

// Trim returns name without the spaces around it, unless those are a part of it.
func (p *Policy) Trim(name string) string {
	if p.untrimmed {
		return name
	}
	return strings.TrimSpace(name)
}

func plain(name string) bool {
	for i := range len(name) {
		if outsideAlphabet(rune(name[i])) {
			return false
		}
	}
	return 0 < len(name) && len(name) <= MaxLength
}

// judge applies the rules that come after normalising.
func (p *Policy) judge(name string, length int, unusual bool) (broken Rule) {
	wellFormed, respellings := true, make([]string, 0, MaxSpellings)
	if p.email {
		var address mailbox
		address, wellFormed = parseMailbox(name)
		if wellFormed && p.reserved != nil {
			respellings = address.appendRespellings(respellings)
		}
	}
	switch {
	case length < p.min:
		broken = TooShort
	case length > p.max:
		broken = TooLong
	case !wellFormed:
		broken = Email
	case p.pattern != nil && !p.pattern.MatchString(name):
		broken = Pattern
	case p.pattern == nil && unusual:
		broken = Characters
	case p.reserved.has(name) || slices.ContainsFunc(respellings, p.reserved.has):
		broken = Reserved
	}
	return broken
}

// Longest returns the most characters that a name may have.
func (p *Policy) Longest() int { return p.max }

// Explain says in words what a rule asks for.
func (p *Policy) Explain(r Rule) string {
	if p.keyKind != "" {
		return p.explainKey()
	}
	switch r {
	case Encoding:
		return "a name must be UTF-8 text"
	case ControlCharacter:
		return "a name must not hold control characters"
	case Empty, TooShort, TooLong:
		return fmt.Sprintf("a name must have %d to %d characters", p.min, p.max)
	case Characters:
		return "a name may hold only a-z, 0-9, _, . and -"
	case Email:
		return "a name must be one e-mail address, such as ann@example.com"
	case Pattern:
		return p.patternMessage
	case Reserved:
		return "this name is reserved"
	}
	return ""
}

func fold(name string) string { return strings.ToLower(norm.NFKC.String(name)) }

func outsideAlphabet(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' && r != '.' && r != '-'
}
