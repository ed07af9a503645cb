package redisfilter

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/dev/servers"
	"github.com/vacancy/vacancy/pkg/protocol/sharedfilter"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func leased(t *testing.T) Lease {
	server, err := servers.StartRedis(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	store, err := Open("test", Config{URL: server.URL})
	must(t, err)
	t.Cleanup(store.Close)
	lease := store.Lease("writer")
	_, err = lease.Hold(t.Context(), time.Minute)
	must(t, err)
	return lease
}

func header() wire.Header {
	return wire.Header{
		Coverage: &wire.Coverage{Columns: []wire.Column{{Source: wire.ID{7}}}},
		After:    wire.Link{Seq: 1, ID: wire.ID{1}}, Geometry: bloom.Geometry{Blocks: 100, Probes: 7},
	}
}

// uploaded returns an empty filter that is ready to be swapped in.
func uploaded(t *testing.T, lease Lease) sharedfilter.Build {
	u, err := lease.Begin(t.Context(), header())
	must(t, err)
	must(t, u.Bytes(t.Context(), make([]byte, u.Header.Geometry.Bytes())))
	must(t, u.Finish(t.Context()))
	return u.Build
}

func swap(t *testing.T, lease Lease, b sharedfilter.Build, insist, want bool) {
	t.Helper()
	if swapped, err := lease.Swap(t.Context(), b, insist); swapped != want || err != nil {
		t.Fatalf("swapped is %v, with error %v", swapped, err)
	}
}

func TestRedisSetsTheSameBitsAsMemory(t *testing.T) {
	lease, want := leased(t), bloom.New(header().Geometry)
	build := uploaded(t, lease)
	swap(t, lease, build, false, true)
	m := wire.Message{ID: wire.ID{2}, Prev: wire.ID{1}}
	for i := range 2*putNames + 1 {
		key := fmt.Append(nil, i)
		m.Keys = m.Keys.Append(key)
		want.Add(bloom.Sum(key))
	}
	must(t, lease.Apply(t.Context(), build, 2, m))
	var bits bytes.Buffer
	_, err := want.WriteTo(&bits)
	must(t, err)
	if lease.client.Get(t.Context(), "{test}:v2:plain:filter").Val() != bits.String() {
		t.Error("the bits differ")
	}
	if err := lease.Apply(t.Context(), build, 2, m); !errors.Is(err, ErrOvertaken) {
		t.Errorf("a message out of turn got %v", err)
	}
}

func TestNoWriteBringsBackAMissingFilter(t *testing.T) {
	lease := leased(t)
	build := uploaded(t, lease)
	swap(t, lease, build, false, true)
	u, err := lease.Begin(t.Context(), header())
	must(t, err)
	keys := []string{"{test}:v2:plain:filter", "{test}:v2:plain:next:filter"}
	must(t, lease.client.Del(t.Context(), keys...).Err())

	must(t, lease.Reader(1).Signup(t.Context(), 42, time.Minute))
	for _, err := range []error{
		lease.Apply(t.Context(), build, 2, wire.Message{Prev: wire.ID{1}, Keys: wire.Keys{}.Append([]byte("a"))}),
		u.Bytes(t.Context(), []byte("bits")),
		u.Finish(t.Context()),
	} {
		if !errors.Is(err, ErrOvertaken) {
			t.Errorf("got %v", err)
		}
	}
	_, err = lease.Reader(1).Lookup(t.Context(), nil, nil)
	if !errors.Is(err, ErrMissing) || lease.client.Exists(t.Context(), keys...).Val() != 0 {
		t.Errorf("a filter is back: %v", err)
	}
}

func TestASwapKeepsSignupsAndWaitsForTokens(t *testing.T) {
	lease := leased(t)
	reader, token := lease.Reader(5), wire.Token{Sender: 5, Nonce: 9}
	probe := wire.Message{ID: wire.ID{2}, Prev: wire.ID{1}, Probes: []wire.Probe{
		{Sources: header().Coverage.Sources(), Tokens: []wire.Token{token}},
		{Sources: []wire.ID{{8}}, Tokens: []wire.Token{{Sender: 5, Nonce: 10}}},
	}}
	old := uploaded(t, lease)
	swap(t, lease, old, false, true)
	must(t, lease.Apply(t.Context(), old, 2, probe))
	next := uploaded(t, lease)
	must(t, reader.Signup(t.Context(), 42, time.Minute))

	swap(t, lease, next, false, false)
	must(t, lease.Apply(t.Context(), next, 2, probe))
	swap(t, lease, next, false, true)
	maybe := make([]bool, 2)
	answer, err := reader.Lookup(t.Context(), []bloom.Hash{42, 43}, maybe)
	must(t, err)
	if answer.ID != next.ID || answer.Token != token || !maybe[0] || maybe[1] {
		t.Errorf("got %v with %+v", maybe, answer)
	}
}

func TestAFilterOverTheStringLimitIsRefused(t *testing.T) {
	h := wire.Header{Geometry: bloom.Geometry{Blocks: MaxBytes/bloom.BlockBytes + 1}}
	if err := new(Store).Fits(h); err == nil || !strings.Contains(err.Error(), "512 MiB") {
		t.Errorf("got %v", err)
	}
}
