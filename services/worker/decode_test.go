package worker

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	usersOID, otherOID = 16400, 16500
	// As column values, these stand for pgoutput's two kinds that carry no data.
	null, unchanged = "<null>", "<unchanged>"
	xlogHeader      = 25
)

func u16(n int) []byte        { return binary.BigEndian.AppendUint16(nil, uint16(n)) }
func u32(n int) []byte        { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
func u64(n int) []byte        { return binary.BigEndian.AppendUint64(nil, uint64(n)) }
func cstring(s string) []byte { return append([]byte(s), 0) }

func xlog(kind byte, fields ...[]byte) []byte {
	return slices.Concat([]byte{'w'}, make([]byte, xlogHeader-1), []byte{kind}, slices.Concat(fields...))
}

func tuple(kind byte, values ...string) []byte {
	data := append([]byte{kind}, u16(len(values))...)
	for _, v := range values {
		switch v {
		case null:
			data = append(data, 'n')
		case unchanged:
			data = append(data, 'u')
		default:
			data = slices.Concat(data, []byte{'t'}, u32(len(v)), []byte(v))
		}
	}
	return data
}

func relation(oid int, columns ...string) []byte {
	const textOID = 25
	data := xlog('R', u32(oid), cstring("public"), cstring("users"), []byte{'d'}, u16(len(columns)))
	for _, name := range columns {
		data = slices.Concat(data, []byte{0}, cstring(name), u32(textOID), u32(-1))
	}
	return data
}

func insert(oid int, values ...string) []byte { return xlog('I', u32(oid), tuple('N', values...)) }
func update(tuples ...[]byte) []byte          { return xlog('U', u32(usersOID), slices.Concat(tuples...)) }
func remove(oid int, values ...string) []byte { return xlog('D', u32(oid), tuple('O', values...)) }
func begin() []byte                           { return xlog('B', u64(0), u64(0), u32(1)) }
func commit(end int) []byte                   { return xlog('C', []byte{0}, u64(end-1), u64(end), u64(0)) }
func streamStart(xid int) []byte              { return xlog('S', u32(xid), []byte{1}) }
func streamStop() []byte                      { return xlog('E') }
func streamAbort(xid, subXid int) []byte      { return xlog('A', u32(xid), u32(subXid)) }

func streamCommit(xid, end int) []byte {
	return xlog('c', u32(xid), []byte{0}, u64(end-1), u64(end), u64(0))
}

// streamed gives a message the transaction id that it has inside a block.
func streamed(xid int, message []byte) []byte {
	return slices.Insert(message, xlogHeader+1, u32(xid)...)
}

func logical(transactional byte, prefix string, content []byte) []byte {
	return xlog('M', []byte{transactional}, u64(0), cstring(prefix), u32(len(content)), content)
}

func keepalive(position int, reply byte) []byte {
	return slices.Concat([]byte{'k'}, u64(position), u64(0), []byte{reply})
}

func usersDecoder() *decoder {
	batch, _ := publish.Resume(wire.ID{1}, 100, 0, nil)
	return newDecoder("vacancy", map[uint32][]watchedColumn{usersOID: {{name: "username"}, {name: "alias"}}}, batch)
}

// feed decodes messages, and fails unless the batch then holds keys at position.
func feed(t *testing.T, d *decoder, keys string, position uint64, messages ...[]byte) wire.Message {
	t.Helper()
	for i, message := range messages {
		if _, err := d.decode(message); err != nil {
			t.Fatalf("message %d: %v", i, err)
		}
		clear(message) // the connection reuses its buffer
	}
	m, _ := d.batch.Take(wire.ID{2})
	// The columns of most tests have the zero tag, and no scope.
	joined := bytes.Join(slices.Collect(m.Keys.All()), []byte(","))
	if got := string(bytes.ReplaceAll(joined, make([]byte, len(columnkey.Tag{})+1), nil)); got != keys || m.Position != position {
		t.Fatalf("keys %q at %d, want %q at %d", got, m.Position, keys, position)
	}
	return m
}

func TestColumnIsFoundByNameAfterOthersMove(t *testing.T) {
	d := usersDecoder()
	feed(t, d, "alice", 200, begin(), relation(usersOID, "id", "email", "username"), insert(usersOID, "1", "a@x", "Alice"), commit(200))
	feed(t, d, "bob,rob", 300,
		begin(), relation(usersOID, "id", "username", "password", "alias"), insert(usersOID, "2", "Bob", "secret", "Rob"), commit(300))
	feed(t, d, "", 400, begin(), relation(usersOID, "id", "renamed"), insert(usersOID, "3", "Carol"), commit(400))
}

func TestTableOfTheSameNameButAnotherOIDIsIgnored(t *testing.T) {
	m := feed(t, usersDecoder(), "", 100, relation(otherOID, "username"), insert(otherOID, "alice"), remove(otherOID, "alice"))
	if m.Deleted != 0 {
		t.Errorf("counted %d deletes", m.Deleted)
	}
}

func TestOnlyANewValueIsAName(t *testing.T) {
	m := feed(t, usersDecoder(), "new,renamed,", 100,
		relation(usersOID, "id", "username"),
		insert(usersOID, "1", null),
		update(tuple('N', "1", unchanged)),
		update(tuple('O', "1", "old"), tuple('N', "1", "new")),
		update(tuple('K', "1", null), tuple('N', "2", "renamed")),
		remove(usersOID, "2", "gone"),
		insert(usersOID, "3", ""))
	if m.Deleted != 1 {
		t.Errorf("counted %d deletes, want 1", m.Deleted)
	}
}

func TestStreamedNamesGoOutBeforeTheirCommit(t *testing.T) {
	d := usersDecoder()
	feed(t, d, "alice", 100,
		streamStart(7), streamed(7, relation(usersOID, "username")), streamed(7, insert(usersOID, "alice")), keepalive(150, 0))
	feed(t, d, "", 160, streamStop(), keepalive(160, 0))
	feed(t, d, "bob", 160, streamAbort(7, 8), streamStart(7), streamed(7, insert(usersOID, "bob")), streamStop())
	// Postgres does not send a streamed layout again after its commit.
	feed(t, d, "carol", 300, streamCommit(7, 200), begin(), insert(usersOID, "carol"), commit(300))
}

func TestRolledBackAlterDoesNotMoveTheColumn(t *testing.T) {
	d := usersDecoder()
	feed(t, d, "alice,bob", 200,
		relation(usersOID, "email", "username"),
		streamStart(7), streamed(7, relation(usersOID, "username", "password")), streamed(7, insert(usersOID, "alice", "secret")), streamStop(),
		streamAbort(7, 7), begin(), insert(usersOID, "b@x", "bob"), commit(200))
	if len(d.streams) != 0 {
		t.Errorf("%d aborted transactions are remembered", len(d.streams))
	}
}

func TestOlderStreamedLayoutDoesNotReplaceANewerOne(t *testing.T) {
	feed(t, usersDecoder(), "alice", 300,
		streamStart(7), streamed(7, relation(usersOID, "email", "username")), streamStop(),
		relation(usersOID, "username", "password"),
		streamCommit(7, 200), begin(), insert(usersOID, "alice", "secret"), commit(300))
}

func TestOnlyOurTransactionalMessageIsAProbe(t *testing.T) {
	want := wire.Probe{Sources: []wire.ID{{3}}, Tokens: []wire.Token{{Sender: 4, Nonce: 5}}}
	probe, oversized := wire.EncodeProbe(want), wire.EncodeProbe(wire.Probe{Tokens: make([]wire.Token, maxProbeBytes)})
	m := feed(t, usersDecoder(), "", 100,
		logical(1, "another", probe), logical(0, "vacancy", probe), logical(1, "vacancy", []byte("hello")),
		logical(1, "vacancy", oversized), logical(1, "vacancy", probe))
	if len(m.Probes) != 1 || !slices.Equal(m.Probes[0].Sources, want.Sources) || !slices.Equal(m.Probes[0].Tokens, want.Tokens) {
		t.Errorf("got %d probes, want only %+v", len(m.Probes), want)
	}
}

func TestKeepaliveMayAskForAReply(t *testing.T) {
	for flag, want := range []bool{false, true} {
		if got, err := usersDecoder().decode(keepalive(150, byte(flag))); got != want || err != nil {
			t.Errorf("flag %d: %t, %v", flag, got, err)
		}
	}
}

func TestMalformedInputIsAnErrorThatQuotesNoValue(t *testing.T) {
	bad := [][]byte{insert(usersOID, "secret"), insert(usersOID, "secret", "secret", "secret"), xlog('?', []byte("secret"))}
	for _, whole := range [][]byte{
		insert(usersOID, "secret", "secret"), update(tuple('O', "secret", null), tuple('N', "secret", "secret")),
		logical(1, "vacancy", []byte("secret")), begin(), commit(200), keepalive(200, 0),
	} {
		for n := range whole {
			bad = append(bad, whole[:n:n])
		}
	}
	for _, message := range bad {
		d := usersDecoder()
		feed(t, d, "", 100, relation(usersOID, "username", "password"))
		if _, err := d.decode(message); err == nil || strings.Contains(err.Error(), "sec") {
			t.Errorf("%q: got %v", message, err)
		}
		feed(t, d, "", 100)
	}
}

func TestRowBeforeItsRelationIsAnError(t *testing.T) {
	if _, err := usersDecoder().decode(insert(usersOID, "alice")); err == nil {
		t.Error("the name was dropped silently")
	}
}

// claimsMuch reports whether data may hold a large length field. pglogrepl
// allocates what a column or a TRUNCATE claims, which only Postgres sends it.
func claimsMuch(data []byte) bool {
	for i := xlogHeader; i+5 <= len(data); i++ {
		large := func(at int) bool { return at+4 <= len(data) && binary.BigEndian.Uint32(data[at:]) > 1<<16 }
		row := strings.IndexByte("IUD", data[xlogHeader]) >= 0
		if row && (data[i] == 't' || data[i] == 'b') && large(i+1) || data[xlogHeader] == 'T' && (large(xlogHeader+1) || large(xlogHeader+5)) {
			return true
		}
	}
	return false
}

func FuzzDecoder(f *testing.F) {
	f.Add(begin(), insert(usersOID, "1", "Alice"), commit(200))
	f.Add(relation(usersOID, "alias"), update(tuple('O', null), tuple('N', unchanged)), remove(usersOID, "Carol"))
	f.Add(streamStart(7), streamed(7, insert(usersOID, "2", "Иван")), streamStop())
	f.Add(streamAbort(7, 7), streamCommit(7, 200), keepalive(300, 1))
	f.Add(begin(), logical(1, "vacancy", wire.Encode(wire.Probe{})), xlog('T', u32(1), []byte{0}, u32(usersOID)))
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		d := usersDecoder()
		for _, message := range [][]byte{relation(usersOID, "id", "username"), first, second, third} {
			if claimsMuch(message) {
				return
			}
			if _, err := d.decode(slices.Clip(message)); err != nil {
				break
			}
		}
		m, _ := d.batch.Take(wire.ID{2})
		if _, err := wire.Decode[wire.Message](wire.Encode(m)); err != nil || m.Position < 100 {
			t.Fatalf("a message at %d, %v", m.Position, err)
		}
		for key := range m.Keys.All() {
			if len(key) > columnkey.MaxBytes {
				t.Fatalf("a key of %d bytes", len(key))
			}
		}
	})
}

func TestATransactionIDIsWidenedAcrossAWraparound(t *testing.T) {
	const epoch = 5 << 32
	for _, full := range []uint64{epoch - 1000, epoch - 1, epoch + 3, epoch + 1<<30} {
		for _, recent := range []uint64{epoch - 7, epoch + 7} {
			if got := widen(uint32(full), recent); got != full {
				t.Errorf("near %#x, %#x became %#x", recent, full, got)
			}
		}
	}
}
