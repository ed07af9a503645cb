// Package directory finds stored spellings by their outlines. It only grows, and so may list a name that is gone: Postgres has
// the last word. It has no I/O of its own, clock or goroutines.
package directory

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/vacancy/vacancy/pkg/names/lookalike"
	"github.com/vacancy/vacancy/pkg/protocol/namekey"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Limits on what is kept.
const (
	// MaxSpelling is the most bytes in a spelling that is compared.
	MaxSpelling = 1020
	// MaxPerOutline is the most spellings under one outline. A list that long may have been cut short.
	MaxPerOutline = 1024
)

// Group stands for a column and a scope. Names of different groups never meet, but for a clash of hashes, which costs a query.
type Group uint64

// ColumnGroup is the group of a column's names whose scope is not known, or that have none.
func ColumnGroup(c wire.Column) Group {
	return Group(xxh3.HashString(c.Schema) + 3*xxh3.HashString(c.Table) + 5*xxh3.HashString(c.Name))
}

// Within returns the group of one scope, given the key that package namekey makes of it. The empty key is g itself.
func (g Group) Within(scopeKey []byte) Group {
	if len(scopeKey) == 0 {
		return g
	}
	return Group(xxh3.HashSeed(scopeKey, uint64(g)))
}

// Scoped is Within, for a scope as Postgres prints it.
func (g Group) Scoped(scope []byte) Group {
	var room [namekey.MaxBytes]byte
	key, _ := namekey.Append(room[:0], scope)
	return g.Within(key)
}

// Directory is safe for concurrent use. It is in many parts, so that none takes long to grow.
type Directory struct {
	parts [256]part
	bytes atomic.Uint64
}

// part is a hash table with linear probing. A slot has 32 bits of the hash above the place of a record in text, plus one.
// A record is a spelling's length and the number of spaces that pad it, as varints, and then the spelling without them.
// Slots are read with no lock, so that a search which finds nothing does not wait for one before it to reach memory.
type part struct {
	slots atomic.Pointer[slots] // nil while there are none

	mu   sync.RWMutex
	used int
	text []byte
}

type slots []atomic.Uint64

func (d *Directory) locate(g Group, o lookalike.Outline) (_ *part, mark uint32) {
	high, low := bits.Mul64(uint64(g)^uint64(o), 0xd6e8feb86659fd93)
	mixed := (high ^ low) * 0x9e3779b97f4a7c15
	return &d.parts[mixed>>56], uint32(mixed >> 24)
}

// Bytes returns the memory that d takes. A nil Directory takes none.
func (d *Directory) Bytes() uint64 {
	if d == nil {
		return 0
	}
	return d.bytes.Load()
}

// Find appends the spellings under some outlines. A nil Directory has none.
func (d *Directory) Find(found []string, g Group, outlines []lookalike.Outline) []string {
	if d == nil {
		return found
	}
	for _, o := range outlines {
		p, mark := d.locate(g, o)
		p.prefetch(mark)
	}
	for _, o := range outlines {
		p, mark := d.locate(g, o)
		found = p.find(found, mark)
	}
	return found
}

// prefetch loads the slot at which a search begins. Such loads can wait for memory side by side, which
// searches cannot, since each branches on what it reads.
func (p *part) prefetch(mark uint32) {
	if all := p.all(); len(all) > 0 {
		all[all.home(mark)].Load()
	}
}

func (p *part) find(found []string, mark uint32) []string {
	all := p.all()
	for at := all.home(mark); at < len(all); at = all.next(at) {
		slot := all[at].Load()
		if slot == 0 {
			break
		}
		if uint32(slot>>32) == mark {
			p.mu.RLock()
			found = append(found, readRecord(p.record(slot)))
			p.mu.RUnlock()
		}
	}
	return found
}

// readRecord returns "" for bytes that are no record.
func readRecord(text []byte) string {
	length, n := binary.Uvarint(text)
	padding, m := binary.Uvarint(text[max(n, 0):])
	if n <= 0 || m <= 0 || length > uint64(len(text)-n-m) || padding > MaxSpelling {
		return ""
	}
	return string(text[n+m:][:length]) + strings.Repeat(" ", int(padding))
}

func (s slots) home(mark uint32) int { return int(uint64(mark) * uint64(len(s)) >> 32) }

func (s slots) next(at int) int {
	if at+1 == len(s) {
		return 0
	}
	return at + 1
}

func (p *part) all() slots {
	if all := p.slots.Load(); all != nil {
		return *all
	}
	return nil
}

// record returns the text from a slot's record on.
func (p *part) record(slot uint64) []byte { return p.text[uint32(slot)-1:] }

func (p *part) size() uint64 { return uint64(8*len(p.all()) + cap(p.text)) }

// add returns by how many bytes p has grown.
func (p *part) add(mark uint32, record []byte) (grown uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.size()
	if 10*p.used >= 7*len(p.all()) {
		p.slots.Store(new(p.all().grown()))
	}
	all := p.all()
	at, alike := all.home(mark), 0
	for ; all[at].Load() != 0; at = all.next(at) {
		if slot := all[at].Load(); uint32(slot>>32) == mark {
			alike++
			if alike == MaxPerOutline || bytes.HasPrefix(p.record(slot), record) {
				return p.size() - before
			}
		}
	}
	if need := len(p.text) + len(record); need > cap(p.text) {
		p.text = append(make([]byte, 0, need+need/4), p.text...) // append would leave more room than this
	}
	all[at].Store(uint64(mark)<<32 | uint64(len(p.text)+1))
	p.text, p.used = append(p.text, record...), p.used+1
	return p.size() - before
}

func (s slots) grown() slots {
	plain := make([]uint64, 8+len(s)*3/2)
	larger := asSlots(plain)
	for i := range s {
		slot := s[i].Load()
		if slot == 0 {
			continue
		}
		at := larger.home(uint32(slot >> 32))
		for plain[at] != 0 {
			at = larger.next(at)
		}
		plain[at] = slot
	}
	return larger
}

// asSlots lets slots that no one can see yet be filled with plain stores, which are many times quicker.
func asSlots(plain []uint64) slots {
	return unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(unsafe.SliceData(plain))), len(plain))
}
