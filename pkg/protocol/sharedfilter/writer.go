package sharedfilter

import (
	"errors"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	// maxSenders keeps one message's tokens within what Lua can unpack.
	maxSenders = 2048
	// maxSwapWait bounds the wait for the token of a server that has gone.
	maxSwapWait = 3 * time.Second
	// maxUploadRest is the longest rest between tries that cost no scan.
	maxUploadRest = 10 * time.Second
	// A filter that has lasted for settledAfter, beyond its backoff, was not evicted on arrival.
	settledAfter = 5 * time.Second
)

// ErrBroken means that the chain does not lead on from a snapshot.
var ErrBroken = errors.New("the chain is broken")

// Feedable reports whether the writer should give s the chain's messages.
func (s Stored) Feedable(subject string) bool {
	return s.Exists() && s.Broken == "" && !s.Damaged && s.Header.Subject == subject
}

// Outdated reports whether a should replace s. A damaged filter waits for another scan.
func (s Stored) Outdated(a wire.Announcement) bool {
	return s.Header.Scan != a.Header.Scan || s.Broken != "" && !s.Damaged
}

// Proofs returns the latest nonce of each sender that m proves to the filter that h
// describes, and whether the last of m's probes, if it has any, was for that filter.
func Proofs(m wire.Message, h wire.Header) (nonces map[uint64]uint64, vouched bool) {
	nonces = map[uint64]uint64{}
	for _, p := range m.Probes {
		vouched = p.Vouches(h)
		if !vouched {
			continue
		}
		for _, t := range p.Tokens {
			if _, known := nonces[t.Sender]; known || len(nonces) < maxSenders {
				nonces[t.Sender] = t.Nonce
			}
		}
	}
	return nonces, vouched
}

// Uploads spaces out the tries at putting the announced snapshot in Redis.
type Uploads struct {
	// Scans is set if each try scans the table, as RedisBloom's does.
	Scans bool

	object string
	err    error
	tries  int
	at     proof.Instant
}

// Due reports whether it is time to try object. Ended must follow a try.
func (u *Uploads) Due(object string, now proof.Instant) bool {
	if u.object != object {
		*u = Uploads{Scans: u.Scans, object: object}
	}
	rest := publish.Backoff(u.tries)
	if !u.Scans {
		rest = min(rest, maxUploadRest)
	}
	return u.tries == 0 || now.Since(u.at) >= rest
}

// Ended records a try. Success backs off too, in case Redis evicts the filter at once.
func (u *Uploads) Ended(err error, now proof.Instant) {
	if err == nil && now.Since(u.at) > settledAfter+2*publish.Backoff(u.tries) {
		u.tries = 0
	}
	u.tries, u.at, u.err = u.tries+1, now, err
}

// Failure returns the error of the last try, and the snapshot if only another will do.
func (u *Uploads) Failure() (refused string, err error) {
	if errors.Is(u.err, ErrBroken) || errors.Is(u.err, wire.ErrUnreadable) {
		return u.object, u.err
	}
	return "", u.err
}

// Swap decides when an upload that is catching up may take the live filter's place.
type Swap struct {
	level   proof.Instant // when the upload first drew level
	leveled bool
}

// Due reports whether to try, given the messages that the upload has and should
// have. Redis declines while that would cost a reader its proof, unless told to insist.
func (s *Swap) Due(has, target uint64, bound time.Duration, now proof.Instant) (due, insist bool) {
	if has < target {
		return false, false
	}
	if !s.leveled {
		s.level, s.leveled = now, true
	}
	return true, now.Since(s.level) > min(bound/2, maxSwapWait)
}
