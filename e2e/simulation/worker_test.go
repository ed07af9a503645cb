package simulation

import (
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/follow"
	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

type worker struct {
	settings
	*session
	planner publish.Planner
}

// session is one tenure of the slot. Each of its jobs takes several moves, so
// that anything can come between them.
type session struct {
	columnOf [maxColumns]int // as it was when the session began, like identity
	identity identity
	wanted   wire.Header // the ids that follow from identity
	tracks   bool        // changes, for the cache

	opening publish.Opening
	unasked *wire.Probe // its own first probe

	batch   *publish.Batcher
	read    int
	sending *wire.Message
	lastSeq uint64

	tokens []wire.Token // taken, and waiting for the source id
	probe  *wire.Probe  // waiting to be written

	rebuild  *rebuild
	carrying *follow.Stranded
}

type rebuild struct {
	publish.Order
	header  wire.Header
	awaited []uint64      // transactions being committed when it began
	filter  *bloom.Filter // nil until it has scanned
}

func (w *world) takeSlot(k *worker) {
	if k.session != nil && w.db.holder != k.session && w.IntN(4) == 0 {
		k.session = nil // it finds out at last
	}
	if k.session != nil || w.db.holder != nil {
		return
	}
	s := &session{read: w.db.confirmed, columnOf: w.db.columnOf, identity: w.db.identify(k.settings)}
	s.wanted, s.tracks = s.identity.header(), w.IntN(5) > 0
	s.batch, _ = publish.Resume(s.wanted.Server, uint64(w.db.confirmed), w.nats.lastSeq(), w.nats.message(w.nats.lastSeq()))
	s.batch.Open(s.wanted.Coverage.Sources())
	if s.tracks {
		s.batch.Track()
	}
	s.unasked = w.newProbe(s, nil)
	s.probe = s.unasked
	k.planner.NewChain(w.plannerClock())
	m, lastSeq := s.batch.Take(w.newID())
	s.sending, s.lastSeq, s.opening.First = &m, lastSeq, wire.Link{Seq: lastSeq + 1, ID: m.ID}
	k.session, w.db.holder = s, s
	w.publish(k)
}

func (w *world) crash(k *worker) {
	if w.db.holder == k.session {
		w.db.holder = nil
	}
	k.session = nil
}

func (w *world) read(k *worker) {
	s := k.session
	if s == nil || w.db.holder != s {
		return
	}
	for range 1 + w.IntN(3) {
		if s.read == len(w.db.wal) {
			break
		}
		r := w.db.wal[s.read]
		s.read++
		s.batch.Enter()
		switch column := s.columnOf[r.table]; {
		case r.probe != nil:
			s.batch.Probe(s.readProbe(r.probe, s.read-1))
		case !k.has[column]:
		case r.change == nil:
			s.batch.Key(keyOf(column, r.name))
		case s.tracks:
			s.batch.Change(r.change.Bucket, r.change.XID)
		}
		if r.commits {
			s.batch.Commit(uint64(s.read))
		}
	}
	// Inside a transaction, the server has already read beyond its commit.
	position := s.read
	for position > 0 && !w.db.wal[position-1].commits {
		position++
	}
	s.batch.Keepalive(uint64(position))
}

func (w *world) publish(k *worker) {
	s := k.session
	switch {
	case s == nil:
	case s.sending == nil && s.batch.Behind():
		m, lastSeq := s.batch.Take(w.newID())
		s.sending, s.lastSeq = &m, lastSeq
	case s.sending == nil:
	case s.lastSeq != w.nats.lastSeq():
		w.crash(k)
	default:
		w.nats.stream = append(w.nats.stream, s.sending)
		s.batch.Acked(*s.sending, w.nats.lastSeq())
		if s.sending = nil; w.db.holder == s {
			// Now and then, the newest probe has been held for too long.
			held := time.Duration(w.IntN(65)) * time.Second
			w.db.confirmed = max(w.db.confirmed, int(s.batch.Confirmable(held)))
		}
	}
}

// loseAck stores the message in flight, and tells the worker that it failed.
func (w *world) loseAck(k *worker) {
	if k.session != nil && k.sending != nil && k.lastSeq == w.nats.lastSeq() {
		w.nats.stream = append(w.nats.stream, k.sending)
		w.crash(k)
	}
}

func (w *world) probe(k *worker) {
	switch s := k.session; {
	case s == nil:
	case s.probe != nil:
		s.probe.XID = w.db.newXID()
		w.db.durableXID = s.probe.XID
		w.db.wal, s.probe = append(w.db.wal, record{probe: s.probe, commits: true}), nil
	case len(s.tokens) > 0 && w.db.identify(k.settings) != s.identity:
		w.nats.tokens = append(s.tokens, w.nats.tokens...)
		w.crash(k)
	case len(s.tokens) > 0:
		s.probe, s.tokens = w.newProbe(s, s.tokens), nil
	default:
		s.tokens, w.nats.tokens = w.nats.tokens, nil
	}
}

func (w *world) newProbe(s *session, tokens []wire.Token) *wire.Probe {
	return &wire.Probe{Sources: s.wanted.Coverage.Sources(), Caches: []wire.ID{w.db.cacheID}, Tokens: tokens}
}

// readProbe returns a probe as the worker forwards it, from a position in the WAL.
func (s *session) readProbe(written *wire.Probe, position int) wire.Probe {
	p := *written
	p.LSN = uint64(position)
	s.opening.Complete = s.opening.Complete || written == s.unasked
	if !s.opening.Complete {
		s.opening.Resent = append(s.opening.Resent, p.Mark())
	}
	return p
}
