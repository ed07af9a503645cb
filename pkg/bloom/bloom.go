// Package bloom is a blocked Bloom filter that never forgets: once Add has
// returned, Has reports true on every goroutine. Neither takes a lock.
//
// All of a key's bits lie in one 512-bit block, so a look-up costs one cache
// miss. The hash, the choice of block and bits, and the byte order are part of
// the snapshot and Redis formats.
package bloom

import (
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

const (
	// BlockBytes is the size of one block.
	BlockBytes = 64
	blockBits  = BlockBytes * 8
	blockWords = BlockBytes / 8

	// remix is odd, so multiplying by it permutes hashes. The top nine bits of
	// each successive product choose a bit in the block.
	remix = 0x9e3779b97f4a7c15
	// Its powers give five products at once.
	remix2 = remix * remix % (1 << 64)
	remix3 = remix2 * remix % (1 << 64)
	remix4 = remix3 * remix % (1 << 64)
	remix5 = remix4 * remix % (1 << 64)

	// sampleBlocks bounds the work of Measure, to about 1% error in the rate.
	sampleBlocks = 16384
)

// Hash stands for a key in every filter, whatever its size.
type Hash uint64

// Sum hashes a key.
func Sum(key []byte) Hash { return Hash(xxh3.Hash(key)) }

type block [blockWords]uint64

// Filter is a set of hashes that may hold more than was added.
type Filter struct {
	geometry Geometry
	blocks   []block
}

// New returns an empty filter. g must be valid.
func New(g Geometry) *Filter {
	f := &Filter{geometry: g, blocks: make([]block, g.Blocks)}
	adviseHugePages(f.blocks)
	return f
}

// Geometry returns the filter's shape.
func (f *Filter) Geometry() Geometry { return f.geometry }

// Add puts h in the filter and reports whether that set any new bit.
func (f *Filter) Add(h Hash) (grew bool) {
	b := &f.blocks[f.geometry.Block(h)]
	x := uint64(h)
	for range f.geometry.Probes {
		x *= remix
		word, mask := &b[x>>61], uint64(1)<<(x>>55&63)
		// A plain load first keeps replays from dirtying readers' cache lines.
		if atomic.LoadUint64(word)&mask == 0 {
			atomic.OrUint64(word, mask)
			grew = true
		}
	}
	return grew
}

// Fill adds hashes to a filter that no other goroutine can reach yet. Without
// atomic writes the cache misses overlap, which is what makes a scan fast.
func (f *Filter) Fill(hashes []Hash) {
	for len(hashes) > 0 {
		n := f.prefetch(hashes)
		for _, h := range hashes[:n] {
			b := &f.blocks[f.geometry.Block(h)]
			x := uint64(h)
			for range f.geometry.Probes {
				x *= remix
				b[x>>61] |= 1 << (x >> 55 & 63)
			}
		}
		hashes = hashes[n:]
	}
}

// Has reports whether h may have been added. False is certain.
func (f *Filter) Has(h Hash) bool {
	b := &f.blocks[f.geometry.Block(h)]
	x, left := uint64(h), f.geometry.Probes
	// Each bit of an absent key is a coin toss, which no branch predictor can
	// learn. Five at a time, the first branch goes the same way 97% of the time.
	for ; left >= 5; left -= 5 {
		if b.bit(x*remix)&b.bit(x*remix2)&b.bit(x*remix3)&b.bit(x*remix4)&b.bit(x*remix5)&1 == 0 {
			return false
		}
		x *= remix5
	}
	all := uint64(1)
	for ; left > 0; left-- {
		x *= remix
		all &= b.bit(x)
	}
	return all != 0
}

// bit returns the bit that x chooses, in the lowest place.
func (b *block) bit(x uint64) uint64 {
	return atomic.LoadUint64(&b[x>>61]) >> (x >> 55 & 63)
}

// HasEach sets maybe[i] to Has(hashes[i]).
func (f *Filter) HasEach(hashes []Hash, maybe []bool) {
	// A single look-up has nothing to overlap with.
	if len(hashes) == 1 {
		maybe[0] = f.Has(hashes[0])
	} else {
		f.hasEach(hashes, maybe)
	}
}

func (f *Filter) hasEachPortably(hashes []Hash, maybe []bool) {
	for len(hashes) > 0 {
		n := f.prefetch(hashes)
		for i, h := range hashes[:n] {
			maybe[i] = f.Has(h)
		}
		hashes, maybe = hashes[n:], maybe[n:]
	}
}

// prefetch touches the blocks of the first few hashes, with no branch between
// the loads so that their cache misses overlap, and returns how many.
func (f *Filter) prefetch(hashes []Hash) int {
	n := min(len(hashes), 64)
	for _, h := range hashes[:n] {
		atomic.LoadUint64(&f.blocks[f.geometry.Block(h)][0])
	}
	return n
}

// Density describes how full a filter is.
type Density struct {
	Fill              float64 // share of bits set
	FalsePositiveRate float64 // chance that Has is true of a key never added
}

// Measure computes the density from the set bits, of an even sample of blocks
// if there are many.
func (f *Filter) Measure() Density {
	var histogram [blockBits + 1]int
	sampled := 0
	for i := 0; i < len(f.blocks); i += 1 + len(f.blocks)/sampleBlocks {
		set := 0
		for w := range blockWords {
			set += bits.OnesCount64(atomic.LoadUint64(&f.blocks[i][w]))
		}
		histogram[set]++
		sampled++
	}
	var d Density
	for set, count := range histogram {
		share, fill := float64(count)/float64(sampled), float64(set)/blockBits
		d.Fill += share * fill
		d.FalsePositiveRate += share * math.Pow(fill, float64(f.geometry.Probes))
	}
	return d
}
