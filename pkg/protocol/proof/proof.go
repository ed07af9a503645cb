// Package proof dates freshness by one machine's clock alone. A node notes the
// time and sends a token; when the token comes back through the WAL, whatever
// carried it holds every commit that returned before that time.
package proof

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/directory"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Instant is one reading of both of a machine's clocks.
type Instant struct {
	Mono, Wall time.Duration
}

// At converts t. All Instants that are compared must share one epoch.
func At(t, epoch time.Time) Instant {
	return Instant{Mono: t.Sub(epoch), Wall: time.Duration(t.UnixNano())}
}

// Since returns the time from then to i by whichever clock counts more: suspend
// stops the monotonic clock, and an operator can set the wall clock back.
func (i Instant) Since(then Instant) time.Duration {
	return max(i.Mono-then.Mono, i.Wall-then.Wall)
}

// remembered is how many tokens a Ledger keeps: at four to a bound, one that is
// older could prove nothing useful.
const remembered = 256

// Ledger remembers when a process sent its recent tokens.
type Ledger struct {
	sender uint64
	sent   map[uint64]Instant
	order  []uint64
	mark   atomic.Int64 // on the monotonic clock; proofs from before it are void
}

// NewLedger returns the ledger of the process whose random id is sender.
func NewLedger(sender uint64) *Ledger {
	l := &Ledger{sender: sender, sent: map[uint64]Instant{}}
	l.mark.Store(math.MinInt64)
	return l
}

// Issue records a token for a random nonce. now must be read before the token
// leaves the process.
func (l *Ledger) Issue(nonce uint64, now Instant) wire.Token {
	if len(l.order) == remembered {
		delete(l.sent, l.order[0])
		l.order = l.order[1:]
	}
	l.sent[nonce] = now
	l.order = append(l.order, nonce)
	return wire.Token{Sender: l.sender, Nonce: nonce}
}

// Date returns when t was sent, if it is one of this ledger's.
func (l *Ledger) Date(t wire.Token) (Instant, bool) {
	if t.Sender != l.sender {
		return Instant{}, false
	}
	at, ok := l.sent[t.Nonce]
	return at, ok
}

// Void withdraws every proof from before a mark, for good. The caller serialises it, but Voided may be called at any time.
func (l *Ledger) Void(mark Instant) { l.mark.Store(max(l.mark.Load(), int64(mark.Mono))) }

// Voided reports whether a proof of this date has been withdrawn.
func (l *Ledger) Voided(date Instant) bool { return int64(date.Mono) < l.mark.Load() }

// Reading says what a filter's answers are worth. The zero Reading proves
// nothing.
type Reading struct {
	State State
	Age   time.Duration // of the proof, when State is Proven
	Scan  wire.ID       // which filter answered
	// Coverage has the columns that the proof is for.
	Coverage *wire.Coverage
	// Directory, if the filter has one, holds the spellings of those that are Spelled, under the same proof.
	Directory *directory.Directory
}

// State tells whether a filter has a proof.
type State uint8

// The states of a filter.
const (
	Loading     State = iota // no filter has had a proof yet
	Void                     // its proof was withdrawn or is too old to date
	Unavailable              // it cannot be reached
	Proven
)

// Within reports whether the filter's "absent" may be believed under bound.
func (r Reading) Within(bound time.Duration) bool {
	return r.State == Proven && r.Age <= bound
}

// Milliseconds returns an age rounded up, so that it never flatters.
func Milliseconds(age time.Duration) int64 {
	return int64((age + time.Millisecond - 1) / time.Millisecond)
}
