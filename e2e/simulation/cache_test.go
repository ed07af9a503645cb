package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/remember"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// cachedColumn is the one whose taken names are remembered.
const cachedColumn = 0

func bucketOf(name string) uint32 { return remember.Bucket([]byte(name)) }

func (db *database) newXID() uint64 {
	db.lastXID++
	return db.lastXID
}

// xmin returns the lowest transaction that has not ended.
func (db *database) xmin() uint64 {
	xmin := db.lastXID + 1
	for _, c := range db.committing {
		xmin = min(xmin, c.xid)
	}
	return xmin
}

// popular returns one of the few rows that checks ask about.
func (w *world) popular() (_ row, ok bool) {
	if len(w.db.rows) == 0 {
		return row{}, false
	}
	return w.db.rows[w.IntN(min(3, len(w.db.rows)))], true
}

// deleteRow puts a delete in the WAL, which queries may not see for a while.
func (w *world) deleteRow() {
	if r, ok := w.popular(); ok && w.IntN(12) == 0 {
		c := commit{xid: w.db.newXID(), frees: r.name, until: w.now + time.Duration(w.IntN(2)*w.IntN(500))*time.Millisecond}
		w.db.wal = append(w.db.wal, record{table: r.table, change: &wire.Change{Bucket: bucketOf(r.name), XID: c.xid}, commits: true})
		w.db.committing, w.db.durableXID = append(w.db.committing, c), c.xid
	}
}

func (w *world) free(name string) {
	if at := slices.IndexFunc(w.db.rows, func(r row) bool { return r.name == name }); at >= 0 {
		w.db.rows, w.db.freed[name] = slices.Delete(w.db.rows, at, at+1), w.now
	}
}

// detachPartition frees a name with nothing in the WAL, and under the same source id.
func (w *world) detachPartition() {
	if r, ok := w.popular(); ok {
		w.db.cacheID = w.newID()
		w.free(r.name)
	}
}

// killBackend loses transactions that had left nothing on disk, while a node is
// looking a name up. Their ids are used again.
func (w *world) killBackend(n *node) {
	w.db.lastXID += 1000
	w.lookUp(n)
	w.db.lastXID, w.db.holder = w.db.durableXID, nil
}

type lookup struct {
	name  string
	entry remember.Entry
}

// lookUp starts a look-up, and brings the one before it back to the node.
func (w *world) lookUp(n *node) {
	if n.guard == nil {
		return
	}
	if n.asking.name != "" {
		n.entries[n.asking.name] = n.asking.entry
	}
	if r, ok := w.popular(); ok && w.db.columnOf[r.table] == cachedColumn {
		n.asking = lookup{r.name, n.guard.Era().Entry(w.db.cacheID, w.db.xmin(), bucketOf(r.name))}
	}
}

// judgeCache is the second promise.
func (w *world) judgeCache(n *node) {
	reading := n.core.Lookup(w.clock(n), nil, nil)
	if !reading.Within(bound) || !w.covered(reading.Coverage)[cachedColumn] {
		return
	}
	for name, entry := range n.entries {
		if !n.guard.Answers(entry) {
			continue
		}
		w.recalled++
		if at, freed := w.db.freed[name]; freed && w.now-at > reading.Age {
			w.broken = fmt.Errorf("a name was taken %s after it was freed, under a proof of age %s", w.now-at, reading.Age)
		}
	}
}
