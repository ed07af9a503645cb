package bloom

import (
	"encoding/binary"
	"io"
	"slices"
	"sync/atomic"
)

// A filter's bytes are its blocks in order, each eight little-endian words.
const chunkBlocks = 2048

// WriteTo writes the filter's bits. Keys added meanwhile may be left out, in
// whole or in part; keys added before are all there.
func (f *Filter) WriteTo(w io.Writer) (int64, error) {
	var written int64
	buf := make([]byte, 0, min(len(f.blocks), chunkBlocks)*BlockBytes)
	for chunk := range slices.Chunk(f.blocks, chunkBlocks) {
		buf = buf[:0]
		for i := range chunk {
			for word := range blockWords {
				buf = binary.LittleEndian.AppendUint64(buf, atomic.LoadUint64(&chunk[i][word]))
			}
		}
		n, err := w.Write(buf)
		written += int64(n)
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// Read returns the filter whose bits WriteTo wrote. It allocates g.Bytes()
// first, so the caller must know that r is that long.
func Read(r io.Reader, g Geometry) (*Filter, error) {
	f := New(g)
	buf := make([]byte, min(g.Blocks, chunkBlocks)*BlockBytes)
	for chunk := range slices.Chunk(f.blocks, chunkBlocks) {
		if _, err := io.ReadFull(r, buf[:len(chunk)*BlockBytes]); err != nil {
			return nil, err
		}
		for i := range chunk {
			for word := range blockWords {
				chunk[i][word] = binary.LittleEndian.Uint64(buf[i*BlockBytes+word*8:])
			}
		}
	}
	return f, nil
}
