package directory

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Write writes d as docs/formats.md describes. It may be added to meanwhile.
func (d *Directory) Write(w io.Writer) error {
	sum := crc32.NewIEEE()
	var data []byte
	for i := range d.parts {
		data = d.parts[i].appendTo(data[:0])
		if _, err := io.MultiWriter(w, sum).Write(data); err != nil {
			return err
		}
	}
	return binary.Write(w, binary.LittleEndian, sum.Sum32())
}

func (p *part) appendTo(data []byte) []byte {
	p.mu.RLock()
	defer p.mu.RUnlock()
	all := p.all()
	data = binary.LittleEndian.AppendUint32(data, uint32(len(all)))
	data = binary.LittleEndian.AppendUint32(data, uint32(len(p.text)))
	for i := range all {
		data = binary.LittleEndian.AppendUint64(data, all[i].Load())
	}
	return append(data, p.text...)
}

var errDamaged = fmt.Errorf("%w: the directory is damaged", wire.ErrUnreadable)

// Read reverses Write. It allocates little more than size, whatever the bytes claim.
func Read(r io.Reader, size uint64) (*Directory, error) {
	sum, d := crc32.NewIEEE(), new(Directory)
	summed := io.TeeReader(r, sum)
	var raw []byte
	for i := range d.parts {
		var lengths struct{ Slots, Text uint32 }
		if err := binary.Read(summed, binary.LittleEndian, &lengths); err != nil {
			return nil, err
		}
		d.bytes.Add(8*uint64(lengths.Slots) + uint64(lengths.Text))
		if d.Bytes() > size {
			return nil, errDamaged
		}
		p := &d.parts[i]
		p.text, raw = make([]byte, lengths.Text), slices.Grow(raw[:0], 8*int(lengths.Slots))[:8*int(lengths.Slots)]
		for _, into := range [][]byte{raw, p.text} {
			if _, err := io.ReadFull(summed, into); err != nil {
				return nil, err
			}
		}
		if err := p.setSlots(raw); err != nil {
			return nil, err
		}
	}
	var stored uint32
	if err := binary.Read(r, binary.LittleEndian, &stored); err != nil {
		return nil, err
	}
	if stored != sum.Sum32() {
		return nil, errDamaged
	}
	return d, nil
}

// setSlots fails if a slot leads outside the text, or none is free to end a search.
func (p *part) setSlots(raw []byte) error {
	plain := make([]uint64, len(raw)/8)
	for at := range plain {
		slot := binary.LittleEndian.Uint64(raw[8*at:])
		if slot == 0 {
			continue
		}
		if uint32(slot)-1 >= uint32(len(p.text)) {
			return errDamaged
		}
		plain[at], p.used = slot, p.used+1
	}
	if p.used > 0 && p.used+1 >= len(plain) {
		return errDamaged
	}
	p.slots.Store(new(asSlots(plain)))
	return nil
}
