// Package lookup asks Postgres whether names are taken, without flooding it
// when every node falls back at once. Concurrent look-ups share one statement,
// which starts after they arrived and waits for no timer.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Patience is how long a look-up may take in all, queue included. It leaves time
// to deliver a refusal within 2 s.
const Patience = 1900 * time.Millisecond

// timeout is the server's own limit on a statement.
const timeout = 2 * time.Second

// ErrBusy means that more names are waiting than Postgres is getting through.
var ErrBusy = errors.New("too many look-ups are waiting for Postgres")

var errLate = fmt.Errorf("ask Postgres: %w", context.DeadlineExceeded)

// Question asks about some names of one namespace. There must be at least one; they,
// Scope and Exclude must be values that Postgres accepts.
type Question struct {
	Names                     []string
	Namespace, Scope, Exclude string
	// Own also asks which of the names the row left out holds.
	Own bool
	// KeyKind is the kind of key that the names were found to be, or "".
	KeyKind string
	// Spelled asks for the names as they are stored, in place of their holders.
	Spelled bool
	// Bulk has it wait among the batches, however few its names.
	Bulk bool
}

// Stored is a row's own spelling of one of the names of a Question.
type Stored struct {
	Index int // in Names
	Name  string
	// Repeat is set if the same row may be listed again for this Index.
	Held, Protected, Repeat bool
}

// Holder is what holds a name. The zero Holder is nothing.
type Holder struct {
	Taken, Held bool
	// If the name can be remembered, these are its row's bucket and the statement's xmin.
	Bucket uint32
	Xmin   uint64
}

// Answer has a Holder for each name of a Question.
type Answer struct {
	Holders []Holder
	// Own says of each name whether the row left out holds it, byte for byte. It is nil unless that was asked.
	Own     []bool
	Stored  []Stored      // if the Question was Spelled
	CacheID wire.ID       // that the statement was built under
	Age     time.Duration // of its knowledge; 0 from the primary
}

type request struct {
	Question
	answer    Answer // set before done
	arrived   time.Time
	done      chan error
	abandoned atomic.Bool
}

func (r *request) single() bool { return len(r.Names) <= singleNames && !r.Bulk }

func (r *request) wanted() bool { return !r.abandoned.Load() }
