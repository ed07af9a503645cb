package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// senderTimeout is how long a frozen worker keeps the slot from a spare.
	senderTimeout = 6 * time.Second
	firstPatience = 8 * time.Second
	maxPatience   = 10 * time.Minute
)

// undefinedFile is the SQLSTATE of a walsender that needs WAL which is gone.
const undefinedFile = "58P01"

// session is one connection to the slot. Any failure ends it, and throws away all
// that it had buffered: the next one starts from the slot's own position.
type session struct {
	*Config
	status   *status
	tokens   *tokenBox
	parking  *parking
	patience time.Duration

	identity  catalog.Identity // as it was before the connection was opened
	conn      *pgconn.PgConn
	server    string
	pid       uint32
	temporary bool // it has made a slot that goes with its connection
	closing   sync.Once

	head      *head
	continued bool // the chain, and not started a new one
	recentXID atomic.Uint64

	received     atomic.Uint64 // how far the walsender has read
	guarded      atomic.Uint64 // how far had been published when the slot was last read
	confirmation atomic.Uint64 // a position that has just passed the gate, or 0

	filled, drained, advanced, reply wait.Bell
}

func newSession(c *Config, s *status, tokens *tokenBox, p *parking, patience time.Duration) *session {
	return &session{
		Config: c, status: s, tokens: tokens, parking: p, patience: patience,
		head:   &head{greeting: wire.Token{Nonce: mathrand.Uint64()}},
		filled: wait.NewBell(), drained: wait.NewBell(), advanced: wait.NewBell(), reply: wait.NewBell(),
	}
}

// open connects and takes the slot, as it was just found. The caller must close s whatever it returns.
func (s *session) open(ctx context.Context, found slot.State) (err error) {
	// With no column to stream, there are still two reasons to take the slot: an existing one keeps WAL
	// unless it is read, and only the slot's holder may turn the publication's updates back on.
	if s.identity.Problem != nil && !found.Exists && !found.Published {
		return s.identity.Problem
	}
	s.conn, err = s.DB.Replicate(ctx, map[string]string{
		"logical_decoding_work_mem": "4MB", // stream large transactions, so that probes pass them
		"wal_sender_timeout":        fmt.Sprint(senderTimeout.Milliseconds()),
		"idle_session_timeout":      slot.IdleLimit.String(), // until it streams
	})
	if err != nil {
		return err
	}
	if err := s.take(ctx, found); err != nil {
		return err
	}
	s.status.setProblem(replication, s.Watch.Explain(s.identity.Problem))
	return nil
}

// close ends the connection, once the slot's position is safe.
func (s *session) close(cause error) {
	s.park(cause)
	if s.conn != nil {
		primary.Hangup(s.conn)
	}
}

// park keeps a temporary slot's position for the next session, unless the fault lies in that position.
func (s *session) park(cause error) {
	s.closing.Do(func() {
		if _, stuck := errors.AsType[stuckError](cause); s.temporary && !stuck {
			s.parking.park(context.Background())
		}
	})
}

// makeSlot goes on from the parked position if it can. Otherwise the slot starts from now, which costs a scan.
func (s *session) makeSlot(ctx context.Context, found slot.State) (err error) {
	kind := slot.Permanent
	if found.WantTemporary {
		kind = slot.Temporary
	}
	if found.Parked {
		err = slot.Unpark(ctx, s.DB, s.conn, kind)
	}
	if !found.Parked || err != nil && !nameTaken(err) {
		_, err = slot.Create(ctx, s.DB, s.conn, s.DB.Name(), kind, func(blocker string) {
			if blocker != "" {
				s.status.setProblem(replication, cure.Because(errors.New(blocker), "creating the slot waits for an open transaction", "end it"))
			}
		})
	}
	if err == nil {
		s.temporary = found.WantTemporary
		s.parking.release()
	}
	return err
}

// take starts streaming, and continues the chain or starts a new one.
func (s *session) take(ctx context.Context, found slot.State) (err error) {
	if s.server, s.pid, err = primary.Backend(ctx, s.conn); err != nil {
		return err
	}
	name := s.DB.Name()
	if !found.Exists {
		if err := s.makeSlot(ctx, found); err != nil {
			return err
		}
	}
	if failover := found.Exists && found.Failover; failover != s.DB.FailoverSlot {
		if err := slot.SetFailover(ctx, s.DB, s.conn, s.DB.FailoverSlot); err != nil {
			return err
		}
	}
	quoted := pgx.Identifier{name}.Sanitize()
	startCtx, cancel := context.WithTimeout(ctx, senderTimeout)
	defer cancel()
	// Position 0 is the slot's own.
	err = pglogrepl.StartReplication(startCtx, s.conn, quoted, 0, pglogrepl.StartReplicationOptions{PluginArgs: []string{
		"proto_version '2'", "streaming 'on'", "messages 'true'", "publication_names '" + quoted + "'",
	}})
	if primary.Code(err) == undefinedFile {
		err = stuckError{err}
	}
	if err != nil {
		return fmt.Errorf("start replication: %w", err)
	}
	// The identity was read before this connection was opened, and the server may have restarted since.
	if s.server != s.identity.Run {
		return errSourceChanged
	}
	// Only now that we hold it can no one else move the slot.
	state, err := s.ownSlot(ctx)
	if errors.Is(err, errSlotNotOurs) {
		// A walsender that fails at once has let go already, and has said why.
		return cmp.Or(s.unreadError(), err)
	}
	if err != nil {
		return err
	}
	if s.head.batch, s.continued, err = s.resume(ctx, state); err != nil {
		return err
	}
	s.head.batch.Open(s.identity.Coverage().Sources(), s.identity.Coverage().Spelled()...)
	s.head.batch.LimitBytes(s.Bus.MaxMessageBytes())
	if s.Track {
		s.head.batch.Track()
	}
	// The first message makes NATS refuse any late write of the last worker, and gives a first rebuild a place in the chain.
	if err := s.publishBatch(ctx); err != nil {
		return err
	}
	s.Log.Info("took the slot", "position", state.Confirmed, "continued_chain", s.continued)
	return nil
}

// resume returns a batcher for the slot, and whether it continues the chain in the stream.
func (s *session) resume(ctx context.Context, state slot.State) (_ *publish.Batcher, continued bool, _ error) {
	stream, err := s.Bus.Stream(ctx)
	if err != nil {
		return nil, false, err
	}
	tail, err := stream.Message(ctx, stream.LastSeq)
	if err != nil {
		return nil, false, err
	}
	batch, continued := publish.Resume(s.identity.Server.ID(), uint64(state.Confirmed), stream.LastSeq, tail)
	return batch, continued, nil
}

func (s *session) run(ctx context.Context) error {
	s.status.publish(func(r *wire.WorkerReport) { r.Active = true })
	defer s.status.publish(func(r *wire.WorkerReport) { r.Active = false })
	group, ctx := errgroup.WithContext(ctx)
	for _, part := range []func(context.Context) error{s.read, s.forward, s.sendUpdates, s.guard, s.probe, s.tend} {
		group.Go(func() error { return part(ctx) })
	}
	group.Go(func() error {
		<-ctx.Done()
		s.park(context.Cause(ctx))
		// Reads and status updates take no context.
		return s.conn.Conn().Close()
	})
	return group.Wait()
}

var errSlotNotOurs = errors.New("the slot is no longer ours")

// ownSlot reads the slot, and fails unless this session holds it on the server
// that the other connections reach, and may go on doing so.
func (s *session) ownSlot(ctx context.Context) (slot.State, error) {
	state, err := readSlot(ctx, s.DB, s.status)
	switch {
	case err != nil:
		return state, err
	case state.Server != s.server || state.Holder != s.pid:
		return state, errSlotNotOurs
	case state.Temporary != state.WantTemporary:
		return state, errSourceChanged
	}
	if err := state.CheckLimit(); err != nil {
		return state, stuckError{err}
	}
	s.recentXID.Store(state.NextXID)
	return state, nil
}

// errSourceChanged ends a session, so that no walsender outlives the catalogs or the
// settings that it began with. The next may start at once.
var errSourceChanged = errors.New("the session is out of date")

// identify returns the source's identity as it was no more than maxAge ago. It is
// of the tables whose names this session forwards.
func (s *session) identify(ctx context.Context, maxAge time.Duration) (*catalog.Identity, error) {
	identity, err := s.Watch.Identify(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	if !identity.Same(s.identity) {
		return nil, errSourceChanged
	}
	s.status.setProblem(replication, s.Watch.Explain(identity.Problem))
	return identity, nil
}

func newID() (id wire.ID) {
	rand.Read(id[:])
	return id
}
