package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	statusEvery = time.Second
	// confirmGap spaces out status updates when messages come thick and fast.
	confirmGap = 20 * time.Millisecond
	bulkRows   = 100
	gatherRows = time.Millisecond
)

// read decodes the replication connection into the pending batch. It stops
// reading while the batch is full, which is what bounds the worker's memory.
func (s *session) read(ctx context.Context) error {
	columns := map[uint32][]string{}
	for i, t := range s.source.Tables {
		columns[s.relations[i]] = append(columns[s.relations[i]], t.Column.Name)
	}
	decoder := newDecoder(s.DB.Name(), columns, s.batch)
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
		// confirmPositions may be doing so.
		message, err := s.conn.Frontend().Receive()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = fmt.Errorf("Postgres said nothing for %s", s.patience) //nolint:staticcheck // a proper noun
			s.patience = min(2*s.patience, maxPatience)
		}
		if err != nil {
			return fmt.Errorf("read the slot: %w", err)
		}
		switch m := message.(type) {
		case *pgproto3.CopyData:
			full, err := s.consume(decoder, m.Data)
			if err != nil {
				return err
			}
			for ; full; full = s.full() {
				if !s.drained.Wait(ctx, statusEvery) {
					return nil
				}
			}
		case *pgproto3.ErrorResponse:
			return fmt.Errorf("read the slot: %w", pgconn.ErrorResponseToPgError(m))
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return errors.New("read the slot: Postgres ended the stream")
		}
	}
}

func (s *session) full() bool {
	s.batchMu.Lock()
	defer s.batchMu.Unlock()
	return s.batch.Full()
}

func (s *session) consume(d *decoder, data []byte) (full bool, err error) {
	s.batchMu.Lock()
	defer s.batchMu.Unlock()
	replyWanted, err := d.decode(data)
	if replyWanted {
		s.pressed = true
		s.confirm.Ring()
	}
	if d.probed {
		s.patience = firstPatience // it has caught up
	}
	if replyWanted || s.batch.Ripe() {
		s.filled.Ring()
	}
	return s.batch.Full(), err
}

// forward publishes batches, one in flight at a time. What arrives meanwhile
// makes the next, so no timer holds a name back.
func (s *session) forward(ctx context.Context) error {
	last := time.Now()
	for s.filled.Wait(ctx, statusEvery) {
		if s.Paused != nil && s.Paused() {
			continue
		}
		s.batchMu.Lock()
		due := s.batch.Urgent() || s.batch.Behind() && (s.pressed || time.Since(last) >= statusEvery)
		s.pressed = false
		s.batchMu.Unlock()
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
	s.batchMu.Lock()
	m, lastSeq := s.batch.Take(newID())
	s.batchMu.Unlock()
	s.drained.Ring()

	seq, err := s.Bus.Append(ctx, m, lastSeq)
	if err != nil {
		return err
	}
	// Postgres may discard what we confirm, so this follows the stream's ack.
	s.batchMu.Lock()
	s.batch.Acked(m, seq)
	s.batchMu.Unlock()
	s.confirm.Ring()

	var names uint64
	for range m.Keys.All() {
		names++
	}
	s.update(func(r *wire.WorkerReport) { r.Published += names })
	return nil
}

// last returns the last acknowledged message.
func (s *session) last() wire.Link {
	s.batchMu.Lock()
	defer s.batchMu.Unlock()
	return s.batch.Last()
}

// confirmPositions sends status updates, also while NATS blocks.
func (s *session) confirmPositions(ctx context.Context) error {
	var asked time.Time
	for pace.Sleep(ctx, confirmGap) && s.confirm.Wait(ctx, statusEvery) {
		s.batchMu.Lock()
		position := pglogrepl.LSN(s.batch.Confirmed())
		s.batchMu.Unlock()
		// Asking for a reply tells an idle server from a lost one.
		ask := time.Since(asked) >= statusEvery
		if ask {
			asked = time.Now()
		}
		err := pglogrepl.SendStandbyStatusUpdate(ctx, s.conn, pglogrepl.StandbyStatusUpdate{
			WALWritePosition: position, WALFlushPosition: position, WALApplyPosition: position, ReplyRequested: ask,
		})
		if err != nil {
			return fmt.Errorf("confirm %s: %w", position, err)
		}
	}
	return nil
}
