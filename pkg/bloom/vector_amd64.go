package bloom

import "golang.org/x/sys/cpu"

const (
	vectorProbes = 16
	// vectorRun bounds a call, during which the goroutine cannot be preempted.
	vectorRun = 4096
)

// powers are those of remix, from the first.
var powers = func() (p [vectorProbes]uint64) {
	x := uint64(1)
	for i := range p {
		x *= remix
		p[i] = x
	}
	return p
}()

// hasEach is HasEach with AVX-512, in which a block is one register, where that can be used.
func (f *Filter) hasEach(hashes []Hash, maybe []bool) {
	if !cpu.X86.HasAVX512F || !cpu.X86.HasAVX512DQ || f.geometry.Probes > vectorProbes {
		f.hasEachPortably(hashes, maybe)
		return
	}
	for maybe = maybe[:len(hashes)]; len(hashes) > 0; {
		n := min(len(hashes), vectorRun)
		testBlocks(f.blocks, hashes[:n], &maybe[0], &powers, 1<<f.geometry.Probes-1)
		hashes, maybe = hashes[n:], maybe[n:]
	}
}

// testBlocks needs at least one hash. probes has a bit set for each power in use.
//
//go:noescape
func testBlocks(blocks []block, hashes []Hash, maybe *bool, powers *[vectorProbes]uint64, probes uint16)
