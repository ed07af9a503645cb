package health

import (
	"strings"
	"unicode/utf8"

	"github.com/vacancy/vacancy/pkg/cure"
)

// Explanation is a state or a warning as a page shows it. Each part but Evidence is a sentence, and any may be empty.
type Explanation struct {
	Effect   string `json:"effect,omitempty"`
	Cause    string `json:"cause,omitempty"`
	Cure     string `json:"cure,omitempty"`
	Evidence string `json:"evidence,omitempty"` // such as a server's error
}

// Finding is what users notice, and the fault behind that. A healthy fleet's has no fault.
type Finding struct {
	Effect string // a clause
	Fault  cure.Fault
}

// Summary returns the whole finding as one sentence.
func (f Finding) Summary() string {
	if f.Effect == "" || f.Fault.IsZero() {
		return sentence(f.Effect + f.Fault.String())
	}
	return sentence(f.Effect + ": " + f.Fault.String())
}

// Explanation returns the finding's parts.
func (f Finding) Explanation() Explanation {
	return Explanation{sentence(f.Effect), sentence(f.Fault.Cause), sentence(f.Fault.Cure), f.Fault.Evidence}
}

// sentence leaves the case of a first word that is a name, such as wal_level or public.users.
func sentence(clause string) string {
	if first, _, _ := strings.Cut(clause, " "); clause != "" && !strings.ContainsAny(first, "_.") && clause[0] < utf8.RuneSelf {
		clause = strings.ToUpper(clause[:1]) + clause[1:]
	}
	if clause == "" {
		return ""
	}
	return clause + "."
}
