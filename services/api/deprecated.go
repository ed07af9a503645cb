package api

import (
	"context"

	"github.com/vacancy/vacancy/internal/answer/check"
	"github.com/vacancy/vacancy/internal/answer/namespace"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/proof"
	"github.com/vacancy/vacancy/pkg/wire"
)

// Filter is a set of names that can prove how fresh it is.
//
// Deprecated: Only [New] takes one. Use the root package's Open, which keeps its own.
type Filter interface {
	// Lookup sets maybe[i] for each hash that it may hold.
	Lookup(ctx context.Context, hashes []bloom.Hash, maybe []bool) proof.Reading
	// Add puts a name in ahead of the stream.
	Add(ctx context.Context, h bloom.Hash) error
	// Condemn takes out of service a filter that lacks a stored name.
	Condemn(scan wire.ID)
}

// New returns a server with a checker of its own. Its audit needs Run.
//
// Deprecated: Run `vacancy serve`, or check in process with the root package's Open. This module uses [NewFor].
func New(c Config) *Server {
	return NewFor(check.New(check.Config{
		Bound: c.Bound, Namespaces: namespace.Single(c.Policy), Watch: c.Watch, Lookups: c.Lookups,
		Filter: c.Filter, AuditRate: c.AuditRate, Log: c.Log,
	}), c)
}

// Run audits the filter's answers until ctx ends.
//
// Deprecated: Only a server from [New] needs it. Run the checker that is given to [NewFor].
func (s *Server) Run(ctx context.Context) error { return s.checker.Run(ctx) }

// Checks returns the server's counts.
//
// Deprecated: Read the admin server's /v1/status, or ask the checker that is given to [NewFor].
func (s *Server) Checks() wire.Checks { return s.checker.Counts() }
