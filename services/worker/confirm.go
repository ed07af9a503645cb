package worker

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// guardEvery is how often the slot is read and confirmed. While the fleet rests, that waits for a probe,
	// or for guardBytes of WAL.
	guardEvery = 2 * time.Second
	guardBytes = 16 << 20
	// updateEvery is under half of senderTimeout, after which the walsender would ask.
	updateEvery = 2500 * time.Millisecond
)

// guard ends the session if it must not go on, and lets positions through the gate.
func (s *session) guard(ctx context.Context) error {
	var g gate
	for wait.Sleep(ctx, guardEvery) && s.Rest.Wait(ctx, s.advanced, 0) {
		s.guarded.Store(s.head.published())
		position := s.head.confirmable()
		state, err := s.ownSlot(ctx)
		if err != nil {
			return err
		}
		g.observe(position, state)
		s.confirmation.Store(g.passed)
		s.reply.Ring()
		// Probes read it too, but under a long bound they are few.
		if _, err := s.identify(ctx, 2*guardEvery); err != nil {
			return err
		}
	}
	return nil
}

// sendUpdates tells the walsender how far we have got, also while NATS blocks.
//
// An update with no flush position confirms nothing, and keeps Postgres from taking us for a synchronous standby. It
// also lets Postgres shut down once we have received everything, though some of it is unconfirmed. So a confirmation is
// sent only once, just after it has passed the gate, and such an update follows it in the same write.
func (s *session) sendUpdates(ctx context.Context) error {
	var asked time.Time
	for s.reply.Wait(ctx, updateEvery) {
		var updates []byte
		if position := s.confirmation.Swap(0); position != 0 {
			updates = appendUpdate(updates, position, position, false)
		}
		// Asking for a reply tells an idle server from a lost one.
		ask := time.Since(asked) >= statusEvery
		if ask {
			asked = time.Now()
		}
		updates = appendUpdate(updates, s.received.Load(), 0, ask)
		if err := s.conn.Frontend().SendUnbufferedEncodedCopyData(updates); err != nil {
			return fmt.Errorf("send a status update: %w", err)
		}
	}
	return nil
}

// appendUpdate encodes a standby status update. pglogrepl would replace a flush position of 0.
func appendUpdate(to []byte, written, flushed uint64, wantReply bool) []byte {
	postgresEpoch := time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
	update, _ := binary.Append(nil, binary.BigEndian, struct { // it has a fixed size
		kind                      byte
		written, flushed, applied uint64
		clock                     int64
		wantReply                 bool
	}{pglogrepl.StandbyStatusUpdateByteID, written, flushed, written, time.Since(postgresEpoch).Microseconds(), wantReply})
	to, _ = (&pgproto3.CopyData{Data: update}).Encode(to) // it is far below the limit of a message
	return to
}
