package simulation

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// database is Postgres as the protocol knows it. A position is a count of records.
type database struct {
	catalog
	run        wire.ID // new at each start
	wal        []record
	rows       []row    // visible
	committing []commit // in the WAL, and not yet visible

	cacheID             wire.ID
	lastXID, durableXID uint64 // given out; in the WAL
	freed               map[string]time.Duration

	confirmed int
	holder    *session
}

// record is a name, a change or a probe. The last of a transaction commits it.
type record struct {
	table   int
	name    string
	change  *wire.Change
	probe   *wire.Probe
	commits bool
}

type row struct {
	name     string
	table    int
	hashes   [maxColumns]bloom.Hash
	returned time.Duration // or when its table last changed its name
}

type commit struct {
	xid   uint64
	table int
	frees string
	names []string
	until time.Duration // it cannot finish before this
}

func (w *world) newID() (id wire.ID) {
	binary.LittleEndian.PutUint64(id[:], w.Uint64()|1)
	return id
}

func (w *world) newName() string { return fmt.Sprint("name", w.Uint32()) }

func (w *world) commit() {
	if w.IntN(3) > 0 {
		return
	}
	c := commit{xid: w.db.newXID(), table: w.IntN(maxColumns)}
	w.db.durableXID = c.xid
	for left := 1 + w.IntN(3); left > 0; left-- {
		c.names = append(c.names, w.newName())
		w.db.wal = append(w.db.wal, record{table: c.table, name: c.names[len(c.names)-1], commits: left == 1})
	}
	w.db.committing = append(w.db.committing, c)
}

// hangCommit has a commit wait for a synchronous standby.
func (w *world) hangCommit() {
	c := commit{xid: w.db.newXID(), table: w.IntN(maxColumns), names: []string{w.newName()}}
	c.until = w.now + time.Duration(w.IntN(1500))*time.Millisecond
	w.db.wal = append(w.db.wal, record{table: c.table, name: c.names[0], commits: true})
	w.db.committing, w.db.durableXID = append(w.db.committing, c), c.xid
}

func (w *world) finishCommit() {
	if at := slices.IndexFunc(w.db.committing, func(c commit) bool { return c.until <= w.now }); at >= 0 {
		w.show(w.db.committing[at].table, w.db.committing[at].names...)
		w.free(w.db.committing[at].frees)
		w.db.committing = slices.Delete(w.db.committing, at, at+1)
	}
}

func (w *world) show(table int, names ...string) {
	for _, name := range names {
		r := row{name: name, table: table, returned: w.now}
		for column := range maxColumns {
			r.hashes[column] = bloom.Sum(keyOf(column, name))
		}
		w.db.rows = append(w.db.rows, r)
	}
}

// commitUnstreamed attaches a filled partition.
func (w *world) commitUnstreamed() {
	table := w.IntN(maxColumns)
	w.db.state[table] = w.newID()
	w.show(table, w.newName())
}

// advanceSlot is someone else's doing, or the slot dropped and made again.
func (w *world) advanceSlot() { w.db.holder, w.db.confirmed = nil, len(w.db.wal) }

// boundary returns the end of the last transaction at or before position.
func (db *database) boundary(position int) int {
	for position > 0 && !db.wal[position-1].commits {
		position--
	}
	return position
}
