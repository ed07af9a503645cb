package worker

import (
	"slices"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// keptResent is how many of a session's first probes may be witnesses. Any one will do.
const keptResent = 4096

// head is the growing end of the chain. A session writes to it, and the snapshotter
// reads where it has got to.
type head struct {
	sync.Mutex
	batch    *publish.Batcher // nil until the session has taken the slot
	probedAt time.Time        // when a probe was last published

	// A session writes a probe with this token at once. Any that the slot sends before it are from earlier sessions.
	greeting wire.Token
	greeted  bool
	first    wire.Link
	resent   []wire.ID // their marks
}

// acked records that the stream has stored m at seq.
func (h *head) acked(m wire.Message, seq uint64) {
	h.Lock()
	defer h.Unlock()
	h.batch.Acked(m, seq)
	if h.first == (wire.Link{}) {
		h.first = h.batch.Last()
	}
	for _, p := range m.Probes {
		h.probedAt, h.greeted = time.Now(), h.greeted || slices.Contains(p.Tokens, h.greeting)
		if !h.greeted && len(h.resent) < keptResent {
			h.resent = append(h.resent, p.Mark())
		}
	}
}

func (h *head) opening() publish.Opening {
	h.Lock()
	defer h.Unlock()
	return publish.Opening{First: h.first, Resent: h.resent, Complete: h.greeted}
}

// confirmable returns the position up to which Postgres may discard WAL.
func (h *head) confirmable() uint64 {
	h.Lock()
	defer h.Unlock()
	return h.batch.Confirmable(time.Since(h.probedAt))
}

// last returns the last acknowledged message.
func (h *head) last() wire.Link {
	h.Lock()
	defer h.Unlock()
	return h.batch.Last()
}

// published returns the WAL position that acknowledged messages cover.
func (h *head) published() uint64 {
	h.Lock()
	defer h.Unlock()
	if h.batch == nil {
		return 0
	}
	return h.batch.Confirmed()
}

func (h *head) full() bool {
	h.Lock()
	defer h.Unlock()
	return h.batch.Full()
}

func (h *head) joins(l wire.Link, m *wire.Message) bool {
	h.Lock()
	defer h.Unlock()
	return h.batch.Joins(l, m)
}
