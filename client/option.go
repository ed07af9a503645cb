package client

import "time"

// question is the body of a request, less its names.
type question struct {
	Namespace    string `json:"namespace,omitempty"`
	Exclude      string `json:"exclude,omitempty"`
	Own          string `json:"own,omitempty"`
	Scope        string `json:"scope,omitempty"`
	MaxStaleness string `json:"max_staleness,omitempty"`
	StaleIfError string `json:"stale_if_error,omitempty"`
	Stored       bool   `json:"stored,omitempty"`
	Quick        bool   `json:"quick,omitempty"`
}

// Option changes one call.
type Option struct{ apply func(question) question }

// Scope names the tenant, on a server with a scope column.
func Scope(tenant string) Option {
	return Option{func(q question) question { q.Scope = tenant; return q }}
}

// Namespace chooses one of the server's namespaces.
func Namespace(name string) Option {
	return Option{func(q question) question { q.Namespace = name; return q }}
}

// Exclude leaves out the row with this id, so that a user's own name is available to them.
func Exclude(id string) Option { return Option{func(q question) question { q.Exclude = id; return q }} }

// Own gives the caller's present name, which you take from your own records. It leaves that row out, as Exclude does, but needs no id.
func Own(name string) Option { return Option{func(q question) question { q.Own = name; return q }} }

// Stored says that the names are in the table already. Each that imitates another is then a Lookalike, and not Taken.
func Stored() Option { return Option{func(q question) question { q.Stored = true; return q }} }

// MaxStaleness tightens the server's bound, and never loosens it. 0 always asks Postgres.
func MaxStaleness(bound time.Duration) Option {
	return Option{func(q question) question { q.MaxStaleness = bound.String(); return q }}
}

// StaleIfError accepts, while Postgres does not answer, a filter of up to this age for names that it lacks. Such an answer
// has the Reason "unproven", and may be wrong about anything committed since.
func StaleIfError(age time.Duration) Option {
	return Option{func(q question) question { q.StaleIfError = age.String(); return q }}
}

func questionOf(options []Option) (q question) {
	for _, o := range options {
		q = o.apply(q)
	}
	return q
}
