package redisfilter

import (
	"fmt"
	"slices"
	"testing"

	"github.com/vacancy/vacancy/pkg/protocol/sharedfilter"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

var columnA, columnB = wire.ID{'a'}, wire.ID{'b'}

// liveWithTwoColumns returns an empty filter, swapped in.
func liveWithTwoColumns(t *testing.T, lease Lease) sharedfilter.Build {
	h := header()
	h.Coverage = &wire.Coverage{Columns: []wire.Column{{Source: columnA}, {Source: columnB}}}
	u, err := lease.Begin(t.Context(), h)
	must(t, err)
	must(t, u.Bytes(t.Context(), make([]byte, h.Geometry.Bytes())))
	must(t, u.Finish(t.Context()))
	swap(t, lease, u.Build, true, true)
	return u.Build
}

// opening returns message seq, which opens a session and has a probe with the nonce seq from sender 5.
func opening(seq byte, forwards ...wire.ID) wire.Message {
	probe := wire.Probe{Sources: forwards, Tokens: []wire.Token{{Sender: 5, Nonce: uint64(seq)}}}
	return wire.Message{ID: wire.ID{seq}, Prev: wire.ID{seq - 1}, Opens: true, Forwards: forwards, Probes: []wire.Probe{probe}}
}

func wantAnswer(t *testing.T, r *Reader, nonce uint64, columns ...wire.ID) {
	t.Helper()
	answer, err := r.Lookup(t.Context(), nil, nil)
	must(t, err)
	if got := answer.Header.Coverage.Sources(); answer.Token.Nonce != nonce || !slices.Equal(got, columns) {
		t.Fatalf("token %d for columns %v, want %d for %v", answer.Token.Nonce, got, nonce, columns)
	}
}

func TestAReaderMeetsADropWithTheTokenThatFollowsIt(t *testing.T) {
	lease := leased(t)
	liveWithTwoColumns(t, lease)
	reader := lease.Reader(5)
	// Each message comes from a new writer, which knows only what Redis holds.
	apply := func(m wire.Message) {
		state, err := lease.State(t.Context())
		must(t, err)
		must(t, lease.Apply(t.Context(), state.Build, state.Last.Seq+1, m))
	}
	apply(opening(2, columnA, columnB))
	wantAnswer(t, reader, 2, columnA, columnB)
	long := opening(3, columnB)
	for i := range putNames + 1 {
		long.Keys = long.Keys.Append(fmt.Append(nil, i))
	}
	apply(long)
	wantAnswer(t, reader, 3, columnB)
	apply(opening(4, columnA, columnB))
	wantAnswer(t, reader, 4, columnB)
	apply(opening(5, columnA))
	wantAnswer(t, reader, 4)
}

// NATS and Redis both lose their latest writes, and the chain then takes another course.
func TestAReaderNoticesThatAnotherColumnWasDroppedInstead(t *testing.T) {
	const meta = "{test}:v2:plain:meta"
	lease := leased(t)
	build, reader := liveWithTwoColumns(t, lease), lease.Reader(5)
	backup := lease.client.Dump(t.Context(), meta).Val()
	must(t, lease.Apply(t.Context(), build, 2, opening(2, columnA)))
	wantAnswer(t, reader, 2, columnA)
	must(t, lease.client.RestoreReplace(t.Context(), meta, 0, backup).Err())
	must(t, lease.Apply(t.Context(), build, 2, opening(2, columnB)))
	wantAnswer(t, reader, 2, columnB)
}

func TestTheFirstFormatsKeysAreRemovedAndTheFilterStays(t *testing.T) {
	lease := leased(t)
	swap(t, lease, uploaded(t, lease), true, true)
	must(t, lease.client.MSet(t.Context(), "{test}:v1:plain:filter", 1, "{test}:v1:bloom:tagged:meta", 1).Err())
	must(t, lease.RemoveFirstFormat(t.Context()))
	state, err := lease.State(t.Context())
	must(t, err)
	if left := lease.client.Keys(t.Context(), "*:v1:*").Val(); len(left) > 0 || !state.Exists() {
		t.Errorf("%q are left, and the filter is %+v", left, state)
	}
}
