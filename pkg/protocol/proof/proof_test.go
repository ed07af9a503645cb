package proof

import (
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestLedgerForgetsItsOldestTokens(t *testing.T) {
	l := NewLedger(1)
	for nonce := range uint64(remembered + 1) {
		l.Issue(nonce, Instant{Mono: time.Duration(nonce)})
	}
	if _, ok := l.Date(wire.Token{Sender: 1, Nonce: 0}); ok {
		t.Error("the oldest token is still held")
	}
	if at, ok := l.Date(wire.Token{Sender: 1, Nonce: 1}); !ok || at.Mono != 1 {
		t.Errorf("the next is dated %v, %t", at, ok)
	}
}

func TestReportedAgeRoundsUp(t *testing.T) {
	for age, want := range map[time.Duration]int64{0: 0, 1: 1, time.Millisecond: 1, time.Millisecond + 1: 2} {
		if got := Milliseconds(age); got != want {
			t.Errorf("%s is %d ms, want %d", age, got, want)
		}
	}
}
