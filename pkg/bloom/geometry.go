package bloom

import (
	"fmt"
	"iter"
	"math"
	"math/bits"
)

// Limits on a filter.
const (
	MinRate   = 1e-6
	MaxRate   = 0.1
	MaxBytes  = 16 << 30
	maxProbes = 20
)

// Geometry is the shape of a filter.
type Geometry struct {
	Blocks uint64 `cbor:"1,keyasint"`
	Probes uint8  `cbor:"2,keyasint"` // bits set for each key
}

// Bytes returns the size of the filter's bits.
func (g Geometry) Bytes() uint64 { return g.Blocks * BlockBytes }

// Block returns the index of the block that holds h.
func (g Geometry) Block(h Hash) uint64 {
	index, _ := bits.Mul64(uint64(h), g.Blocks)
	return index
}

// Bits yields the bits that h sets in its block. Bit i is in the block's byte
// i/8 as WriteTo writes it, with the value 1<<(i%8).
func (g Geometry) Bits(h Hash) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		x := uint64(h)
		for range g.Probes {
			x *= remix
			if !yield(x >> 55) {
				return
			}
		}
	}
}

// Validate checks a geometry that came from outside.
func (g Geometry) Validate() error {
	if g.Blocks == 0 || g.Blocks > MaxBytes/BlockBytes || g.Probes == 0 || g.Probes > maxProbes {
		return fmt.Errorf("a filter of %d blocks and %d probes is out of range", g.Blocks, g.Probes)
	}
	return nil
}

// CheckRate reports whether Size accepts a false-positive rate.
func CheckRate(rate float64) error {
	if !(rate >= MinRate && rate <= MaxRate) {
		return fmt.Errorf("false-positive rate %g is not between %g and %g", rate, MinRate, MaxRate)
	}
	return nil
}

// Size returns the smallest geometry that has the given false-positive rate
// when it holds capacity keys.
func Size(capacity uint64, rate float64) (Geometry, error) {
	if err := CheckRate(rate); err != nil {
		return Geometry{}, err
	}
	// Blocks fill unevenly, so the best count is a little below the textbook's.
	textbook := int(math.Ceil(-math.Log2(rate)))
	var probes int
	var load float64
	for k := max(1, textbook-4); k <= textbook; k++ {
		if l := maxLoad(k, rate); l > load {
			probes, load = k, l
		}
	}
	blocks := math.Ceil(float64(max(capacity, 1)) / load)
	if blocks*BlockBytes > MaxBytes {
		return Geometry{}, fmt.Errorf("%d names at a false-positive rate of %g need more than the limit of %d GiB",
			capacity, rate, MaxBytes>>30)
	}
	return Geometry{Blocks: uint64(blocks), Probes: uint8(probes)}, nil
}

// maxLoad returns the greatest mean number of keys per block that keeps the
// false-positive rate. The keys in one block are Poisson distributed.
func maxLoad(probes int, rate float64) float64 {
	byKeys := blockRates(probes)
	low, high := 0.0, float64(len(byKeys))/2
	for range 40 {
		load := (low + high) / 2
		total, chance := 0.0, math.Exp(-load)
		for keys, r := range byKeys {
			total += chance * r
			chance *= load / float64(keys+1)
		}
		if total > rate {
			high = load
		} else {
			low = load
		}
	}
	return low
}

// blockRates returns the false-positive rate of a block by the number of keys
// in it, from the exact distribution of its set bits.
func blockRates(probes int) []float64 {
	var hit, chance [blockBits + 1]float64
	for set := range hit {
		hit[set] = math.Pow(float64(set)/blockBits, float64(probes))
	}
	chance[0] = 1
	rates := make([]float64, 3*blockBits/probes)
	for keys := range rates {
		for set, p := range chance {
			rates[keys] += p * hit[set]
		}
		for range probes {
			for set := blockBits; set > 0; set-- {
				chance[set] = (chance[set]*float64(set) + chance[set-1]*float64(blockBits-set+1)) / blockBits
				if chance[set] < 1e-100 {
					chance[set] = 0 // denormal arithmetic is slow
				}
			}
			chance[0] = 0
		}
	}
	return rates
}
