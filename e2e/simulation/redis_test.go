package simulation

import (
	"bytes"
	"errors"
	"maps"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/sharedfilter"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// redis is what the scripts of package redisfilter keep. Each is one atomic step.
type redis struct{ live, next, backup *build }

type build struct {
	sharedfilter.Stored
	filter *bloom.Filter
	last   wire.Link
	nonces map[uint64]uint64
}

func (b *build) stored() sharedfilter.Stored {
	if b == nil {
		return sharedfilter.Stored{}
	}
	return b.Stored
}

func (w *world) copyOf(b *build) *build {
	if b == nil {
		return nil
	}
	var bits bytes.Buffer
	copied := *b
	_, _ = b.filter.WriteTo(&bits) // a buffer cannot fail
	copied.filter, _ = bloom.Read(&bits, b.filter.Geometry())
	copied.nonces = maps.Clone(b.nonces)
	return &copied
}

// failOverRedis promotes a replica that has fallen behind.
func (w *world) failOverRedis() {
	w.redis = redis{live: w.redis.backup, backup: w.copyOf(w.redis.live)}
}

// reader is an API server on the shared filter.
type reader struct {
	view     *sharedfilter.View
	tokens   *proof.Ledger
	sender   uint64
	provenAt proofs
}

func (w *world) newReader() reader {
	sender := w.Uint64()
	tokens := proof.NewLedger(sender)
	return reader{view: sharedfilter.NewView(subject, tokens), tokens: tokens, sender: sender}
}

func (w *world) trueClock() proof.Instant { return proof.Instant{Mono: w.now, Wall: w.now} }

func (w *world) judgeShared() {
	r, live := &w.reader, w.redis.live
	if live == nil {
		return
	}
	w.hold(&r.provenAt, func(hashes []bloom.Hash, maybe []bool) proof.Reading {
		live.filter.HasEach(hashes, maybe)
		return r.view.Judge(live.ID, &live.Header, wire.Token{Sender: r.sender, Nonce: live.nonces[r.sender]}, w.trueClock())
	})
}

// writer is a holder of the lease. The lease only saves work, so both write at once.
type writer struct {
	uploads   sharedfilter.Uploads
	uploading wire.ID
	swap      sharedfilter.Swap
}

func (w *world) write(k *writer) {
	if live := w.redis.live; live.stored().Feedable(subject) {
		if err := w.feed(live); err != nil {
			live.Broken = err.Error()
		}
	}
	a, next := w.nats.announced, w.redis.next
	switch {
	case k.uploading == wire.ID{}:
		if a != nil && w.redis.live.stored().Outdated(*a) && k.uploads.Due(a.Object, w.trueClock()) {
			w.upload(k, a.Object)
		}
	case next.stored().ID != k.uploading:
		w.endUpload(k, errOvertaken)
	case w.feed(next) != nil:
		w.endUpload(k, sharedfilter.ErrBroken)
	default:
		w.trySwap(k)
	}
}

var errOvertaken = errors.New("another writer has been at work")

func (w *world) upload(k *writer, object string) {
	data := w.nats.objects[object]
	h, f, err := wire.ReadSnapshot(bytes.NewReader(data), uint64(len(data)))
	if err != nil {
		w.endUpload(k, err)
		return
	}
	k.uploading, k.swap = w.newID(), sharedfilter.Swap{}
	w.redis.next = &build{sharedfilter.Stored{Build: sharedfilter.Build{ID: k.uploading, Header: h}}, f, h.After, map[uint64]uint64{}}
}

func (w *world) endUpload(k *writer, err error) {
	k.uploading = wire.ID{}
	k.uploads.Ended(err, w.trueClock())
}

func (w *world) trySwap(k *writer) {
	live, next, target := w.redis.live, w.redis.next, w.nats.lastSeq()
	if live.stored().Feedable(subject) {
		target = min(target, live.last.Seq)
	}
	due, insist := k.swap.Due(next.last.Seq, target, bound, w.trueClock())
	if due && (insist || live == nil || len(next.nonces) >= len(live.nonces)) {
		w.redis.live, w.redis.next = next, nil
		w.endUpload(k, nil)
	}
}

// feed gives b its next message, names and drops first.
func (w *world) feed(b *build) error {
	seq, m, err := w.nats.after(b.last)
	if m == nil {
		return err
	}
	if err := m.Follows(b.last, seq); err != nil {
		return err
	}
	for key := range m.Keys.All() {
		b.filter.Add(bloom.Sum(key))
	}
	b.Header.Coverage = b.Header.Coverage.After(*m)
	nonces, _ := sharedfilter.Proofs(*m, b.Header)
	maps.Copy(b.nonces, nonces)
	b.last = wire.Link{Seq: seq, ID: m.ID}
	return nil
}

func (w *world) writerReports() (reports []wire.NodeReport) {
	for i := range w.writers {
		if object, err := w.writers[i].uploads.Failure(); object != "" {
			reports = append(reports, wire.NodeReport{Needs: wire.Needs{Refusal: &wire.Refusal{Object: object, Cause: err.Error()}}})
		}
	}
	return reports
}
