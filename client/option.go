package client

import "time"

// question is the body of a request.
type question struct {
	Names        []string `json:"names"`
	Scope        string   `json:"scope,omitempty"`
	MaxStaleness string   `json:"max_staleness,omitempty"`
}

// Option changes one call.
type Option struct{ apply func(*question) }

// Scope names the tenant, on a server with a scope column.
func Scope(tenant string) Option { return Option{func(q *question) { q.Scope = tenant }} }

// MaxStaleness tightens the server's bound, and never loosens it. 0 always asks Postgres.
func MaxStaleness(bound time.Duration) Option {
	return Option{func(q *question) { q.MaxStaleness = bound.String() }}
}
