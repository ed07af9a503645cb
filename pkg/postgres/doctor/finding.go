// Package doctor checks a server, a role and some tables, and gives the cure for each fault. It changes nothing.
package doctor

import (
	"errors"
	"slices"

	"github.com/vacancy/vacancy/pkg/cure"
)

// Level grades a Finding.
type Level string

// The levels. Only Failure stops Vacancy.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failure Level = "failure"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Cure   string `json:"cure,omitempty"`
}

// Findings is a list of results, in the order that they are best cured.
type Findings []Finding

// Err returns the first failure.
func (fs Findings) Err() error {
	for _, f := range fs {
		if f.Level == Failure {
			return cure.With(errors.New("check postgres: "+f.Detail), "%s", f.Cure)
		}
	}
	return nil
}

// Fails reports whether the named check has a failure.
func (fs Findings) Fails(check string) bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Check == check && f.Level == Failure })
}

// Failed returns err as a finding.
func Failed(check string, err error) Finding {
	return Finding{check, Failure, err.Error(), cure.Of(err)}
}

// judge records good if passed, and otherwise bad with its cure.
func (fs *Findings) judge(check string, passed bool, good string, level Level, bad, cure string) {
	if passed {
		*fs = append(*fs, Finding{check, OK, good, ""})
	} else {
		*fs = append(*fs, Finding{check, level, bad, cure})
	}
}

// Warned returns err as a warning.
func Warned(check string, err error) Finding {
	return Finding{check, Warning, err.Error(), cure.Of(err)}
}
