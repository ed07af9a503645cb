package simulation

import (
	"crypto/subtle"
	"fmt"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// The settings name up to this many columns, each of which is in one table at a time.
// Both are known by number: a table's stands for its OID, and a column's for its name.
const maxColumns = 3

const subject = "the database"

var keyed, tags = func() (columns [maxColumns]wire.Column, tags [maxColumns]columnkey.Tag) {
	for i := range columns {
		columns[i] = wire.Column{Table: fmt.Sprint("table", i), Name: "name"}
		tags[i] = columnkey.TagOf(columns[i])
	}
	return columns, tags
}()

func keyOf(column int, name string) []byte {
	return tags[column].AppendKey(make([]byte, 0, 32), columnkey.Value{}, columnkey.Value{Text: []byte(name)})
}

// catalog is what source ids are made of, beside the server's run.
type catalog struct {
	columnOf [maxColumns]int     // by table
	state    [maxColumns]wire.ID // by table
}

// settings are one worker's.
type settings struct {
	has [maxColumns]bool
}

// identity is what a worker reads of the catalogs: the state of each column that it has, and zero for the others.
type identity struct {
	run    wire.ID
	states [maxColumns]wire.ID
}

func (db *database) identify(s settings) identity {
	ids := identity{run: db.run}
	for table, column := range db.columnOf {
		if s.has[column] {
			ids.states[column] = db.state[table]
			ids.states[column][8+column] = 1
		}
	}
	return ids
}

// source returns the source id that a state has in this run of the server.
func (ids identity) source(state wire.ID) wire.ID {
	subtle.XORBytes(state[:], state[:], ids.run[:])
	return state
}

// header returns the subject and ids of a scan, and so of a probe.
func (ids identity) header() wire.Header {
	h := wire.Header{Server: ids.run, Subject: subject, Coverage: &wire.Coverage{}}
	for column, state := range ids.states {
		if c := keyed[column]; state != (wire.ID{}) {
			c.State, c.Source = state, ids.source(state)
			h.Coverage.Columns = append(h.Coverage.Columns, c)
		}
	}
	return h
}

// covered says which of the fleet's columns a filter answers for. A node would also want to have read
// their ids itself, but it may have done so long ago, and so the promise must hold without that.
func (w *world) covered(coverage *wire.Coverage) (has [maxColumns]bool) {
	for _, c := range coverage.Columns {
		for column := range keyed {
			has[column] = has[column] || c.Table == keyed[column].Table
		}
	}
	return has
}

// hashOf returns the hash of a row's key, by the column that its table now holds.
func (w *world) hashOf(r row) bloom.Hash { return r.hashes[w.db.columnOf[r.table]] }

// swapTables exchanges the names of two tables, or changes them back, which restores their source ids.
func (w *world) swapTables() {
	w.db.columnOf[0], w.db.columnOf[1], w.db.cacheID = w.db.columnOf[1], w.db.columnOf[0], w.newID()
	for i, r := range w.db.rows {
		if r.table <= 1 {
			w.db.rows[i].returned = w.now
		}
	}
}

// reconfigure restarts a worker with the fleet's settings, or with fewer columns.
func (w *world) reconfigure(k *worker) {
	w.crash(k)
	k.settings = w.fleet
	if w.IntN(2) == 0 {
		k.has[w.IntN(maxColumns)] = false
	}
}

// proofs holds, for each column, the true time of the last proof under which it was answered.
type proofs [maxColumns]time.Duration

func (w *world) provenSince(p proofs, since time.Duration) bool {
	for column, at := range p {
		if w.fleet.has[column] && at <= since {
			return false
		}
	}
	return true
}
