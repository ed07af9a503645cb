// Package cadence decides when a node sends its next token, with no I/O, clock or goroutines.
// Each token costs Postgres a probe, so a node sends as few as keep its proof within the bound.
// No answer rests on these decisions: a proof that runs out only sends checks to Postgres.
package cadence

import (
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
)

const (
	// mostPerBound is the pace of tokens while they are slow to come back, or do not.
	mostPerBound = 4
	// A token leaves while the proof has this much time left, to ride out a stall of the disk or network.
	leastMargin = 400 * time.Millisecond
	marginLags  = 4
	// restingRetry is the pace of a resting node's tokens while they do not come back in time.
	restingRetry = 3 * time.Second
	// jitter is how far one proof's date may seem to move, since two clocks give it.
	jitter = time.Millisecond
)

// Tokens paces one node. Times are on one monotonic clock. The caller serialises its methods.
type Tokens struct {
	Bound time.Duration

	sent      time.Duration // the latest token
	owed      bool          // a token is not back yet
	owedSince time.Duration // when the oldest such token was sent, or earlier
	proven    bool
	timed     bool          // some token has come back
	asOf      time.Duration // the proof's date
	lag       time.Duration // of the token that gave the proof
	worstLag  time.Duration // lately
}

// Sent records a token.
func (t *Tokens) Sent(now time.Duration) {
	if !t.owed {
		t.owed, t.owedSince = true, now
	}
	t.sent = now
}

// Observe takes a reading made at now. It measures the lag if it is shown one just after each proof arrives.
func (t *Tokens) Observe(now time.Duration, r proof.Reading) {
	t.proven = r.State == proof.Proven
	if !t.proven {
		return
	}
	asOf := now - r.Age
	if asOf > t.asOf+jitter || !t.timed {
		t.timed = true
		t.lag, t.worstLag = r.Age, max(r.Age, t.worstLag-t.worstLag/8)
		t.owed, t.owedSince = asOf+jitter < t.sent, asOf
	}
	t.asOf = asOf
}

// period is the age of proof at which the next token is due. rest is the period of a resting node, or else 0.
func (t *Tokens) period(rest time.Duration) time.Duration {
	if rest > 0 && t.lag <= t.Bound {
		return rest
	}
	return t.Bound - max(leastMargin, t.Bound/4, marginLags*t.worstLag)
}

// Due returns how long until the next token should be sent.
func (t *Tokens) Due(now, rest time.Duration) time.Duration {
	due := t.sent + t.Bound/mostPerBound
	if rest > 0 {
		due = t.sent + restingRetry
	}
	if t.proven {
		due = max(due, t.asOf+t.period(rest))
	}
	return due - now
}

// Joins reports whether to send a token ahead of its time, since the worker is about to write a probe
// anyway. Of any two nodes, one is at least halfway to its next token, so a fleet falls into step.
func (t *Tokens) Joins(now, rest time.Duration) bool {
	return now-t.sent >= t.Due(now, rest)
}

// LastLag returns the time that the last token took to come back, if any has.
func (t *Tokens) LastLag() (_ time.Duration, known bool) { return t.lag, t.timed }

// Lag returns the time that the last token took or, if that is longer, that a later one has been away.
func (t *Tokens) Lag(now time.Duration) time.Duration {
	if t.owed {
		return max(t.lag, now-t.owedSince)
	}
	return t.lag
}

// Resting returns a reading as a resting node's health is judged, with the Lag for its age.
func (t *Tokens) Resting(now time.Duration, r proof.Reading) proof.Reading {
	r.Age = t.Lag(now)
	return r
}
