package worker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/remember"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// decoder feeds a batcher from pgoutput's protocol 2. Whole rows come in, and
// only the watched columns and a short hash of the key go out: no other value is kept, logged or quoted in
// an error.
type decoder struct {
	prefix  string
	watched map[uint32][]watchedColumn // by table OID
	batch   *publish.Batcher

	layouts layouts
	// A streamed transaction may have altered a table and may yet roll back, so
	// its layouts are its own until it commits.
	streams   map[uint32]layouts
	streaming layouts // of the open streamed block, or nil
	rows      int     // changed rows since any other message
	probed    bool    // the last message was a probe
	commit    uint64  // where the open transaction's commit record begins; 0 if it is streamed
	received  uint64  // how far the walsender has said that it has read

	// recentXID, which is nil unless changes are tracked, gives a full transaction id
	// within 2^31 of any in the stream.
	recentXID func() uint64
	xid       uint64 // of the open transaction or block
	identity  []byte

	key     []byte
	anyKeys uint64 // keys with "any" in them, since the session last took the count
}

const keyFlag, fullIdentity = 1, 'f'

// layouts holds, by table OID, where in a row the watched columns are.
type layouts map[uint32]layout

type layout struct {
	width   int
	watched []placed
	key     []int // in order of name; none unless the replica identity is a key
}

func newDecoder(prefix string, watched map[uint32][]watchedColumn, batch *publish.Batcher) *decoder {
	return &decoder{prefix: prefix, watched: watched, batch: batch, layouts: layouts{}, streams: map[uint32]layouts{}}
}

// decode takes one CopyData payload, and says whether the server wants a reply.
func (d *decoder) decode(data []byte) (replyWanted bool, err error) {
	defer func() {
		// pglogrepl indexes past the end of short input.
		if recover() != nil {
			err = errors.New("decode the slot: a message is malformed")
		}
	}()
	d.probed = false
	// The type of a change follows a header of 25 bytes.
	d.rows++
	if data[0] != pglogrepl.XLogDataByteID || !strings.ContainsRune("IUD", rune(data[25])) {
		d.rows = 0
	}
	if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil {
			return false, fmt.Errorf("decode a keepalive: %w", err)
		}
		d.received = uint64(keepalive.ServerWALEnd)
		d.batch.Keepalive(d.received)
		return keepalive.ReplyRequested, nil
	}
	xlog, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil {
		return false, fmt.Errorf("decode the slot: %w", err)
	}
	message, err := pglogrepl.ParseV2(xlog.WALData, d.streaming != nil)
	if err != nil {
		return false, fmt.Errorf("decode a %q message at %s: %w", xlog.WALData[0], xlog.WALStart, err)
	}
	return false, d.handle(message)
}

func (d *decoder) handle(message pglogrepl.Message) error {
	switch m := message.(type) {
	case *pglogrepl.InsertMessageV2:
		return d.row(m.RelationID, m.Tuple, nil)
	case *pglogrepl.UpdateMessageV2:
		// There is an old tuple whenever the new one would not give the identity that the row had.
		if err := d.change(m.RelationID, cmp.Or(m.OldTuple, m.NewTuple)); err != nil {
			return err
		}
		return d.row(m.RelationID, m.NewTuple, m.OldTuple)
	case *pglogrepl.DeleteMessageV2:
		if d.watched[m.RelationID] != nil {
			d.batch.Delete()
		}
		return d.change(m.RelationID, m.OldTuple)
	case *pglogrepl.RelationMessageV2:
		d.relation(m)
	case *pglogrepl.LogicalDecodingMessageV2:
		if m.Prefix != d.prefix || !m.Transactional || len(m.Content) > maxProbeBytes {
			return nil
		}
		// Any role may write a message with our prefix. What is no probe is not ours.
		if p, err := wire.DecodeProbe(m.Content); err == nil {
			p.XID, p.LSN = d.xid, d.commit
			d.batch.Probe(p)
			d.probed = true
		}
	case *pglogrepl.BeginMessage:
		d.enter(m.Xid)
		d.commit = uint64(m.FinalLSN)
	case *pglogrepl.CommitMessage:
		d.batch.Commit(uint64(m.TransactionEndLSN))
	case *pglogrepl.StreamStartMessageV2:
		if d.streams[m.Xid] == nil {
			d.streams[m.Xid] = layouts{}
		}
		d.streaming = d.streams[m.Xid]
		d.enter(m.Xid)
	case *pglogrepl.StreamStopMessageV2:
		d.streaming = nil
		d.batch.Leave()
	case *pglogrepl.StreamCommitMessageV2:
		for oid, l := range maps.Clone(d.streams[m.Xid]) {
			d.settle(oid, l)
		}
		delete(d.streams, m.Xid)
		d.batch.Commit(uint64(m.TransactionEndLSN))
	case *pglogrepl.StreamAbortMessageV2:
		// Its names have gone out already, and only cost a query each.
		if m.Xid == m.SubXid {
			delete(d.streams, m.Xid)
		}
	}
	return nil
}

// relation finds the watched columns anew: they move as others are dropped. One
// that is missing has changed the source id, which stops the probes.
func (d *decoder) relation(m *pglogrepl.RelationMessageV2) {
	l := layout{width: len(m.Columns)}
	find := func(name string) int {
		return slices.IndexFunc(m.Columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == name })
	}
	for _, c := range d.watched[m.RelationID] {
		if at := find(c.name); at >= 0 {
			l.watched = append(l.watched, placed{c, at, find(c.scope)})
		}
	}
	for i, column := range m.Columns {
		if column.Flags&keyFlag != 0 && m.ReplicaIdentity != fullIdentity {
			l.key = append(l.key, i)
		}
	}
	slices.SortFunc(l.key, func(a, b int) int { return strings.Compare(m.Columns[a].Name, m.Columns[b].Name) })
	if d.streaming != nil {
		d.streaming[m.RelationID] = l
	} else {
		d.settle(m.RelationID, l)
	}
}

// settle records a committed layout, which is newer than any still open.
func (d *decoder) settle(oid uint32, l layout) {
	d.layouts[oid] = l
	for _, open := range d.streams {
		delete(open, oid)
	}
}

// layoutOf returns the layout of a row, which is empty unless its table is watched.
func (d *decoder) layoutOf(oid uint32, row *pglogrepl.TupleData) (layout, error) {
	if d.watched[oid] == nil {
		return layout{}, nil
	}
	l, ok := d.streaming[oid]
	if !ok {
		l = d.layouts[oid]
	}
	if l.width != len(row.Columns) {
		return layout{}, fmt.Errorf("decode the slot: a row of relation %d has %d columns, not %d", oid, len(row.Columns), l.width)
	}
	return l, nil
}

func (d *decoder) enter(xid uint32) {
	d.batch.Enter()
	d.commit = 0
	if d.recentXID != nil {
		d.xid = widen(xid, d.recentXID())
	}
}

// widen returns the 64-bit form of xid that is nearest to recent.
func widen(xid uint32, recent uint64) uint64 {
	return recent + uint64(int64(int32(xid-uint32(recent))))
}

// change tracks an update or delete of the row that had these values.
func (d *decoder) change(oid uint32, row *pglogrepl.TupleData) error {
	if d.recentXID == nil {
		return nil
	}
	l, err := d.layoutOf(oid, row)
	if len(l.key) == 0 {
		return err // no node remembers this table's names
	}
	d.identity = strconv.AppendUint(d.identity[:0], uint64(oid), 10)
	for _, i := range l.key {
		if row.Columns[i].DataType == pglogrepl.TupleDataTypeToast {
			d.batch.LoseChange()
		}
		d.identity = append(append(d.identity, remember.Separator), row.Columns[i].Data...)
	}
	d.batch.Change(remember.Bucket(d.identity), d.xid)
	return nil
}
