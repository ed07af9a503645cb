package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/pgsession"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	statusEvery = time.Second
	bulkRows    = 100
	gatherRows  = time.Millisecond
	// maxRowBytes bounds what one changed row, as text, can take of our memory.
	maxRowBytes = 256 << 20
)

// read decodes the replication connection into the pending batch. It stops
// reading while the batch is full, which is what bounds the worker's memory.
func (s *session) read(ctx context.Context) error {
	decoder := newDecoder(s.DB.Name(), watchedColumns(s.identity), s.head.batch)
	if s.Track {
		decoder.recentXID = s.recentXID.Load
	}
	s.conn.Frontend().SetMaxBodyLen(maxRowBytes)
	var renewed time.Time
	for {
		if now := time.Now(); now.Sub(renewed) > statusEvery {
			renewed = now
			if err := s.conn.Conn().SetReadDeadline(now.Add(s.patience)); err != nil {
				return fmt.Errorf("read the slot: %w", err)
			}
		}
		// Postgres sends each row by itself. In a large transaction, letting them
		// gather spares both ends a wake-up for each.
		if decoder.rows > bulkRows && s.conn.Frontend().ReadBufferLen() == 0 {
			time.Sleep(gatherRows)
		}
		// Not ReceiveMessage, which on failure writes to the connection while
		// sendUpdates may be doing so.
		message, err := s.conn.Frontend().Receive()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = cure.Because(fmt.Errorf("nothing came for %s", s.patience), "Postgres has fallen silent",
				"check that it is running and can be reached; a very large transaction can do this too")
			s.patience = min(2*s.patience, maxPatience)
		}
		if _, tooLarge := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); tooLarge {
			err = stuckError{fmt.Errorf("a changed row is over the limit of %d MiB", maxRowBytes>>20)}
		}
		if err != nil {
			return fmt.Errorf("read the slot: %w", err)
		}
		switch m := message.(type) {
		case *pgproto3.CopyData:
			full, err := s.consume(decoder, m.Data)
			if err != nil {
				return stuckError{err}
			}
			for ; full; full = s.head.full() {
				if !s.drained.Wait(ctx, statusEvery) {
					return nil
				}
			}
		case *pgproto3.ErrorResponse:
			return senderError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return fmt.Errorf("read the slot: %w", primary.ErrHungUp)
		}
	}
}

// senderError turns the walsender's last message into the session's error.
func senderError(m *pgproto3.ErrorResponse) error {
	if strings.HasPrefix(m.Code, "22") {
		m.Message = "a value in a changed row cannot be sent" // Postgres's own words may quote it
	}
	err := fmt.Errorf("read the slot: %w", pgconn.ErrorResponseToPgError(m))
	if !pgsession.Refused(err) {
		return err
	}
	return stuckError{err}
}

// unreadError returns the error that the walsender has sent, if any. It discards
// what came before, so the session must end.
func (s *session) unreadError() error {
	s.conn.Frontend().SetMaxBodyLen(maxRowBytes)
	for err := s.conn.Conn().SetReadDeadline(time.Now().Add(statusEvery)); err == nil; {
		var message pgproto3.BackendMessage
		message, err = s.conn.Frontend().Receive()
		if m, failed := message.(*pgproto3.ErrorResponse); failed {
			return senderError(m)
		}
	}
	return nil //nolint:nilerr // the caller has a better error than a timeout
}

func (s *session) consume(d *decoder, data []byte) (full bool, err error) {
	s.head.Lock()
	defer s.head.Unlock()
	replyWanted, err := d.decode(data)
	s.received.Store(d.received)
	if replyWanted {
		s.reply.Ring()
	}
	if count := d.anyKeys; count > 0 {
		d.anyKeys = 0
		s.status.update(func(r *wire.WorkerReport) { r.AnyKeys += count })
	}
	if d.probed {
		s.patience = firstPatience // it has caught up
	}
	if s.head.batch.Ripe() {
		s.filled.Ring()
	}
	return s.head.batch.Full(), err
}

// forward publishes batches, one in flight at a time. What arrives meanwhile
// makes the next, so no timer holds a name back.
func (s *session) forward(ctx context.Context) error {
	last := time.Now()
	for s.filled.Wait(ctx, statusEvery) {
		if s.Paused != nil && s.Paused() {
			continue
		}
		s.head.Lock()
		due := s.head.batch.Urgent() || s.head.batch.Behind() && time.Since(last) >= statusEvery
		s.head.Unlock()
		if !due {
			continue
		}
		if err := s.publishBatch(ctx); err != nil {
			return err
		}
		last = time.Now()
	}
	return nil
}

func (s *session) publishBatch(ctx context.Context) error {
	s.head.Lock()
	m, lastSeq := s.head.batch.Take(newID())
	s.head.Unlock()
	s.drained.Ring()

	seq, err := s.Bus.Append(ctx, m, lastSeq)
	if errors.Is(err, bus.ErrFull) {
		err = stuckError{err}
	}
	if err != nil {
		return err
	}
	// Postgres may discard what we confirm, so this follows the stream's ack.
	s.head.acked(m, seq)
	if len(m.Probes) > 0 || m.Position > s.guarded.Load()+guardBytes {
		s.advanced.Ring()
	}

	var names uint64
	for range m.Keys.All() {
		names++
	}
	s.status.update(func(r *wire.WorkerReport) { r.Published += names })
	return nil
}
