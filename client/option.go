package client

import "time"

// question is the body of a request, less its names.
type question struct {
	Namespace    string `json:"namespace,omitempty"`
	Exclude      string `json:"exclude,omitempty"`
	Scope        string `json:"scope,omitempty"`
	MaxStaleness string `json:"max_staleness,omitempty"`
	Stored       bool   `json:"stored,omitempty"`
	Quick        bool   `json:"quick,omitempty"`
}

// Option changes one call.
type Option struct{ apply func(*question) }

// Scope names the tenant, on a server with a scope column.
func Scope(tenant string) Option { return Option{func(q *question) { q.Scope = tenant }} }

// Namespace chooses one of the server's namespaces.
func Namespace(name string) Option { return Option{func(q *question) { q.Namespace = name }} }

// Exclude leaves out the row with this id, so that a user's own name is available to them.
func Exclude(id string) Option { return Option{func(q *question) { q.Exclude = id }} }

// Stored says that the names are in the table already. Each that imitates another is then a Lookalike, and not Taken.
func Stored() Option { return Option{func(q *question) { q.Stored = true }} }

// MaxStaleness tightens the server's bound, and never loosens it. 0 always asks Postgres.
func MaxStaleness(bound time.Duration) Option {
	return Option{func(q *question) { q.MaxStaleness = bound.String() }}
}
