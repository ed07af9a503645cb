// Package sharedfilter holds the decisions about a filter in Redis, with no I/O,
// clock or goroutines: what a reader's answer is worth, and what the writer does
// next. Its guarantee is package follow's.
package sharedfilter

import (
	"sync/atomic"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Build is one filter that was put in Redis. Its header stays as it was then, but for the
// columns that it drops.
type Build struct {
	ID     wire.ID // random for each upload
	Header wire.Header
}

// Stored is the live filter, as Redis has it. The zero Stored means none.
type Stored struct {
	Build
	Broken        string // why it can take no further message
	Damaged       bool   // an audit has condemned it
	SourceChanged bool   // the last probe named another source
}

// Exists reports whether there is a filter.
func (s Stored) Exists() bool { return s.ID != wire.ID{} }

// View is one reader's judgement of the shared filter. Redis keeps no time: the
// reader finds its own token there, and dates it by its own clock. It is safe for
// concurrent use, if the caller guards the ledger.
type View struct {
	tokens    *proof.Ledger
	subject   atomic.Pointer[string]
	condemned atomic.Pointer[wire.ID]
	proven    atomic.Bool           // there has been a proof
	latest    atomic.Pointer[dated] // kept, since in a long outage the ledger forgets it
}

type dated struct {
	token wire.Token
	sent  proof.Instant
}

func (v *View) date(token wire.Token) (_ proof.Instant, known bool) {
	if latest := v.latest.Load(); latest != nil && latest.token == token {
		return latest.sent, true
	}
	sent, known := v.tokens.Date(token)
	if known {
		v.latest.Store(&dated{token, sent})
	}
	return sent, known
}

// NewView returns a view that dates proofs from tokens.
func NewView(subject string, tokens *proof.Ledger) *View {
	v := &View{tokens: tokens}
	v.Expect(subject)
	v.Condemn(wire.ID{})
	return v
}

// Expect sets the subject that this node's own configuration describes.
func (v *View) Expect(subject string) { v.subject.Store(&subject) }

// Condemn stops a build from answering here.
func (v *View) Condemn(build wire.ID) { v.condemned.Store(&build) }

// Condemned reports whether build has been.
func (v *View) Condemned(build wire.ID) bool {
	return build != wire.ID{} && build == *v.condemned.Load()
}

// Missing is the reading when Redis holds no filter.
func (v *View) Missing() proof.Reading {
	if v.proven.Load() {
		return proof.Reading{State: proof.Unavailable}
	}
	return proof.Reading{State: proof.Loading}
}

// Judge says what an answer from a build is worth. token is the latest of this
// reader's that the build held, read in the same atomic step as the bits.
func (v *View) Judge(build wire.ID, h *wire.Header, token wire.Token, now proof.Instant) proof.Reading {
	if h.Subject != *v.subject.Load() {
		return proof.Reading{State: proof.Loading}
	}
	switch sent, known := v.date(token); {
	case known && !v.Condemned(build) && !v.tokens.Voided(sent):
		v.proven.CompareAndSwap(false, true)
		return proof.Reading{State: proof.Proven, Scan: build, Age: max(0, now.Since(sent)), Coverage: h.Coverage}
	case v.proven.Load():
		return proof.Reading{State: proof.Void, Scan: build, Coverage: h.Coverage}
	}
	return proof.Reading{State: proof.Loading, Scan: build, Coverage: h.Coverage}
}

// WhyStale explains a reading that is not fresh. announced may be nil.
func (v *View) WhyStale(s Stored, announced *wire.Announcement, reading proof.Reading) (wire.StaleReason, cure.Fault) {
	switch subject := *v.subject.Load(); {
	case announced != nil && announced.Header.Subject != subject:
		return wire.WrongSubject, wire.WrongSubjectFault(announced.Header.Subject, subject)
	case s.Damaged:
		return wire.Damaged, wire.Damaged.Fault("")
	case s.Broken != "":
		return wire.ChainBroken, wire.ChainBroken.Fault(s.Broken)
	case s.SourceChanged:
		return wire.SourceChanged, wire.SourceChanged.Fault("")
	case !s.Exists() || reading.State == proof.Loading:
		return wire.Loading, cure.Fault{}
	}
	return wire.Lagging, cure.Fault{}
}

// Refusal asks for another scan while the announced one is known to lack a name.
func (s Stored) Refusal(announced *wire.Announcement) *wire.Refusal {
	if s.Damaged && announced != nil && announced.Header.Scan == s.Header.Scan {
		return &wire.Refusal{Object: announced.Object, Cause: wire.Damaged.Fault("").Cause}
	}
	return nil
}
