package directory

import (
	"bytes"
	"encoding/binary"

	"github.com/vacancy/vacancy/pkg/names/lookalike"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// groupBytes come before the spelling in an entry.
const groupBytes = 8

// AppendEntry appends a spelling as a scan or the chain gives it: after its group. It returns dst for one that is too long to compare.
func AppendEntry(dst []byte, g Group, spelling []byte) []byte {
	if len(bytes.TrimRight(spelling, " ")) > MaxSpelling {
		return dst
	}
	return append(binary.LittleEndian.AppendUint64(dst, uint64(g)), spelling[:min(len(spelling), MaxSpelling)]...)
}

// filing is a spelling, and where it belongs under one of its outlines.
type filing struct {
	part     *part
	mark     uint32
	spelling []byte
}

// Add files each entry's spelling under each of its outlines, unless it is there already. A nil Directory takes none.
func (d *Directory) Add(entries wire.Keys) {
	const atOnce = 32
	pending, outlines := make([]filing, 0, 2*atOnce), make([]lookalike.Outline, 0, 4)
	for entry := range entries.All() {
		if d == nil || len(entry) <= groupBytes || len(entry) > groupBytes+MaxSpelling {
			continue
		}
		g, spelling := Group(binary.LittleEndian.Uint64(entry)), entry[groupBytes:]
		for _, o := range lookalike.AppendStored(outlines, spelling) {
			p, mark := d.locate(g, o)
			pending = append(pending, filing{p, mark, spelling})
		}
		if len(pending) >= atOnce {
			d.file(pending)
			pending = pending[:0]
		}
	}
	d.file(pending)
}

func (d *Directory) file(pending []filing) {
	for _, f := range pending {
		f.part.prefetch(f.mark)
	}
	record := make([]byte, 0, 64)
	for _, f := range pending {
		bare := bytes.TrimRight(f.spelling, " ") // char(n) is mostly padding
		record = binary.AppendUvarint(record[:0], uint64(len(bare)))
		record = append(binary.AppendUvarint(record, uint64(len(f.spelling)-len(bare))), bare...)
		d.bytes.Add(f.part.add(f.mark, record))
	}
}
