package cadence

import (
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
)

const ms = time.Millisecond

// roundTrip sends a token at some time, and has it come back after lag.
func roundTrip(t *Tokens, at, lag time.Duration) {
	t.Sent(at)
	t.Observe(at+lag, proof.Reading{State: proof.Proven, Age: lag})
}

func TestTokensAreAsFewAsTheLagAllows(t *testing.T) {
	for _, c := range []struct{ bound, lag, rest, want time.Duration }{
		{time.Second, 5 * ms, 0, 600 * ms},
		{time.Second, 150 * ms, 0, 400 * ms},
		{time.Second, 240 * ms, 0, 250 * ms},
		{500 * ms, 5 * ms, 0, 125 * ms},
		{time.Minute, 5 * ms, 0, 45 * time.Second},
		{time.Second, 5 * ms, 30 * time.Second, 30 * time.Second},
		{time.Second, 2 * time.Second, 30 * time.Second, 3 * time.Second},
	} {
		tokens := Tokens{Bound: c.bound}
		roundTrip(&tokens, time.Hour, c.lag)
		if got := tokens.Due(time.Hour, c.rest); got != c.want {
			t.Errorf("%+v: the next is due after %s", c, got)
		}
	}
}

func TestALostTokenIsSoonReplacedAndAStallIsSlowlyForgotten(t *testing.T) {
	tokens := Tokens{Bound: time.Second}
	roundTrip(&tokens, time.Second, 5*ms)
	tokens.Sent(1600 * ms)
	if got := tokens.Due(1600*ms, 0); got != 250*ms {
		t.Errorf("after a lost token, the next is due after %s", got)
	}
	roundTrip(&tokens, 2*time.Second, 300*ms)
	var periods []time.Duration
	for now := 3 * time.Second; len(periods) < 20; now += time.Second {
		roundTrip(&tokens, now, 5*ms)
		periods = append(periods, tokens.Due(now, 0))
	}
	if periods[0] != 250*ms || periods[19] != 600*ms {
		t.Errorf("after a stall, the periods are %v", periods)
	}
}

func TestAFleetFallsIntoStep(t *testing.T) {
	nodes := make([]Tokens, 20)
	for i := range nodes {
		nodes[i].Bound = time.Second
		roundTrip(&nodes[i], time.Second+time.Duration(i)*30*ms, 0)
	}
	var probes int
	for now := 1600 * ms; now < 20*time.Second; now += ms {
		var called bool
		for i := range nodes {
			called = called || nodes[i].Due(now, 0) <= 0
		}
		for i := range nodes {
			if called && nodes[i].Joins(now, 0) {
				roundTrip(&nodes[i], now, 0)
			}
		}
		if called && now >= 14*time.Second {
			probes++
		}
	}
	if probes != 10 {
		t.Errorf("20 nodes need %d probes in 6 s, where one needs 10", probes)
	}
}

func TestARestingNodeIsWellWhileItsLastTokenCameBackInTime(t *testing.T) {
	tokens, old := Tokens{Bound: time.Second}, proof.Reading{State: proof.Proven, Age: 30 * time.Second}
	well := func(now time.Duration) bool { return tokens.Resting(now, old).Within(time.Second) }
	roundTrip(&tokens, time.Second, 5*ms)
	if !well(30 * time.Second) {
		t.Error("it is unwell between tokens")
	}
	tokens.Sent(31 * time.Second)
	if !well(31500*ms) || well(32500*ms) {
		t.Error("a token that is away is not judged by the bound")
	}
	tokens.Sent(34 * time.Second)
	if well(34100 * ms) {
		t.Error("sending another token made it well")
	}
	tokens.Observe(36*time.Second, proof.Reading{State: proof.Proven, Age: 2 * time.Second})
	if well(36 * time.Second) {
		t.Error("a late token made it well")
	}
	if roundTrip(&tokens, 37*time.Second, 5*ms); !well(38 * time.Second) {
		t.Error("a prompt token did not make it well")
	}
}
