package check

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
	"github.com/vacancy/vacancy/pkg/protocol/remember"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// The audit asks about one name at a time, so at most 100 a second.
	auditGap   = 10 * time.Millisecond
	auditQueue = 64
	// auditPatience is how many bounds a suspect may wait for a later proof.
	auditPatience = 5
)

// answered is an answer that the audit will check again.
type answered struct {
	question lookup.Question // of one name's spellings
	scan     wire.ID
	entry    remember.Entry // zero unless the cache answered
}

// sample may hand an answer to the audit, and never waits for it.
func (q *Inquiry) sample(name string, scan wire.ID, entry remember.Entry) {
	if rand.Float64() >= q.checker.AuditRate || q.unproven {
		return
	}
	name = strings.Clone(name) // not a part of the request
	normalized, _ := q.Policy.Apply(name)
	select {
	case q.checker.audits <- answered{q.about(q.Policy.AppendSpellings(nil, name, normalized)...), scan, entry}:
	default:
	}
}

// Run is the audit, until ctx ends. It asks Postgres about a sample of the names
// that the filter or cache answered. Nothing in the protocol should let it find a fault;
// it is there for what the protocol does not foresee, such as bad memory.
func (c *Checker) Run(ctx context.Context) error {
	for wait.Sleep(ctx, auditGap) {
		select {
		case <-ctx.Done():
		case answer := <-c.audits:
			c.audit(ctx, answer)
		}
	}
	return nil
}

func (c *Checker) audit(ctx context.Context, answer answered) {
	found, err := c.Lookups.Ask(ctx, lookup.Patience, answer.question)
	if err != nil {
		return
	}
	c.audited.Add(1)
	free := !slices.ContainsFunc(found.Holders, holds)
	switch remembered := answer.entry != (remember.Entry{}); {
	case remembered && free && c.persists(ctx, answer, func(bool) bool { return c.Cache.guard.Answers(answer.entry) }):
		c.auditMisses.Add(1)
		c.Log.Error("the cache held a name that had been freed, and is being emptied")
		c.Cache.empty()
	case !remembered && !free && c.persists(ctx, answer, func(maybe bool) bool { return !maybe }):
		c.auditMisses.Add(1)
		c.Log.Error("the filter lacks a stored name, and is out of service until a rebuild", "scan", answer.scan)
		c.Filter.Condemn(answer.scan)
	}
}

// persists reports whether the filter still gives the same answer under a proof from after
// now. Postgres has just contradicted that answer, but perhaps only because of a newer
// commit. Such a commit would reach the filter before that proof did.
func (c *Checker) persists(ctx context.Context, answer answered, same func(maybe bool) bool) bool {
	seen := time.Now()
	tables := c.Watch.Deployment().Namespace(answer.question.Namespace)
	hash, keys := keysOf(answer.question.Scope, answer.question.Names...)
	for waited := time.Duration(0); waited < auditPatience*c.Bound; waited = time.Since(seen) {
		reading, reason := c.consult(ctx, tables, max(waited, 1), hash)
		if reading.Scan != answer.scan || !same(slices.Contains(keys.maybe, true)) {
			return false
		}
		if reason == verdict.Maybe {
			return true
		}
		if !wait.Sleep(ctx, c.Bound/10) {
			break
		}
	}
	return false
}
