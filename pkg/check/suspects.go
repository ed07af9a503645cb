package check

import (
	"context"
	"slices"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/names/lookalike"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/directory"
	"github.com/vacancy/vacancy/pkg/protocol/namekey"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
)

// No index finds a name that looks like this one, so a check looks its outlines up in a directory of stored spellings. Under the filter's
// proof that finds them all. With no proof, the directory lacks only the newest, and for those the check also guesses spellings.

// maxOthers is the most live spellings that may share a name's outline. Beyond that, the name is refused.
const maxOthers = 128

// search finds the stored names that typed ones may be imitating.
type search struct {
	rules       lookalike.Rules
	directories [2]*directory.Directory // the chain's, and this node's own; either may be nil
	groups      []directory.Group
	proven      bool // the first has every spelling that the filter has a key for
	protects    bool

	speller  lookalike.Speller
	editor   lookalike.Editor
	outlines []lookalike.Outline
	found    []string
}

// suspects are spellings that wait to go to Postgres together.
type suspects struct {
	spellings   []string
	of          []int // for each, the position of its name among the results
	crowds      []crowd
	unfiltered  bool // some are guesses that have passed no filter
	primaryOnly bool
}

// crowd is a range of suspects that share one name's outline, and are too many to leave it available if they are live.
type crowd struct{ from, to int }

// beginSearch must follow findHolders, whose proof it relies on.
func (q *Inquiry) beginSearch(ctx context.Context, s *scratch) {
	s.rules, s.protects = lookalike.Named(q.In.Lookalikes), q.tables.Protects()
	s.rules.Uncased = q.tables.InputCase() != nil || q.checker.Watch.Deployment().Own
	s.proven = q.Filtered && s.reading.Directory != nil && !s.plan.Unspelled && s.knowsEveryName()
	s.groups = s.groups[:0]
	for i := range q.tables.Tables {
		t := &q.tables.Tables[i]
		group := directory.ColumnGroup(t.Keyed())
		s.groups = append(s.groups, group)
		if t.Scope != nil {
			var room [namekey.MaxBytes]byte
			key, known := columnkey.AppendScope(room[:0], t.ScopeType(), q.Scope)
			s.groups, s.proven = append(s.groups, group.Within(key)), s.proven && known
		}
	}
	s.directories = [2]*directory.Directory{s.reading.Directory}
	if !s.proven {
		own := q.checker.ownDirectory(ctx, q.In.Index, !q.Quick)
		s.directories = [2]*directory.Directory{q.checker.chained(ctx).Directory, own}
	}
}

// lookUp sets found to the spellings under its outlines, each once.
func (s *search) lookUp(recent *signups, waiting *suspects) {
	// Recent signups first, as for the filter.
	s.found = recent.find(s.found[:0], s.outlines)
	waiting.primaryOnly = waiting.primaryOnly || len(s.found) > 0
	for _, d := range s.directories {
		for _, g := range s.groups {
			s.found = d.Find(s.found, g, s.outlines)
		}
	}
	slices.Sort(s.found)
	s.found = slices.Compact(s.found)
}

// addListed adds to waiting the listed spellings that a name could be imitating. It reports false if the list may have been cut short.
func (s *search) addListed(name string, recent *signups, waiting *suspects) (whole bool) {
	s.outlines = lookalike.AppendTyped(s.outlines[:0], name)
	s.lookUp(recent, waiting)
	from, whole := len(waiting.spellings), len(s.found) < directory.MaxPerOutline
	if len(s.found) > maxOthers {
		waiting.crowds = append(waiting.crowds, crowd{from, from + len(s.found)})
	} else if !s.protects {
		s.found = slices.DeleteFunc(s.found, func(stored string) bool { return !s.rules.Alike(name, stored) })
	}
	waiting.spellings = append(waiting.spellings, s.found...)
	if s.protects {
		s.outlines = s.editor.AppendUndone(s.outlines[:0], name)
		s.lookUp(recent, waiting)
		waiting.spellings = append(waiting.spellings, slices.DeleteFunc(s.found, lookalike.TooShortToEdit)...)
	}
	return whole
}

// addGuessed adds to waiting the spellings that a name could be imitating, less any that a fresh filter rules out.
// It returns the reason to give for asking Postgres.
func (q *Inquiry) addGuessed(ctx context.Context, s *scratch, r *verdict.Result, waiting *suspects) verdict.Reason {
	spellings := s.speller.Spell(shown(r), lookalike.Options{Rules: s.rules, TellsCase: q.tables.TellsCase()})
	reading, reason := q.consult(ctx, func(plan *columnkey.Plan) ([]bloom.Hash, []bool) {
		s.keyer.Reset(plan, q.Scope)
		s.hashes, s.names = s.hashes[:0], s.names[:0]
		for i := range spellings {
			s.addKeys(spellings[i:i+1], q.checker.signups)
		}
		return s.hashesToTest()
	})
	filtered, before := reason == verdict.Maybe, len(waiting.spellings)
	for i, keys := range s.names {
		if !filtered || s.mayHold(keys) {
			waiting.spellings = s.speller.AppendCasings(waiting.spellings, i)
			waiting.primaryOnly = waiting.primaryOnly || keys.doubt
		}
	}
	if filtered {
		r.StalenessMS = max(r.StalenessMS, proof.Milliseconds(reading.Age))
	} else if added := len(waiting.spellings) - before; !q.Quick {
		q.Unfiltered, waiting.unfiltered = q.Unfiltered+added, true
		q.checker.Rest.Asked(added)
	}
	return reason
}
