package sharedfilter

import (
	"io"
	"maps"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func at(d time.Duration) proof.Instant { return proof.Instant{Mono: d, Wall: d} }

func TestOnlyTheReadersOwnTokenInASoundBuildProvesAnything(t *testing.T) {
	ledger := proof.NewLedger(1)
	view, build, header := NewView("users", ledger), wire.ID{1}, &wire.Header{Subject: "users"}
	own, foreign := ledger.Issue(7, at(time.Second)), wire.Token{Sender: 2, Nonce: 7}
	want := func(story string, got, want proof.Reading) {
		t.Helper()
		if got.State != want.State || got.Age != want.Age {
			t.Errorf("%s: got %+v, want %+v", story, got, want)
		}
	}
	now := at(3 * time.Second)
	want("no filter yet", view.Missing(), proof.Reading{State: proof.Loading})
	want("no proof yet", view.Judge(build, header, foreign, now), proof.Reading{State: proof.Loading})
	want("own token", view.Judge(build, header, own, now), proof.Reading{State: proof.Proven, Age: 2 * time.Second})
	want("another table", view.Judge(build, &wire.Header{Subject: "teams"}, own, now), proof.Reading{State: proof.Loading})
	want("another reader's token", view.Judge(build, header, foreign, now), proof.Reading{State: proof.Void})
	want("filter lost", view.Missing(), proof.Reading{State: proof.Unavailable})
	view.Condemn(build)
	want("condemned", view.Judge(build, header, own, now), proof.Reading{State: proof.Void})
	want("next build", view.Judge(wire.ID{2}, header, own, now), proof.Reading{State: proof.Proven, Age: 2 * time.Second})
}

func TestAProbeOfAnotherSourceCarriesNoProof(t *testing.T) {
	ours, theirs := wire.ID{1}, wire.ID{2}
	nonces, vouched := Proofs(wire.Message{Probes: []wire.Probe{
		{Sources: []wire.ID{ours}, Tokens: []wire.Token{{Sender: 1, Nonce: 10}}},
		{Sources: []wire.ID{ours}, Tokens: []wire.Token{{Sender: 1, Nonce: 11}}},
		{Sources: []wire.ID{theirs}, Tokens: []wire.Token{{Sender: 1, Nonce: 12}, {Sender: 2, Nonce: 20}}},
	}}, wire.Header{Coverage: &wire.Coverage{Columns: []wire.Column{{Source: ours}}}})
	if vouched || !maps.Equal(nonces, map[uint64]uint64{1: 11}) {
		t.Errorf("got %v, vouched %t", nonces, vouched)
	}
}

func TestFailingUploadsRestUntilAnotherSnapshotIsAnnounced(t *testing.T) {
	var u Uploads
	for range 20 {
		u.Due("first", at(0))
		u.Ended(io.EOF, at(0))
	}
	if u.Due("first", at(maxUploadRest-1)) || !u.Due("first", at(maxUploadRest)) {
		t.Error("the rest is not maxUploadRest")
	}
	if refused, _ := u.Failure(); refused != "" {
		t.Errorf("a passing failure refused %q", refused)
	}
	u.Ended(ErrBroken, at(0))
	if refused, _ := u.Failure(); refused != "first" {
		t.Errorf("a broken chain refused %q", refused)
	}
	if !u.Due("second", at(0)) {
		t.Error("a new snapshot had to wait")
	}
}

func TestASwapInsistsHalfABoundAfterTheUploadCatchesUp(t *testing.T) {
	var s Swap
	for _, c := range []struct {
		has         uint64
		now         time.Duration
		due, insist bool
	}{
		{4, 0, false, false},
		{5, 9 * time.Second, true, false},
		{5, 10 * time.Second, true, false},
		{5, 10*time.Second + 1, true, true},
	} {
		due, insist := s.Due(c.has, 5, 2*time.Second, at(c.now))
		if due != c.due || insist != c.insist {
			t.Errorf("%+v got %t, %t", c, due, insist)
		}
	}
}
