// Package verdict is the public API's answer about one name.
package verdict

import (
	"bytes"
	"encoding/json"
)

// MaxBatch is the most names in one request.
const MaxBatch = 1000

// Options are what a check may ask for beside its names.
type Options struct {
	Scope        string `json:"scope,omitempty"`
	MaxStaleness string `json:"max_staleness,omitempty"`
	StaleIfError string `json:"stale_if_error,omitempty"`
	Namespace    string `json:"namespace,omitempty"`
	Exclude      Text   `json:"exclude,omitempty"`
	// Own is the present name of a row to leave out.
	Own string `json:"own,omitempty"`
	// Stored says that the names are in the table already, and asks which of them imitate another.
	Stored bool `json:"stored,omitempty"`
}

// Text is a key or a row's id, which JSON may give as a string or as an integer.
type Text string

// UnmarshalJSON keeps an integer's digits as they were written, however many there are.
func (t *Text) UnmarshalJSON(data []byte) error {
	if len(bytes.Trim(data, "-0123456789")) == 0 {
		*t = Text(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(t))
}

// Batch asks about several names.
type Batch struct {
	Names []string `json:"names"`
	// Quick is Brief, and answers at once, with null for each name that needs Postgres.
	Quick bool `json:"quick,omitempty"`
	// Brief leaves out of each result what the caller can tell without it.
	Brief bool `json:"brief,omitempty"`
	Options
}

// Results answers a Batch, in order.
type Results struct {
	Results []Result `json:"results"`
}

// Result is the answer about one name.
type Result struct {
	Name       string `json:"name"`
	Normalized string `json:"normalized"`
	Available  bool   `json:"available"`
	Status     Status `json:"status"`
	Source     Source `json:"source"`
	Reason     Reason `json:"reason"`
	// StalenessMS is how old the answer's knowledge may be: 0 but from a filter or cache.
	StalenessMS int64 `json:"staleness_ms"`
	// Detail puts a policy rule into words.
	Detail string `json:"detail,omitempty"`
	// Resembles is the stored name that a Lookalike imitates.
	Resembles string `json:"resembles,omitempty"`
}

// Status is what was found.
type Status string

// The statuses.
const (
	Available Status = "available"
	Taken     Status = "taken"
	Held      Status = "held" // by a table of names that are not to be had yet
	Lookalike Status = "lookalike"
	Reserved  Status = "reserved"
	Invalid   Status = "invalid"
)

// Source is who answered.
type Source string

// The sources.
const (
	Filter   Source = "filter"
	Cache    Source = "cache"
	Postgres Source = "postgres"
	Policy   Source = "policy"
)

// Reason is why that source answered: one of these, or a policy rule.
type Reason string

// The reasons.
const (
	Absent            Reason = "absent"
	Remembered        Reason = "remembered"
	Maybe             Reason = "maybe"
	Stale             Reason = "stale"
	Loading           Reason = "loading"
	Requested         Reason = "requested"
	FilterUnavailable Reason = "filter_unavailable"
	NoFilter          Reason = "no_filter"
	Resting           Reason = "resting"
	// Unproven is a filter's "absent" from beyond the bound, which the caller accepts while Postgres does not answer.
	Unproven Reason = "unproven"
	// Refused stands for every policy rule, in counts.
	Refused Reason = "policy"
)

// Reasons lists the reasons under which answers are counted.
func Reasons() []Reason {
	return []Reason{Absent, Maybe, Stale, Loading, Requested, FilterUnavailable, NoFilter, Refused, Remembered, Resting, Unproven}
}

// Source returns who answers for one of Reasons.
func (r Reason) Source() Source {
	switch r {
	case Absent, Unproven:
		return Filter
	case Remembered:
		return Cache
	case Refused:
		return Policy
	default:
		return Postgres
	}
}
