package worker

import (
	"sync"

	"github.com/vacancy/vacancy/pkg/chain"
	"github.com/vacancy/vacancy/pkg/wire"
)

// head is the growing end of the chain. A session writes to it, and the keeper
// reads where it has got to.
type head struct {
	sync.Mutex
	batch *chain.Batcher // nil until the session has taken the slot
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
