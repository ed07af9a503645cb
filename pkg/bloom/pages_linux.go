package bloom

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// adviseHugePages spares each look-up in a large filter a walk of the page tables.
func adviseHugePages(blocks []block) {
	if len(blocks) < 4*hugePage/BlockBytes {
		return
	}
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&blocks[0])), len(blocks)*BlockBytes)
	aligned := bytes[-uintptr(unsafe.Pointer(&bytes[0]))%hugePage:]
	_ = unix.Madvise(aligned[:len(aligned)/hugePage*hugePage], unix.MADV_HUGEPAGE) // it is only advice
}
