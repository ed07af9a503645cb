package node

import (
	"context"
	"reflect"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// scripted lacks the hash 1, and gives each of its readings in turn.
type scripted struct {
	Filter
	readings []proof.Reading
}

func (s *scripted) Lookup(_ context.Context, hashes []bloom.Hash, maybe []bool) (reading proof.Reading) {
	for i, h := range hashes {
		maybe[i] = h != 1
	}
	reading, s.readings = s.readings[0], s.readings[1:]
	return reading
}

func TestANameIsMissingOnlyIfEveryBatchHasAProofOfOneScan(t *testing.T) {
	q := wire.VerifyRequest{Hashes: make([]bloom.Hash, verdict.MaxBatch+2), Within: time.Second}
	q.Hashes[3], q.Hashes[verdict.MaxBatch+1] = 1, 1
	first := proof.Reading{State: proof.Proven, Age: time.Second}
	for name, c := range map[string]struct {
		second proof.Reading
		want   wire.VerifyReply
	}{
		"a newer proof":  {proof.Reading{State: proof.Proven}, wire.VerifyReply{Fresh: true, Missing: []int{3, verdict.MaxBatch + 1}}},
		"an older proof": {proof.Reading{State: proof.Proven, Age: time.Minute}, wire.VerifyReply{}},
		"no proof":       {proof.Reading{State: proof.Unavailable}, wire.VerifyReply{}},
		"another scan":   {proof.Reading{State: proof.Proven, Scan: wire.ID{2}}, wire.VerifyReply{Scan: wire.ID{2}}},
	} {
		if got := verify(t.Context(), &scripted{readings: []proof.Reading{first, c.second}}, q); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAFilterSaysNothingOfAColumnThatItDoesNotCover(t *testing.T) {
	covered, one := &wire.Coverage{Columns: []wire.Column{{Source: wire.ID{1}}}}, []bloom.Hash{1}
	for name, c := range map[string]struct {
		coverage *wire.Coverage
		q        wire.VerifyRequest
		fresh    bool
	}{
		"its own column":        {covered, wire.VerifyRequest{Column: wire.ID{1}, Hashes: one}, true},
		"another, though empty": {covered, wire.VerifyRequest{Column: wire.ID{2}}, false},
		"the scan alone":        {covered, wire.VerifyRequest{}, true},
	} {
		filter := &scripted{readings: []proof.Reading{{State: proof.Proven, Coverage: c.coverage}}}
		if got := verify(t.Context(), filter, c.q); got.Fresh != c.fresh || got.Uncovered == c.fresh {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
