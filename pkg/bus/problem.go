package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/vacancy/vacancy/pkg/cure"
)

// ErrFull means that NATS has no room for what it was asked to store.
var ErrFull = errors.New("NATS is full")

// JetStream's error codes, of which the client names only a few.
const (
	codeAccountFull      jetstream.ErrorCode = 10002
	codeServerFull       jetstream.ErrorCode = 10023
	codeTooManyConsumers jetstream.ErrorCode = 10026
	codeTooManyStreams   jetstream.ErrorCode = 10027
	codeCannotReserve    jetstream.ErrorCode = 10047
	codeNotStored        jetstream.ErrorCode = 10077
	codeNoTier           jetstream.ErrorCode = 10120
)

// lasting is how long a follower fails before that counts as a problem.
const lasting = time.Second

// Err says why the bus is not connected, if it is not.
func (b *Bus) Err() error {
	conn := b.conn()
	if conn.IsConnected() {
		return nil
	}
	if e := b.config.Embedded; e != nil && e.fault.Load() != nil {
		return *e.fault.Load()
	}
	err := errors.New("not connected to NATS")
	if last := conn.LastError(); last != nil {
		err = fmt.Errorf("not connected to NATS: %w", last)
	}
	return cure.Because(err, "NATS cannot be reached", "check that it is running, and --nats-url and its credentials")
}

// Problem says why this process cannot use NATS now, with the cure: it is not
// connected, the server has just refused it something, or it keeps failing to
// follow the chain. A refusal is forgotten a few seconds after it last recurs.
func (b *Bus) Problem() error {
	return cmp.Or(b.Err(), b.refused(), orCheckJetStream(b.followers.problem()))
}

type failure struct {
	err error
	at  time.Time
}

// followers holds, for each call of Follow that is failing, its last error and
// the time of its first.
type followers struct{ sync.Map } // a failure by *following

func (fs *followers) problem() error {
	oldest := failure{at: time.Now().Add(-lasting)}
	for _, value := range fs.Range {
		if t := value.(failure); t.at.Before(oldest.at) {
			oldest = t
		}
	}
	return oldest.err
}

// explain gives a failed call its cause and cure, where they are known.
func (b *Bus) explain(err error) error {
	// A request that the server refuses just goes unanswered.
	if refusal := b.refused(); refusal != nil && unanswered(err) {
		return fmt.Errorf("%w, after %w", err, refusal)
	}
	return withCure(err)
}

// failed is explain, with the action that failed in front. It returns nil for nil.
func (b *Bus) failed(err error, action string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(action, args...), b.explain(err))
}

func unanswered(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrTimeout)
}

func withCure(err error) error {
	switch code := codeOf(err); {
	case code == codeAccountFull:
		return full(err, "raise the NATS account's max_file")
	case code == codeServerFull:
		return full(err, "raise the NATS server's max_file_store; for the embedded one, free disk space at --data-dir")
	case code == codeCannotReserve:
		return full(err, "lower --nats-max-bytes, or raise the NATS account's max_file or the server's max_file_store")
	case code == codeTooManyConsumers:
		return cure.Because(err, "NATS allows no more consumers", "raise max_consumers in NATS to two for each process with a filter")
	case code == codeTooManyStreams:
		return cure.Because(err, "NATS allows no more streams", "raise the NATS account's max_streams: each deployment needs three")
	case code == codeNoTier:
		return cure.Because(err, "NATS refuses that many replicas", "set --nats-replicas to a number that the NATS account allows")
	case errors.Is(err, nats.ErrMaxPayload):
		return cure.Because(err, "NATS refuses a message as too large", "raise max_payload in NATS to 64KB or more")
	case errors.Is(err, nats.ErrMaxSubscriptionsExceeded):
		return cure.Because(err, "NATS allows no more subscriptions", "raise max_subscriptions in NATS")
	case errors.Is(err, nats.ErrPermissionViolation):
		return cure.Because(err, "NATS denies its user a subject", "allow the NATS user that subject; docs/operations.md lists them all")
	}
	return err
}

func full(err error, remedy string) error {
	return cure.Because(fmt.Errorf("%w: %w", ErrFull, err), ErrFull.Error(), "%s", remedy)
}

// orCheckJetStream gives the likeliest cure to an error that has none.
func orCheckJetStream(err error) error {
	return cure.Or(err, "JetStream does not answer", "check that NATS runs with JetStream and has a leader, and --nats-domain")
}

// codeOf returns JetStream's code for err, or 0. The client reads objects through
// its older API, which has its own error type.
func codeOf(err error) jetstream.ErrorCode {
	if e, ok := errors.AsType[*jetstream.APIError](err); ok {
		return e.ErrorCode
	}
	if e, ok := errors.AsType[*nats.APIError](err); ok {
		return jetstream.ErrorCode(e.ErrorCode)
	}
	return 0
}
