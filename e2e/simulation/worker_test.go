package simulation

import (
	"bytes"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/chain"
	"github.com/vacancy/vacancy/pkg/wire"
)

type worker struct {
	settings
	*session
	requested bool // an operator wants a rebuild
}

// session is one tenure of the slot. Each of its jobs takes several moves, so
// that anything can come between them.
type session struct {
	columnOf [maxColumns]int // as it was when the session began, like identity
	identity identity
	opening       // whose Wanted has the subject and ids that follow from identity
	released bool // it is of a release that tracks no changes, and carries no filter

	batch   *chain.Batcher
	read    int
	sending *wire.Message
	lastSeq uint64

	tokens []wire.Token // taken, and waiting for the source id
	probe  *wire.Probe  // waiting to be written

	rebuild *wire.Header
	awaited []uint64 // transactions being committed when the rebuild began
}

func (w *world) takeSlot(k *worker) {
	if k.session != nil && w.db.holder != k.session && w.IntN(4) == 0 {
		k.session = nil // it finds out at last
	}
	if k.session != nil || w.db.holder != nil {
		return
	}
	s := &session{read: w.db.confirmed, columnOf: w.db.columnOf, identity: w.db.identify(k.settings)}
	s.Wanted = s.identity.header(k.tagged)
	s.batch, _ = chain.Resume(w.origin(k.tagged), uint64(w.db.confirmed), w.nats.lastSeq(), w.nats.message(w.nats.lastSeq()))
	if k.tagged {
		s.batch.Open(s.Wanted.Coverage.Sources())
	}
	if s.released = w.IntN(5) == 0; !s.released {
		s.batch.Track()
		s.unasked = w.newProbe(s, nil)
		s.probe, s.began = s.unasked, w.now
	}
	m, lastSeq := s.batch.Take(w.newID())
	s.sending, s.lastSeq, s.First = &m, lastSeq, wire.Link{Seq: lastSeq + 1, ID: m.ID}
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
		case r.change == nil && k.tagged:
			s.batch.Key(taggedKey(column, r.name))
		case r.change == nil:
			s.batch.Name([]byte(r.name))
		case !s.released:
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
	p := &wire.Probe{Source: s.Wanted.Source, Cache: w.db.cacheID, Tokens: tokens}
	if s.Wanted.Coverage != nil {
		p.Sources = s.Wanted.Coverage.Sources()
	}
	return p
}

func (w *world) maintain(k *worker) {
	s := k.session
	switch {
	case s == nil:
	case s.identity.states == [maxColumns]wire.ID{}: // there is nothing to scan
	case s.carrying != nil:
		w.finishCarry(s)
	case s.rebuild == nil:
		facts := w.survey(s)
		if facts.RebuildCause() == "" && !k.requested {
			return
		}
		if wait := w.considerCarry(s, facts); !wait {
			w.startRebuild(k, facts)
		}
	case slices.ContainsFunc(w.db.committing, func(c commit) bool { return slices.Contains(s.awaited, c.xid) }):
		// Creating the slot waits for open writers.
	case w.db.identify(k.settings) != s.identity:
		s.rebuild = nil
	default:
		filter := bloom.New(s.rebuild.Geometry)
		for _, r := range w.db.rows {
			if k.has[w.db.columnOf[r.table]] {
				filter.Add(w.hashOf(r, k.tagged))
			}
		}
		if !s.released {
			s.rebuild.Position = uint64(len(w.db.wal))
		}
		w.announce(*s.rebuild, filter)
		s.rebuild = nil
	}
}

func (w *world) startRebuild(k *worker, facts chain.Facts) {
	h := k.Wanted
	h.Scan, h.Generation, h.After = w.newID(), facts.Generation()+1, k.batch.Last()
	h.Geometry, h.Rate = bloom.Geometry{Blocks: 32, Probes: 5}, 0.01
	k.rebuild, k.requested, k.awaited = &h, false, nil
	for _, c := range w.db.committing {
		k.awaited = append(k.awaited, c.xid)
	}
}

func (w *world) survey(s *session) chain.Facts {
	facts := chain.Facts{Source: s.Wanted.Source, Subject: s.Wanted.Subject, Wanted: s.Wanted.Coverage}
	facts.Announced, facts.Nodes = w.nats.announced, w.reports()
	// The first node stands for the one in the worker's process.
	if own, _, ok := w.nodes[0].core.Checkpoint(); ok {
		facts.Own = &own
	}
	if a := facts.Announced; a != nil {
		after := a.Header.After
		facts.Stored = w.nats.objects[a.Object] != nil
		facts.Joins = s.batch.Joins(after, w.nats.message(after.Seq)) && !slices.Contains(w.nats.stream[after.Seq:], nil)
	}
	return facts
}

func (w *world) announce(h wire.Header, f *bloom.Filter) {
	var snapshot bytes.Buffer
	if err := wire.WriteSnapshot(&snapshot, h, f); err != nil {
		w.broken = err
	}
	w.nats.announced = &wire.Announcement{Object: w.newID().String(), Header: h}
	w.nats.objects[w.nats.announced.Object] = snapshot.Bytes()
	w.expect(h.Subject)
}

func (w *world) checkpoint(n *node) {
	if h, f, ok := n.core.Checkpoint(); ok && w.nats.announced.Header.Scan == h.Scan {
		w.announce(h, f)
	}
}
